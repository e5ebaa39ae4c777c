/* The gate: a job races its baseline's winners again, and says whether they have held. */
#pragma once

#include "common/json.h"
#include "common/strings.h"

struct job;
struct tuning;
struct history;

/* The `baseline` of a job_request, from --baseline and --fail-slower; NULL without a file. */
MUST_USE bool gate_load(const struct strings *paths, const char *fail_slower, json_t **out,
                        struct error *err);

/* The `entrants` of the tuning's order, or NULL if the baseline has nothing to race there. */
json_t *gate_entrants(const struct job *job, const struct tuning *tuning);
/* Turns a tuning that the cache has complete into one that only races, if the baseline needs it. */
void gate_reopen(const struct job *job, struct tuning *tuning, const struct history *history);
/* Tells the `baseline` event of a tuning that has ended. */
void gate_judge(struct job *job, struct tuning *tuning);
/* Says which of the baseline's winners the job had no occasion to check. */
void gate_note_unchecked(struct job *job);
