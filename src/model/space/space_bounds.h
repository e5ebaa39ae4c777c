/* Interval arithmetic over an expression whose parameters are only partly chosen. It lets a walk
 * leave a branch before a rule such as `a * b * c <= 1024` has all its names. */
#pragma once

#include "model/expr/expr.h"

struct bounds {
    double low, high; /* hold every value that the expression can give */
    bool may_fail;    /* false only if evaluating it is sure to work */
};

/* Parameter i lies within open[i] if bit i of `unbound` is set; else `env` has its value. */
struct bounds bounds_of(const struct expr *expr, const struct expr_env *env, uint64_t unbound,
                        const struct bounds *open);
struct bounds bounds_of_value(struct value value);
struct bounds bounds_join(struct bounds a, struct bounds b);

static inline bool bounds_are_false(struct bounds bounds) {
    return bounds.low == 0 && bounds.high == 0;
}
