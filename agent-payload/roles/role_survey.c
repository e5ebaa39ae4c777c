/* `PAYLOAD survey WORKDIR/facts/FOLDER`, as a batch job: describes the node that it runs on. */
#include "base/fs.h"
#include "jobdir/folder.h"
#include "jobdir/node.h"
#include "roles/roles.h"

#include <stdio.h>

static bool survey(const char *dir, struct error *err) {
    AUTO_FREE char *facts = path_parent(dir);
    AUTO_FREE char *workdir = path_parent(facts);
    AUTO_JSON json_t *order = NULL, *node = NULL;
    if (!folder_read_order(dir, &order, err))
        return false;
    struct limits limits = limits_from_json(json_object_get(order, "limits"));
    return node_observe(workdir, &limits, &node, err);
}

int role_survey(int argc, char **argv) {
    struct error err;
    if (argc != 2)
        error_set(&err, ERROR_USAGE, "usage: survey FOLDER");
    else if (survey(argv[1], &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
