#include "roles/roles.h"

#include "executor/native/native.h"

#include <stdio.h>

int role_launch(int argc, char **argv) {
    (void)argc, (void)argv;
    AUTO_JSON json_t *document = json_loadf(stdin, 0, NULL);
    return document ? racecheck_launch(document) : 2;
}
