/* Visits every path in a spec, those within compiler flags included. */
#pragma once

#include "base/json.h"

enum path_role {
    PATH_ROLE_SOURCE,
    PATH_ROLE_DATA,
    PATH_ROLE_FOLDER,      /* of `include` */
    PATH_ROLE_FLAG_FOLDER, /* of -I and its kin; it may be the host's */
    PATH_ROLE_FLAG_HEADER, /* of -include; likewise */
};

struct path_use {
    const char *path; /* as typed, with any ${NAME} */
    enum path_role role;
    const char *key;    /* the top-level key that it stands under */
    const json_t *node; /* that holds it */
};

/* Gives a heap string to write in the path's place, or NULL to leave it. */
typedef char *path_use_visitor(void *context, const struct path_use *use);
/* The spec need not be valid yet. Its top-level "source" is left out. Nodes are changed in place,
 * so they keep their lines. */
void paths_visit(json_t *document, path_use_visitor *visit, void *context);

/* Adds the texts of a key, such as "flags", at the top, and in each variant, step and reference. */
void spec_gather(json_t *document, const char *key, json_t *nodes);
/* The first text within `node` that holds `part`, or NULL. */
const json_t *spec_find_text(const json_t *node, const char *part);
