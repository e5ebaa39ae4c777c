/* Which strategy `auto` follows, and when a search has converged. Plain arithmetic. */
#pragma once

#include "search/logbook.h"

enum strategy { STRATEGY_AUTO, STRATEGY_EXHAUSTIVE, STRATEGY_RANDOM, STRATEGY_MODEL };

/* What a search may still spend. INFINITY is no limit. */
struct allowance {
    double trials, time_ms;
    double trial_ms; /* what one costs; 0 if that is not known yet */
};

enum strategy policy_choose(const struct logbook *logbook, struct allowance left,
                            enum strategy current);

/* How many more trials without a gain would end the search: 0 once it has converged, and INFINITY
 * if it is not one that converges. */
double policy_patience_left(const struct logbook *logbook, struct allowance left,
                            enum strategy strategy);
