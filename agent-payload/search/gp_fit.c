/* Fits a process's weights and noise: ascent of their posterior, in logarithms. */
#include "search/gp.h"

#include <math.h>

#define NOISE_SPREAD 1.5F
#define LEAST_NOISE 1e-3F /* keeps the factor sound in single precision */
#define FIRST_STRIDE 0.3F

/* The lower triangle of the inverse of the covariance, in rows of `stride` batches. */
static batch *invert(const struct gp *gp, size_t stride) {
    size_t count = gp->count;
    AUTO_FREE batch *root = xcalloc(count * stride, sizeof *root); /* the factor's inverse */
    for (size_t row = 0; row < count; row++) {
        const float *factors = gp_factor_row(gp, row);
        root[row * stride + row / BATCH].at[row % BATCH] = 1;
        for (size_t b = 0, first = 0; first <= row; b++, first += BATCH) {
            batch *out = &root[row * stride + b];
            *out = batch_add_terms(*out, factors + first, &root[first * stride + b], stride,
                                   row - first);
            FOR_EACH_PART(p) {
                out->part[p] *= factors[row];
            }
        }
    }
    batch *inverse = xcalloc(count * stride, sizeof *inverse);
    for (size_t row = 0; row < count; row++) {
        float column[GP_MAX_ROWS];
        for (size_t i = row; i < count; i++)
            column[i] = root[i * stride + row / BATCH].at[row % BATCH];
        for (size_t b = 0; b <= row / BATCH; b++)
            inverse[row * stride + b] = batch_add_terms(
                (batch){0}, column + row, &root[row * stride + b], stride, count - row);
    }
    return inverse;
}

/* Adds what the pairs of `row` with one batch of earlier rows say of each weight. `excess` is the
 * inverse covariance of each pair, less what the values bear out. */
static void add_pairs(const struct gp *gp, size_t row, size_t index, batch excess, simd *sums) {
    const float *point = gp->points + row * gp->width;
    const batch *others = gp->batches + index * gp->width;
    batch pull = gp_closeness(gp, point, others);
    FOR_EACH_PART(p) {
        pull.part[p] *= gp_correlation(pull.part[p]) * excess.part[p];
    }
    for (size_t i = row - index * BATCH; i < BATCH; i++)
        pull.at[i] = 0;
    for (size_t i = 0; i < gp->features->count; i++) {
        enum metric metric = gp->features->items[i].metric;
        simd sum = {0};
        FOR_EACH_PART(p) {
            sum += pull.part[p] * gp_difference(metric, others[i].part[p], point[i]);
        }
        sums[i] += sum;
    }
}

/* Of the log likelihood, by each weight; it gives that by the noise. */
static float find_gradient(const struct gp *gp, const float *values, simd *by_weight) {
    struct gp_target target;
    float coefficients[GP_MAX_ROWS], by_noise = 0;
    gp_solve(gp, values, &target);
    gp_coefficients(gp, &target, coefficients);
    size_t stride = batches_for(gp->count);
    AUTO_FREE batch *inverse = invert(gp, stride);
    for (size_t row = 0; row < gp->count; row++) {
        float scaled = coefficients[row] / target.variance;
        for (size_t index = 0; index <= row / BATCH; index++) {
            batch excess = inverse[row * stride + index];
            FOR_EACH_PART(p) {
                excess.part[p] -= scaled * simd_load(coefficients + index * BATCH + p * SIMD_WIDTH);
            }
            add_pairs(gp, row, index, excess, by_weight);
            if (index == row / BATCH)
                by_noise -= excess.at[row % BATCH] / 2;
        }
    }
    return by_noise;
}

/* A steep slope counts only by its sign, and the stride grows while that holds. */
struct climber {
    float stride, slope;
};

static float climb(struct climber *climber, float value, float gradient, float expected,
                   float spread) {
    float slope = gradient * value - logf(value / expected) / (spread * spread);
    if (climber->stride == 0)
        climber->stride = FIRST_STRIDE;
    else
        climber->stride *= slope * climber->slope > 0 ? 1.3F : 0.5F;
    climber->slope = slope;
    return value * expf(climber->stride * fmaxf(-1, fminf(1, 2 * slope)));
}

void gp_fit(struct gp *gp, const float *values, int steps) {
    struct climber climbers[MAX_FEATURES] = {0}, noise_climber = {0};
    while (steps--) {
        simd by_weight[MAX_FEATURES] = {0};
        float by_noise = find_gradient(gp, values, by_weight);
        for (size_t i = 0; i < gp->features->count; i++) {
            const struct feature *feature = &gp->features->items[i];
            gp->weights[i] = climb(&climbers[i], gp->weights[i], simd_sum(by_weight[i]),
                                   feature->weight, feature->spread);
        }
        gp->noise = climb(&noise_climber, gp->noise, by_noise, GP_EXPECTED_NOISE, NOISE_SPREAD);
        gp->noise = MAX(gp->noise, LEAST_NOISE);
        gp_refactor(gp);
    }
}
