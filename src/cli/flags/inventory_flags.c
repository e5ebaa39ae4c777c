#include "cli/flags/inventory_flags.h"

#include <string.h>

/* Bare names with a comma between them would be hosts, should the files be missing. */
static const char *path_mark(const char *source) {
    return *source && *source != '~' && !strpbrk(source, ",/") ? "./" : "";
}

static char *join_sources(const char *earlier, const char *later) {
    return xprintf("%s%s,%s%s", path_mark(earlier), earlier, path_mark(later), later);
}

const struct flag inventory_flags[] = {
    {"inventory", 'i', FLAG_TEXT, .meta = "PATH", .setting = true, .join = join_sources,
     .help = "an Ansible inventory: a file, a folder or a script; repeatable"},
    {0},
};
