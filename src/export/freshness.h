/* Whether an exported file is up to date, for `export --check`. Nothing here writes. */
#pragma once

#include "export/export_files.h"

/* Of all in a spec and its sources that decides the winners. Comments and layout do not count. */
struct digest freshness_source_hash(const struct problem *problem);

/* Each sets `*why` to NULL or to a clause on what is out of date, which the caller frees. */

/* Holds the files at `path` against what the cache gives. */
MUST_USE bool freshness_compare(const struct export *export, const char *path, char **why,
                                struct error *err);
/* Holds the source hashes in the file against today's sources. It needs no cache. */
MUST_USE bool freshness_compare_hashes(const struct spec_request *request, const char *path,
                                       char **why, struct error *err);
