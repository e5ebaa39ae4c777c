/* The dejavu cache: immutable records on disk, from which all else is derived. See docs/cache.md.
 */
#pragma once

#include "model/problem/problem.h"

struct cache;
struct ledger;

/* `dir` is --cache, or NULL for the usual place. Creates nothing until something is written.
 * Commands call cache_open() of cache/writer.h, which also takes in what dead writers left. */
MUST_USE bool cache_new(const char *dir, struct cache **out, struct error *err);
void cache_free(struct cache *cache);
DEFINE_SCOPED(cache);
const char *cache_dir(const struct cache *cache); /* absolute */
/* The next warning that reading gave, such as a damaged segment, or NULL. The caller frees it. */
char *cache_take_warning(struct cache *cache);
/* Queues one, unless the same was given before. */
void cache_warn(struct cache *cache, const char *format, ...) PRINTF_LIKE(2);

/* Passes any `damage` on as warnings. A folder that does not exist has no records. */
MUST_USE bool cache_open_ledger(struct cache *cache, const char *folder, struct ledger **out,
                                struct error *err);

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
