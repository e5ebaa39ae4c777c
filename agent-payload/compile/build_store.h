/* The host's cache of builds, shared by jobs without a lock.
 *
 *   v1/NAME.json       a record, such as the result of a build (compile/unit_result.h)
 *   v1/SHA-256.cubin   or .so: the object that a record names
 *   live/HOST.RANDOM/  one job's scratch files, its failures, and hard links to its objects
 *
 * Eviction only unlinks from v1/, so it cannot take an object from a live job. */
#pragma once

#include "base/json.h"

struct build_store;
MUST_USE bool build_store_new(const char *dir, size_t limit_bytes, struct build_store **out,
                              struct error *err);
void build_store_free(struct build_store *store); /* removes the job's folder */
DEFINE_SCOPED(build_store);
/* From now on it gives only the records that this job has put, though it still shares those. */
void build_store_keep_to_own(struct build_store *store);

/* Within the job's folder: where an object that it holds is, or a place for scratch files. */
char *build_store_path(const struct build_store *store, const char *name);

/* Holds the object, offers it to other jobs, and gives its name, which the caller frees. */
MUST_USE bool build_store_add_object(const struct build_store *store, const struct buf *object,
                                     const char *suffix, char **name, struct error *err);

/* Both do their best: a record that is lost only costs a compile. A shared record's "object" is
 * held from the moment it is read. */
void build_store_put(const struct build_store *store, const char *name, const json_t *record,
                     bool shared);
json_t *build_store_get(const struct build_store *store, const char *name);
