/* The final race: the entrants are timed in turn, round after round, so that a drifting clock meets
 * all alike, and one leaves as soon as it is surely beaten. Plain arithmetic. */
#pragma once

#include "base/rng.h"
#include "measure/samples.h"
#include "protocol/result.h"
#include "protocol/time_limit.h"

struct race_entrant {
    struct samples samples;
    bool may_win; /* the default runs even where it is not in the searched space */
    bool stays;   /* its time is wanted, however slow it is */
    bool beaten;
};

struct race {
    struct race_entrant entrants[MAX_ENTRANTS];
    size_t count;
    double budget_ms; /* it ends after this long, once each entrant has a few samples */
    bool extended;    /* it goes on for another round, whatever its budget */
    struct rng rng;
};

/* Fills `order` with those to time in the next round, shuffled, and gives how many. 0 ends it. */
size_t race_next_round(struct race *race, double spent_ms, size_t order[MAX_ENTRANTS]);
size_t race_leader(const struct race *race);
/* Whether more of a baseline's winner's `times` could still change the gate's verdict. */
bool race_needs_extension(const struct samples *times, const struct time_limit *limit,
                          double spent_ms);
