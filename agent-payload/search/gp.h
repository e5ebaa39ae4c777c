/* Gaussian-process regression. Rows are added one at a time, and batches of points catch up with
 * them, so a proposal costs time in proportion to the rows rather than to their cube.
 *
 * A point is its features, then `trend_count` numbers on which the target may depend linearly. */
#pragma once

#include "search/features.h"
#include "search/simd.h"

enum { GP_MAX_ROWS = 320, GP_MAX_TRENDS = 3, GP_MAX_WIDTH = MAX_FEATURES + GP_MAX_TRENDS };

struct gp {
    const struct features *features;
    size_t trend_count, width;
    float weights[MAX_FEATURES]; /* of each feature's difference */
    float noise;                 /* as a share of the signal's variance */

    size_t count;
    float *points;  /* row by row */
    batch *batches; /* the same, BATCH rows at a time */
    float *factor;  /* the covariance's Cholesky factor, negated below its inverted diagonal */
    float roughness[GP_MAX_ROWS]; /* each row's own noise */
};

/* Values at the rows, solved against the covariance. */
struct gp_target {
    float mean, variance;
    float whitened[GP_MAX_ROWS];
};

/* BATCH points, with what the rows say of them so far. */
struct gp_probe {
    batch *point;      /* `width` of them; the owner frees it */
    batch *projection; /* one for each row */
    size_t rows_seen;
    batch variance; /* as a share of the target's */
};

struct gp *gp_new(const struct features *features, size_t trend_count);
void gp_free(struct gp *gp);

void gp_add_row(struct gp *gp, const float *point, float roughness);
/* After the weights have changed. Probes must start again. */
void gp_refactor(struct gp *gp);
/* Moves the weights and the noise towards those that best explain `values`, one for each row. */
void gp_fit(struct gp *gp, const float *values, int steps);

/* A value may be NAN: that row is expected to turn out as the rows before it predict. */
void gp_solve(const struct gp *gp, const float *values, struct gp_target *out);

void gp_probe_set(const struct gp *gp, struct gp_probe *probe, size_t place, const float *point);
void gp_probe_update(const struct gp *gp, struct gp_probe *probe);
batch gp_probe_mean(const struct gp *gp, const struct gp_probe *probe,
                    const struct gp_target *target);

/* For many predictions from rows that no longer change: `coefficients` has GP_MAX_ROWS. */
void gp_coefficients(const struct gp *gp, const struct gp_target *target, float *coefficients);
float gp_predict(const struct gp *gp, const float *coefficients, const float *point);

/* The rest is shared with gp_fit.c. Two points at a weighted distance d have the closeness
 * 1 / (1 + d / GP_SHAPE) and its GP_SHAPE-th power as correlation: nearly exp(-d), but cheaper. */
#define GP_SHAPE 8.0F
#define GP_EXPECTED_NOISE 0.008F

static inline simd gp_correlation(simd closeness) {
    simd squared = closeness * closeness, fourth = squared * squared;
    return fourth * fourth;
}

static inline simd gp_difference(enum metric metric, simd others, float value) {
    if (metric == METRIC_DIFFERS)
        return simd_differ(others, value);
    simd difference = others - value;
    return metric == METRIC_LINEAR ? simd_abs(difference) : difference * difference;
}

batch gp_closeness(const struct gp *gp, const float *point, const batch *others);

static inline float *gp_factor_row(const struct gp *gp, size_t row) {
    return gp->factor + row * (row + 1) / 2;
}
