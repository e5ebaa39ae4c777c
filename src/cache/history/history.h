/* What the cache knows of one shape: reusable trials, whether it is complete, and its winner. */
#pragma once

#include "cache/store/cache.h"
#include "model/problem/objective.h"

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
    struct figures figures;
    const char *verified;
    bool provisional;
    json_t *result; /* the `result` record, or NULL if provisional; lives as long as the history */
};

struct history;

/* Borrows the cache and the problem. A NULL `goal` asks for nothing. */
MUST_USE bool history_load(struct cache *cache, const struct cache_key *key, const json_t *shape,
                           const struct goal *goal, struct history **out, struct error *err);
void history_free(struct history *history);
DEFINE_SCOPED(history);

bool history_is_complete(const struct history *history); /* a run would have nothing to do */
const char *history_why_incomplete(const struct history *history); /* a clause; NULL if complete */
size_t history_reusable_count(const struct history *history);      /* in today's space */
bool history_winner(const struct history *history, struct winner *out);
/* The public `best` event, or NULL without a winner. */
json_t *history_best_event(const struct history *history, bool cached);
/* [config, time_ms] of each config that ran. The race's times come last, after the sweep's. */
json_t *history_times(const struct history *history);
char *toolchain_label(const json_t *toolchain); /* as in that event: "nvrtc 13.0" */
/* A short digest of its libraries, macro-named headers and variables; NULL if it has none. */
char *toolchain_setup(const json_t *toolchain);
char *best_event_toolchain(const json_t *event); /* for people: "cc 12.2.0 (1f0c93ab)" */
/* The ids of the current results, which a new one supersedes: an array. */
json_t *history_result_ids(const struct history *history);
double history_result_at(const struct history *history); /* of the standing result; 0 without one */
/* The `not_before` that puts a new record after all of these, whatever its clock says. */
double history_not_before(const struct history *history);

/* `trial` is a record of docs/protocol.md, and may be kept. Returning false ends the walk. */
typedef bool trial_visitor(void *context, json_t *trial);
/* The latest reusable trial of each config, one at a time and in no particular order. */
MUST_USE bool history_visit_trials(const struct history *history, trial_visitor *visit,
                                   void *context, struct error *err);

/* Appends a tuning's `warm` lines (docs/protocol.md): a bounded selection of this kernel's trials
 * on other shapes, other devices and earlier versions of its source. */
void history_write_warm(struct cache *cache, const struct cache_key *key, const json_t *shape,
                        struct buf *into);
