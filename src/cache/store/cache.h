/* The dejavu cache: immutable records on disk, from which all else is derived. See docs/cache.md.
 */
#pragma once

#include "model/problem/problem.h"

struct cache;

/* `dir` is --cache, or NULL for the usual place. Creates nothing until something is written. */
MUST_USE bool cache_open(const char *dir, struct cache **out, struct error *err);
void cache_free(struct cache *cache);
DEFINE_SCOPED(cache);
const char *cache_dir(const struct cache *cache); /* absolute */
/* Publishes the logs of writers that have died, as opening does. Trouble becomes warnings. */
void cache_recover_logs(struct cache *cache);
/* The next warning that reading gave, such as a damaged segment, or NULL. The caller frees it. */
char *cache_take_warning(struct cache *cache);

/* Names one folder of the cache. */
struct cache_key {
    const struct problem *problem;
    const json_t *device, *toolchain;
    const char *tag;          /* NULL is "default" */
    const json_t *host_files; /* today's, as in protocol/host_files.h; NULL if no host was asked */
};

/* An array of {device, toolchain, shapes} for which the problem has records, other than faults
 * of the host. */
MUST_USE bool cache_environments(struct cache *cache, const struct problem *problem,
                                 const char *tag, json_t **out, struct error *err);

/* The host files (protocol/host_files.h) that the problem's records rest on, anywhere; or NULL. */
json_t *cache_host_files(struct cache *cache, const struct problem *problem, const char *tag);

/* The age of the oldest record in the folder, of whatever shape; INFINITY if that is not known. */
double cache_folder_age_s(struct cache *cache, const struct cache_key *key);
/* When the latest result for that shape and device under another toolchain was placed; or 0. */
double cache_rival_result_s(struct cache *cache, const struct cache_key *key, const json_t *shape);

/* Records on their way in. They grow in a locked log in the user's state folder and are published
 * as segments from time to time; a log whose writer died is published by the next cache_open().
 * A writer borrows the cache and the problem, and publishes what is left when it is freed. */
struct cache_writer;
MUST_USE bool cache_writer_new(struct cache *cache, const struct cache_key *key,
                               struct cache_writer **out, struct error *err);
/* A `trial` or `result` record of a journal. One that does not fit the problem is ERROR_HOST. */
MUST_USE bool cache_writer_append(struct cache_writer *writer, const json_t *shape,
                                  const json_t *record, struct error *err);
/* After this, what was appended survives a power cut. */
MUST_USE bool cache_writer_sync(struct cache_writer *writer, struct error *err);
/* Makes what was appended readable, and rewrites cache.json. Appending may go on. */
MUST_USE bool cache_writer_publish(struct cache_writer *writer, struct error *err);
void cache_writer_free(struct cache_writer *writer);
DEFINE_SCOPED(cache_writer);
