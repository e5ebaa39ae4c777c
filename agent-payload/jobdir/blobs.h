/* Content on a host, uncompressed and read-only, in files named by its SHA-256. */
#pragma once

#include "base/json.h"

/* The blob that is arriving. Set `dir`, which is borrowed, and zero the rest. */
struct blob_intake {
    const char *dir;
    struct digest name; /* empty between blobs */
    char *staged_path;
    int fd;
    struct sha256 hash;
    json_t *failures; /* errors by name, kept for blobs_find_missing() */
};

/* Takes the next bytes of blob `name`; none ends it. It is stored only if its hash is right. */
void blob_intake_add(struct blob_intake *intake, const struct digest *name, const void *bytes,
                     size_t length);
void blob_intake_release(struct blob_intake *intake);

/* Adds the names of the blobs that an order, or an object of `files`, refers to. */
void blobs_of_order(const json_t *document, struct strings *names);
void blobs_of_files(const json_t *files, struct strings *names);

/* Appends to the array `missing` those of `names` that are not there, and marks the rest as used.
 * Fails, once, with the cause if one of them arrived and could not be stored. */
MUST_USE bool blobs_find_missing(struct blob_intake *intake, const struct strings *names,
                                 json_t *missing, struct error *err);

/* Makes `files`, which is {path: {"sha256": NAME}}, appear under `root`. */
MUST_USE bool blobs_lay_out(const char *blob_dir, const json_t *files, const char *root,
                            struct error *err);
