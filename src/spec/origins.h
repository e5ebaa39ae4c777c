/* Where each node of a spec was written, so that an error found after merging names its line. */
#pragma once

#include "base/yaml.h"

/* {0} is an empty one. */
struct origins {
    struct map index; /* from a node's address */
    struct origin *items;
    size_t count;
};

void origins_release(struct origins *origins);

/* `line` is 0 where there is none. Gives `node`, and keeps it alive. */
json_t *origins_note(struct origins *origins, json_t *node, const char *path, int line);
/* A deep copy that shares no node, not even through an alias. `yaml` may be NULL. */
json_t *origins_copy(struct origins *origins, const json_t *node, const char *path,
                     const struct yaml *yaml);
/* The same for a node that has its origins, which the copy keeps. */
json_t *origins_duplicate(struct origins *origins, const json_t *node);
/* Gives `node`, and all within it that has no origin, the origin of `model`. Returns `node`. */
json_t *origins_inherit(struct origins *origins, json_t *node, const json_t *model);

const char *origins_path(const struct origins *origins, const json_t *node); /* or NULL */
/* "FILE:LINE" of `node`, else of the nearest thing around it in `document`. The caller frees it. */
char *origins_place(const struct origins *origins, const json_t *document, const json_t *node);
/* Puts that place before the message, and makes the error an ERROR_SPEC. Gives false. */
#define origins_blame(origins, document, node, err)                                                \
    (origins_put_place(origins, document, node, err), error_failed())
void origins_put_place(const struct origins *origins, const json_t *document, const json_t *node,
                       struct error *err);
