/* How far an output may be from the reference: |got - expected| <= atol + rtol * |expected|. */
#pragma once

#include "model/expr/dtype.h"
#include "model/problem/problem.h"

struct tolerance {
    double rtol, atol;
};

/* The spec's values where it gives them; else by type, with atol in proportion to `scale`. */
struct tolerance tolerance_for(enum scalar_type type, double scale,
                               const struct verify_rules *rules);

/* The sizes of an output's values, by power of two. Zeros, infinities and NaNs are left out. */
struct magnitudes {
    uint64_t by_exponent[2100], count;
};

void magnitudes_add(struct magnitudes *seen, double value);
/* Their lower quartile. A mean would let a few huge values excuse errors in all the others. */
double magnitudes_scale(const struct magnitudes *seen);
