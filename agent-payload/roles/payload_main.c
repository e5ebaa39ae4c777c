#include "base/text.h"
#include "roles/roles.h"

#include <stdio.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} roles[] = {
    {"relay", role_relay},   {"supervise", role_supervise}, {"survey", role_survey},
    {"check", role_check},   {"toolkit", role_toolkit},     {"replay", role_replay},
    {"launch", role_launch},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < ARRAY_LEN(roles); i++)
        if (text_equal(argv[1], roles[i].name))
            return roles[i].run(argc - 1, argv + 1);
    fputs("This is the payload of tunectl " TUNECTL_VERSION ", which tunectl starts by itself.\n"
          "`tunectl clean --hosts HOST` removes it.\n",
          stderr);
    return 2;
}
