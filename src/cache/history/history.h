/* What the cache knows of one shape: reusable trials, whether it is complete, and its winner. */
#pragma once

#include "cache/history/config_set.h"
#include "cache/store/cache.h"
#include "protocol/result.h"

/* What a run asks for. Zero means "not given". */
struct goal {
    const char *strategy;
    int64_t trials;
    double budget_s; /* this shape's share */
    double timeout_s, max_age_s;
    const json_t *conditions; /* the device's driver and power limit today; NULL accepts any */
};

struct history;
struct ledger_row;
struct shape_records;

/* It borrows from its history. */
struct winner {
    struct config config;                /* only with a spec */
    double time_ms, error_ms;            /* NAN where unknown */
    double fastest_ms;                   /* 0 where unknown */
    double default_ms, default_error_ms; /* NAN where unknown */
    struct figures figures, default_figures;
    const char *verified; /* as in the `best` event; NULL if its result does not say */
    /* No result stands, so it is only the best trial, and has none of what follows. */
    bool provisional;
    bool disturbed;
    enum search_end end;
    double at, place_s;             /* as in struct ledger_row */
    const json_t *build;            /* what the host noted of it; may be NULL */
    json_t *result;                 /* the whole record */
    const struct ledger_row *trial; /* of a provisional one, or a stand-in */
};

/* Borrows the cache and the problem. A NULL `goal` asks for nothing. */
MUST_USE bool history_load(struct cache *cache, const struct cache_key *key, const json_t *shape,
                           const struct goal *goal, struct history **out, struct error *err);
/* The same, from a ledger that is open. */
MUST_USE bool history_of_ledger(struct cache *cache, struct ledger *ledger,
                                const struct cache_key *key, const json_t *shape,
                                const struct goal *goal, struct history **out, struct error *err);
/* Every config is then permitted, and the latest records say what the spec was. */
struct history *history_without_spec(struct cache *cache, struct ledger *ledger,
                                     const struct shape_records *records, const struct goal *goal);
void history_free(struct history *history);
DEFINE_SCOPED(history);
struct cache *history_cache(const struct history *history);
const json_t *history_shape(const struct history *history);
const char *history_verdict(const struct history *history); /* the digest that it goes by */

bool history_is_complete(const struct history *history); /* a run would have nothing to do */
const char *history_why_incomplete(const struct history *history); /* a clause; NULL if complete */
size_t history_reusable_count(const struct history *history);      /* in today's space */
/* Whether it is incomplete, but has searched enough: a race and its audit would complete it. */
bool history_lacks_only_race(const struct history *history);
/* Of the result that stands, or that only a bar or an objection keeps from it; or of a search
 * that ended in an objection; or NULL. */
const struct effort *history_effort(const struct history *history);
/* The configs that were unsteady on any shape of this device and toolchain: an array, or NULL. */
const json_t *history_barred(const struct history *history);
bool history_winner_is_barred(const struct history *history); /* so no result stands */
json_t *history_unjudged(const struct history *history);      /* configs that 0.1.0 called wrong */
bool history_winner(const struct history *history, struct winner *out);
/* What may serve other shapes in the winner's place: the best config that is not `excluded`. */
bool history_stand_in(const struct history *history, const struct config_set *excluded,
                      struct winner *out);
json_t *winner_config_to_json(const struct history *history, const struct winner *winner);
/* The public `best` event. */
json_t *winner_to_event(const struct history *history, const struct winner *winner, bool cached);
json_t *history_best_event(const struct history *history, bool cached); /* NULL without a winner */
/* [config, time_ms] of each config that ran. The race's times come last, after the sweep's. */
json_t *history_times(const struct history *history);
char *toolchain_label(const json_t *toolchain); /* as in that event: "nvrtc 13.0" */
/* A short digest of its libraries, macro-named headers and variables; NULL if it has none. */
char *toolchain_setup(const json_t *toolchain);
char *toolchain_full_label(const json_t *toolchain); /* both: "cc 12.2.0 (1f0c93ab)" */
char *best_event_toolchain(const json_t *event);     /* the same, for a printer of events */
/* The ids of the current results, which a new one supersedes: an array. */
json_t *history_result_ids(const struct history *history);
double history_result_at(const struct history *history); /* of the standing result; 0 without one */
/* Whether a reader without a host or a spec would take another result for the standing one: another
 * list of values, or another state of the host, has been tuned since. */
bool history_result_is_hidden(const struct history *history, const struct cache_key *key);
/* The `not_before` that puts a new record after all of these, whatever its clock says. */
double history_not_before(const struct history *history);

/* `trial` is a record of docs/protocol.md, and may be kept. Returning false ends the walk. */
typedef bool trial_visitor(void *context, json_t *trial);
/* The latest trial of each config that still counts, one at a time and in no particular order. All
 * but those that await judging are reusable. */
MUST_USE bool history_visit_trials(const struct history *history, trial_visitor *visit,
                                   void *context, struct error *err);

/* Appends a tuning's `warm` lines (docs/protocol.md): a bounded selection of this kernel's trials
 * on other shapes, other devices and earlier versions of its source. */
void history_write_warm(struct cache *cache, const struct cache_key *key, const json_t *shape,
                        struct buf *into);
