#include "model/problem/objective.h"

#include <math.h>
#include <stdio.h>

/* A metric may be zero or negative. Such values get costs beyond these, in their order. */
#define LEAST_PLAIN_COST 1e-20
#define MOST_PLAIN_COST 1e20
#define COST_OF_NO_VALUE 1e300
/* The times among which a metric's bar is looked for. */
#define SHORTEST_MS 1e-6
#define LONGEST_MS 1e6
enum { BAR_REFINEMENTS = 6 };

static double positive_or_zero(const json_t *record, const char *key) {
    return fmax(json_get_real(record, key, 0), 0);
}

struct figures figures_from_json(const json_t *record) {
    return (struct figures){positive_or_zero(record, "p99_ms"),
                            positive_or_zero(record, "energy_j"),
                            positive_or_zero(record, "throughput"),
                            (int)fmin(positive_or_zero(record, "streams"), MAX_STREAMS + 1)};
}

/* Further digits would be noise, and only swell the records. */
static void set_figure(json_t *record, const char *key, double figure) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.6g", figure);
    if (figure > 0)
        json_set_real(record, key, strtod(digits, NULL));
}

void figures_to_json(const struct figures *figures, json_t *record) {
    set_figure(record, "p99_ms", figures->p99_ms);
    set_figure(record, "energy_j", figures->energy_j);
    set_figure(record, "throughput", figures->throughput);
    if (figures->streams)
        json_set_int(record, "streams", figures->streams);
}

bool objective_needs_figure(const struct problem *problem) {
    return problem->aim != AIM_TIME && !objective_is_metric(problem);
}

bool objective_is_metric(const struct problem *problem) {
    return problem->aim == AIM_MAX_METRIC || problem->aim == AIM_MIN_METRIC;
}

static double metric_cost(const struct point *point, double time_ms) {
    AUTO_JSON json_t *metrics = problem_metrics(point, time_ms);
    double value = json_get_real(metrics, point->problem->aim_metric, NAN);
    if (isnan(value))
        return COST_OF_NO_VALUE;
    if (point->problem->aim == AIM_MAX_METRIC)
        return value * MOST_PLAIN_COST > 1 ? 1 / value : MOST_PLAIN_COST * (1 - value);
    return value > LEAST_PLAIN_COST ? value : LEAST_PLAIN_COST / (1 - value);
}

double objective_cost(const struct point *point, double time_ms, const struct figures *figures) {
    if (isinf(time_ms))
        return INFINITY;
    switch (point->problem->aim) {
    case AIM_TIME:
        return time_ms;
    case AIM_P99:
        return figures->p99_ms > 0 ? figures->p99_ms : time_ms;
    case AIM_ENERGY:
        return figures->energy_j > 0 ? figures->energy_j : INFINITY;
    case AIM_THROUGHPUT:
        return figures->throughput > 0 ? 1e3 / figures->throughput : INFINITY;
    default:
        return metric_cost(point, time_ms);
    }
}

struct figures objective_figures(const struct problem *problem, double cost) {
    if (problem->aim == AIM_THROUGHPUT)
        return (struct figures){.throughput = 1e3 / cost, .streams = problem->streams};
    return problem->aim == AIM_P99 ? (struct figures){.p99_ms = cost}
                                   : (struct figures){.energy_j = cost};
}

/* Comes down from long times, because a metric need not fall or rise steadily with the time. */
static double metric_bar_ms(const struct point *point, double cost) {
    if (metric_cost(point, LONGEST_MS) <= cost)
        return INFINITY;
    double bar_ms = LONGEST_MS, step = 2;
    while (bar_ms > SHORTEST_MS && metric_cost(point, bar_ms / step) > cost)
        bar_ms /= step;
    for (int i = 0; i < BAR_REFINEMENTS; i++) {
        step = sqrt(step);
        bar_ms /= metric_cost(point, bar_ms / step) > cost ? step : 1;
    }
    return bar_ms;
}

double objective_bar_ms(const struct point *point, double cost) {
    if (objective_is_metric(point->problem))
        return metric_bar_ms(point, cost);
    return point->problem->aim == AIM_TIME || point->problem->aim == AIM_P99 ? cost : INFINITY;
}
