/* Sharing a cache: copies the immutable files that one side lacks, and checks each against its
 * name. Nothing is ever removed, so any number of writers may work at once. A URL is http(s)://,
 * s3://BUCKET/PREFIX, file:// or a folder. See docs/remote-cache.md.
 *
 * A URL may hold a password. No message here shows it; do not store or print one yourself. */
#pragma once

#include "cache/store/cache.h"

enum remote_direction { REMOTE_PULL, REMOTE_PUSH };

struct remote_request {
    const char *url;
    const struct strings *problems; /* each a name_of_problem(); NULL takes all */
    const char *tag;                /* NULL takes all */
};

struct remote_tally {
    size_t copied, present;
    size_t refused; /* damaged, too large or misnamed; each is among the cache's warnings */
    int64_t bytes;
    bool found_cache; /* the remote held one before */
};

/* `tally` counts what was done, even if the rest then failed. */
MUST_USE bool remote_sync(struct cache *cache, enum remote_direction direction,
                          const struct remote_request *request, struct remote_tally *tally,
                          struct error *err);

/* For a run: pull before it, push after it. It does nothing without a URL. It gives up on a silent
 * remote within seconds and then leaves it alone for a minute. Any failure is only a warning of
 * the cache. Gives the number of files copied. */
size_t remote_sync_briefly(struct cache *cache, enum remote_direction direction,
                           const struct remote_request *request);

char *remote_label(const char *url); /* the URL without its secrets */
