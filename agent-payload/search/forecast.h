/* The cost model: what the trials so far, and the hints, say of a config that has not been tried.
 * It predicts speed (the best time over the config's), the chance of failing, and compile time. */
#pragma once

#include "search/hints.h"
#include "search/logbook.h"
#include "search/regression.h"

struct forecast {
    const struct logbook *logbook;
    struct features features;
    struct hints *hints;
    size_t source_count;
    bool heeds_hints; /* until the next refit */

    struct gp *gp;               /* of speed, less what the hints suggest */
    size_t entries[GP_MAX_ROWS]; /* each row's number in the logbook; the best come first */
    float suggested[GP_MAX_ROWS];
    size_t followed; /* entries from this one on have no row yet */
    struct gp_target speed;
    struct regression failure, log_cost;
};

/* What is known of a config apart from the process. */
struct outlook {
    float suggested; /* its speed by the hints, up to a constant */
    float worth;     /* its chance of working, discounted for a long compile */
};

void forecast_init(struct forecast *forecast, const struct logbook *logbook);
void forecast_release(struct forecast *forecast);

/* After hints were added; forecast_refit() must follow. */
void forecast_take_hints(struct forecast *forecast, struct rng *rng);
/* Learns afresh from a bounded choice of the trials, of which one must be timed. Probes and
 * outlooks from before are void. */
void forecast_refit(struct forecast *forecast, struct rng *rng);
/* Takes in what has been asked and told since, which must fit. */
void forecast_follow(struct forecast *forecast);
bool forecast_can_follow(const struct forecast *forecast);

/* `point` gets the config as the process sees it: up to GP_MAX_WIDTH numbers. */
struct outlook forecast_describe(const struct forecast *forecast, const struct config *config,
                                 float *point);
