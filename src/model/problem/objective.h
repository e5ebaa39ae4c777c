/* What makes one config better than another. Every objective comes down to a cost: a positive
 * number of which less is better. Costs are never stored; records hold what was measured. */
#pragma once

#include "model/problem/problem.h"

/* What was measured beside the time. 0 is "not measured". */
struct figures {
    double p99_ms;
    double energy_j;   /* of one launch */
    double throughput; /* launches a second, with `streams` of them at once */
    int streams;
};

struct figures figures_from_json(const json_t *record);
void figures_to_json(const struct figures *figures, json_t *record);

/* Whether it needs one of the figures. The others follow from the time. */
bool objective_needs_figure(const struct problem *problem);
bool objective_is_metric(const struct problem *problem);

/* Without the figure that it needs, this is the least that `p99` can be, and else INFINITY. */
double objective_cost(const struct point *point, double time_ms, const struct figures *figures);
/* The inverse, for a problem whose objective needs a figure. */
struct figures objective_figures(const struct problem *problem, double cost);
/* The time beyond which this config cannot match `cost`; INFINITY if time does not tell. */
double objective_bar_ms(const struct point *point, double cost);

/* Equal costs are common under a metric that does not read the time. */
static inline bool objective_precedes(double cost, double time_ms, double other_cost,
                                      double other_ms) {
    return cost != other_cost ? cost < other_cost : time_ms < other_ms;
}
