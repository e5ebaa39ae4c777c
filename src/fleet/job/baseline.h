/* With --baseline, a job races the winners of an earlier export again, and says whether they have
 * held. This is what needs no driver; baseline_check.c gives the verdict. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

struct config;
struct job_tuning;
struct ordered_tuning;

/* The `baseline` of a job_request, from --baseline and --fail-slower; NULL without a file. */
MUST_USE bool baseline_load(const struct strings *paths, const char *fail_slower, json_t **out,
                            struct error *err);

struct baseline_winner {
    const json_t *document; /* the rest borrows from it */
    const char *kernel, *device;
    int64_t sm_count; /* 0 matches any */
    const json_t *shape, *config, *answer;
    double time_ms, error_ms; /* NAN if unknown */
};

struct baseline {
    struct baseline_winner *winners; /* the caller frees them */
    size_t count;                    /* 0 without a baseline */
    double fail_slower;
};

struct baseline baseline_from_json(const json_t *json); /* borrows it; it may be NULL */
bool baseline_winner_is_for(const struct baseline_winner *winner, const struct job_tuning *tuning);
const struct baseline_winner *baseline_winner_of(const struct baseline *baseline,
                                                 const struct job_tuning *tuning); /* or NULL */
/* Its config, if that can race in the tuning. `winner` may be NULL. */
bool baseline_entrant(const struct baseline_winner *winner, const struct job_tuning *tuning,
                      struct config *out);

/* Turns a tuning whose cached `result` is complete into one that only races: if the baseline needs
 * that, or `for_fingerprint` if the result lacks the one that a later baseline will need. */
void baseline_reopen(const struct baseline *baseline, struct job_tuning *tuning,
                     const json_t *result, bool for_fingerprint);
/* Sets `entrants`, and `baseline` or `alone`. The array `owner` keeps their JSON values. */
void baseline_add_to_order(const struct baseline *baseline, const struct job_tuning *tuning,
                           struct ordered_tuning *ordered, json_t *owner);
/* A race for a fingerprint changes nothing else: neither the `result` record that is about to be
 * stored, nor that the finished tuning was answered from the cache. */
void baseline_keep_result(const struct job_tuning *tuning, json_t *record);
void baseline_keep_cached(struct job_tuning *tuning);
