/* A layer is one place where spec keys are written: a comment, a sidecar or a playbook's task. */
#pragma once

#include "spec/origins.h"

enum { MAX_SPEC_BYTES = 4 << 20, MAX_SOURCE_BYTES = 64 << 20, MAX_SPECS_OF_A_FILE = 256 };

struct layer {
    json_t *keys;      /* an object whose nodes have origins */
    char *name;        /* the NAME of gemm.NAME.tune.yml, or NULL */
    size_t start, end; /* of a comment: the source that follows it, up to the next such comment */
};

struct layers {
    struct layer *items;
    size_t count;
};

void layers_release(struct layers *layers);

bool path_has_ending(const char *path, const char *ending); /* in either case */

/* The text within a comment that holds a spec, or NULL for any other comment. */
const char *layer_in_comment(const char *comment);
/* Adds a layer for each such comment of `source`, the text of the file `path`. */
MUST_USE bool layers_read_comments(struct layers *layers, const char *source, const char *path,
                                   struct origins *origins, struct error *err);
MUST_USE bool layers_read_file(struct layers *layers, const char *path, struct origins *origins,
                               struct error *err);
/* Adds gemm.tune.yml, then each gemm.NAME.tune.yml, for the `source_path` gemm.cu. */
MUST_USE bool layers_read_sidecars(struct layers *layers, const char *source_path,
                                   struct origins *origins, struct error *err);

/* gemm.NAME.tune.yml, or gemm.tune.yml if `name` is NULL. */
char *sidecar_path_for(const char *source_path, const char *name);
bool sidecar_is_named(const char *path); /* by its ending: any YAML file */
/* The file that a sidecar stands beside, or NULL; `*name` becomes its NAME, if it has one. */
char *sidecar_find_source(const char *path, char **name);
