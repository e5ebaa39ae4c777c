/* Looking after a whole cache: what it holds, whether it is sound, and what it can do without. */
#pragma once

#include "base/strings.h"
#include "cache/store/cache.h"

/* Appends an object for each problem, device, toolchain and tag: `kernel`, `problem`, `device`,
 * `arch`, `toolchain`, `tag`, `shapes`, `trials`, `results`, `at` (the latest record) and `path`.
 * A NULL `tag` takes all. */
MUST_USE bool cache_list(struct cache *cache, const char *tag, json_t *into, struct error *err);

struct audit {
    size_t folders, segments, records;
    struct strings damage; /* a sentence each, which names the file */
};

/* Reads every file in full. Fails only if it cannot look, as at a newer format. */
MUST_USE bool cache_verify(struct cache *cache, const char *tag, struct audit *audit,
                           struct error *err);

struct gc_request {
    bool remove;         /* else it only reports */
    const char *tag;     /* NULL takes all */
    double older_than_s; /* above 0: whole folders without a younger record go too */
};

/* Appends an object for each thing that goes, or would: `path`, `reason` and `bytes`. Without
 * `older_than_s`, no record goes that a run, a winner or a warm start could use. */
MUST_USE bool cache_gc(struct cache *cache, const struct gc_request *request, json_t *into,
                       struct error *err);

/* The folders that the three above work on. */
MUST_USE bool cache_folders(const struct cache *cache, const char *tag, struct strings *folders,
                            struct error *err);
