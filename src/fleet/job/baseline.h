/* The gate: a job races its baseline's winners again, and says whether they have held. */
#pragma once

#include "base/json.h"
#include "base/strings.h"

struct job;
struct tuning;
struct history;

/* The `baseline` of a job_request, from --baseline and --fail-slower; NULL without a file. */
MUST_USE bool baseline_load(const struct strings *paths, const char *fail_slower, json_t **out,
                            struct error *err);

/* Turns a tuning that the cache has complete into one that only races: if the baseline needs that,
 * or if the cached result lacks the fingerprint that a later baseline will need. */
void baseline_reopen(const struct job *job, struct tuning *tuning, const struct history *history);
/* Adds `entrants`, and `baseline` or `alone`, to the tuning's object in an order that races. */
void baseline_add_to_order(const struct job *job, const struct tuning *tuning, json_t *ordered);
/* A race for a fingerprint changes nothing else: neither the `result` record that is about to be
 * stored, nor that the finished tuning was answered from the cache. */
void baseline_keep_result(const struct tuning *tuning, json_t *record);
void baseline_keep_cached(struct tuning *tuning);
/* Tells the `baseline` event of a tuning that has ended. */
void baseline_judge(struct job *job, struct tuning *tuning);
/* Says which of the baseline's winners the job had no occasion to check. */
void baseline_note_unchecked(struct job *job);
