/* The formats of an inventory. Each reader adds to `graph`; its errors name the file and line. */
#pragma once

#include "inventory/graph.h"

MUST_USE bool inventory_file_read(const char *path, struct buf *bytes, struct error *err);
/* The names in a folder that lies `depth` folders below the inventory. */
MUST_USE bool inventory_folder_list(const char *path, int depth, struct strings *names,
                                    struct error *err);

/* Consumes `text`. */
MUST_USE bool ini_read(struct inventory *graph, const char *path, struct buf *text,
                       struct error *err);
/* YAML or JSON: groups that hold `hosts`, `vars` and `children`. */
MUST_USE bool tree_read(struct inventory *graph, const char *path, const struct buf *bytes,
                        struct error *err);
/* Runs a dynamic inventory. */
MUST_USE bool script_read(struct inventory *graph, const char *path, struct error *err);
/* The group_vars and host_vars in `dir`, for the groups and hosts that `graph` has. */
MUST_USE bool vars_files_read(struct inventory *graph, const char *dir, struct error *err);

struct yaml;

/* YAML, of which JSON is a part. Every scalar keeps its text. */
MUST_USE bool document_read(const char *path, const struct buf *bytes, struct yaml **out,
                            struct error *err);
/* A script's answer, which `ansible-inventory --list` also prints. `script` may be NULL. */
MUST_USE bool listing_read(struct inventory *graph, const json_t *listing, const char *script,
                           struct error *err);
