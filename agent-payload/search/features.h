/* Turns a config into numbers whose differences say how alike two configs should run. Only the
 * values are looked at, never the names. */
#pragma once

#include "model/problem/problem.h"

enum { MAX_PRODUCTS = 28, MAX_FEATURES = 5 * MAX_PARAMS + MAX_PRODUCTS };

/* How the difference of a feature counts. */
enum metric {
    METRIC_DIFFERS, /* 1 unless equal */
    METRIC_LINEAR,
    METRIC_SQUARED,
};

struct feature {
    enum metric metric;
    float weight, spread; /* before any trial: what is expected, and its logarithm's deviation */
    size_t params[2], param_count;
    float *terms[2]; /* by value; the feature is the sum of its parameters' terms */
};

struct features {
    const struct problem *problem;
    struct feature *items;
    size_t count;
};

void features_init(struct features *features, const struct problem *problem);
void features_release(struct features *features);
void features_of(const struct features *features, const struct config *config, float *out);

static inline bool is_power_of_two(int64_t number) {
    return (number & (number - 1)) == 0;
}
