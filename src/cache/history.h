/* What the cache knows of one shape: reusable trials, whether it is complete, and its winner. */
#pragma once

#include "cache/cache.h"

/* What a run asks for. Zero means "not given". */
struct goal {
    const char *strategy;
    int64_t trials;
    double budget_s; /* this shape's share */
    double timeout_s, max_age_s;
    const json_t *conditions; /* the device's driver and power limit today; NULL accepts any */
};

struct winner {
    struct config config;
    double time_ms, error_ms, default_ms; /* NAN where unknown */
    const char *verified;
    bool provisional;
    json_t *result; /* the `result` record, or NULL if provisional; lives as long as the history */
};

struct history;

MUST_USE bool history_load(struct cache *cache, const struct cache_key *key, const json_t *shape,
                           const struct goal *goal, struct history **out, struct error *err);
void history_free(struct history *history);
DEFINE_SCOPED(history);

bool history_is_complete(const struct history *history);      /* a run would have nothing to do */
size_t history_reusable_count(const struct history *history); /* in today's space */
bool history_winner(const struct history *history, struct winner *out);
/* The public `best` event, or NULL without a winner. */
json_t *history_best_event(const struct history *history, bool cached);
/* The ids of the current results, which a new one supersedes: an array. */
json_t *history_result_ids(const struct history *history);

/* Appends a tuning's `known` lines (docs/protocol.md): the latest reusable trial of each config. */
void history_write_known(const struct history *history, struct buf *into);
/* Appends its `warm` lines: a bounded selection of this kernel's trials on other shapes, other
 * devices and earlier versions of its source. */
void history_write_warm(struct cache *cache, const struct cache_key *key, const json_t *shape,
                        struct buf *into);
