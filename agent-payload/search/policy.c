#include "search/policy.h"

#include <math.h>

enum {
    FEW_CONFIGS = 256,    /* the model would try most of these before it stopped */
    CERTAINTY_MS = 45000, /* what a certain answer is worth */
    MIN_PATIENCE = 80,
    MAX_PATIENCE = 500,
    RANDOM_PATIENCE = 2000,
    MIN_FRESH_TRIALS = 48, /* cached trials alone never end a search: the space may have grown */
    MIN_TRIALS_PER_VARIANT = 6, /* the model opens with three of each; as many again are free */
    LONG_SEARCH = 300,
};

enum strategy policy_choose(const struct logbook *logbook, struct allowance left,
                            enum strategy current) {
    bool exact = false;
    space_size(logbook->space, &exact);
    if (!exact) /* the estimate of a sparse space can be far too low, and a sweep has no end */
        return STRATEGY_MODEL;
    double open = logbook_open_count(logbook), sweep_ms = open * left.trial_ms;
    /* Costs drift, so it takes a clear change to leave a sweep that has begun. */
    bool is_sweeping = current == STRATEGY_EXHAUSTIVE;
    if (open > left.trials || sweep_ms > left.time_ms * (is_sweeping ? 1 : 0.8))
        return STRATEGY_MODEL;
    if (open <= FEW_CONFIGS || (isfinite(left.trials) && !isfinite(left.time_ms)))
        return STRATEGY_EXHAUSTIVE;
    bool is_affordable = isfinite(left.time_ms) || sweep_ms <= CERTAINTY_MS * (is_sweeping ? 2 : 1);
    return left.trial_ms > 0 && is_affordable ? STRATEGY_EXHAUSTIVE : STRATEGY_MODEL;
}

static double model_patience(const struct logbook *logbook) {
    double size = space_size(logbook->space, NULL);
    double patience = fmin(fmax(round(3 * sqrt(size)), MIN_PATIENCE), MAX_PATIENCE);
    if (logbook->best_ms == INFINITY)
        return 4 * patience;
    /* A search that is long, also for its space, has little left to find. */
    double until_long = fmax(LONG_SEARCH, floor(0.09 * size)) - (double)logbook->told_at_gain;
    return fmax(fmin(patience, until_long), floor(patience / 4));
}

double policy_patience_left(const struct logbook *logbook, struct allowance left,
                            enum strategy strategy) {
    if (strategy == STRATEGY_EXHAUSTIVE || isfinite(left.trials) || isfinite(left.time_ms))
        return INFINITY;
    double patience = strategy == STRATEGY_RANDOM ? RANDOM_PATIENCE : model_patience(logbook);
    double stale = logbook->told - logbook->told_at_gain;
    double least_told = MIN_TRIALS_PER_VARIANT * space_variant_count(logbook->space);
    double owed =
        fmax(MIN_FRESH_TRIALS - (double)logbook_fresh(logbook), least_told - logbook->told);
    return fmax(0, fmax(patience - stale, owed));
}
