#include "search/gp.h"

#include <math.h>
#include <string.h>

#define TREND_VARIANCE 1.0F /* of a trend's slope, in units of the target's variance */

struct gp *gp_new(const struct features *features, size_t trend_count) {
    struct gp *gp = xcalloc(1, sizeof *gp);
    gp->features = features;
    gp->trend_count = trend_count;
    gp->width = features->count + trend_count;
    for (size_t i = 0; i < features->count; i++)
        gp->weights[i] = features->items[i].weight;
    gp->noise = GP_EXPECTED_NOISE;
    gp->points = xcalloc(GP_MAX_ROWS * gp->width, sizeof *gp->points);
    gp->batches = xcalloc(GP_MAX_ROWS / BATCH * gp->width, sizeof *gp->batches);
    gp->factor = xcalloc(GP_MAX_ROWS * (GP_MAX_ROWS + 1) / 2, sizeof *gp->factor);
    return gp;
}

void gp_free(struct gp *gp) {
    if (!gp)
        return;
    free(gp->points);
    free(gp->batches);
    free(gp->factor);
    free(gp);
}

batch gp_closeness(const struct gp *gp, const float *point, const batch *others) {
    batch distance = {0};
    for (size_t i = 0; i < gp->features->count; i++) {
        enum metric metric = gp->features->items[i].metric;
        FOR_EACH_PART(p) {
            distance.part[p] += gp->weights[i] * gp_difference(metric, others[i].part[p], point[i]);
        }
    }
    FOR_EACH_PART(p) {
        distance.part[p] = 1 / (1 + distance.part[p] / GP_SHAPE);
    }
    return distance;
}

static batch covariance(const struct gp *gp, const float *point, const batch *others) {
    batch sum = gp_closeness(gp, point, others);
    FOR_EACH_PART(p) {
        sum.part[p] = gp_correlation(sum.part[p]);
    }
    for (size_t i = gp->features->count; i < gp->width; i++) {
        FOR_EACH_PART(p) {
            sum.part[p] += TREND_VARIANCE * point[i] * others[i].part[p];
        }
    }
    return sum;
}

static void factor_row(struct gp *gp, size_t row) {
    batch shared[GP_MAX_ROWS / BATCH];
    for (size_t i = 0; i <= row / BATCH; i++)
        shared[i] = covariance(gp, gp->points + row * gp->width, gp->batches + i * gp->width);
    float *out = gp_factor_row(gp, row);
    for (size_t i = 0; i < row; i++) {
        const float *earlier = gp_factor_row(gp, i);
        out[i] = (floats_dot(out, earlier, i) - shared[i / BATCH].at[i % BATCH]) * earlier[i];
    }
    float unexplained = shared[row / BATCH].at[row % BATCH] - floats_dot(out, out, row);
    out[row] = 1 / sqrtf(MAX(unexplained, 0) + gp->noise + gp->roughness[row]);
}

void gp_add_row(struct gp *gp, const float *point, float roughness) {
    size_t row = gp->count++;
    memcpy(gp->points + row * gp->width, point, gp->width * sizeof *point);
    for (size_t i = 0; i < gp->width; i++)
        gp->batches[row / BATCH * gp->width + i].at[row % BATCH] = point[i];
    gp->roughness[row] = roughness;
    factor_row(gp, row);
}

void gp_refactor(struct gp *gp) {
    for (size_t row = 0; row < gp->count; row++)
        factor_row(gp, row);
}

void gp_solve(const struct gp *gp, const float *values, struct gp_target *out) {
    float sum = 0, known = 0;
    for (size_t i = 0; i < gp->count; i++) {
        if (!isnan(values[i])) {
            sum += values[i];
            known++;
        }
    }
    out->mean = sum / MAX(known, 1);
    for (size_t i = 0; i < gp->count; i++) {
        const float *row = gp_factor_row(gp, i);
        float surprise = values[i] - out->mean + floats_dot(row, out->whitened, i);
        out->whitened[i] = isnan(values[i]) ? 0 : surprise * row[i];
    }
    out->variance = floats_dot(out->whitened, out->whitened, gp->count) / MAX(known, 1) + 1e-8F;
}

void gp_probe_set(const struct gp *gp, struct gp_probe *probe, size_t place, const float *point) {
    size_t most_width = gp->features->count + GP_MAX_TRENDS;
    if (!probe->point) {
        probe->point = xcalloc(most_width + GP_MAX_ROWS, sizeof *probe->point);
        probe->projection = probe->point + most_width;
    }
    for (size_t i = 0; i < gp->width; i++)
        probe->point[i].at[place] = point[i];
    probe->rows_seen = 0;
}

void gp_probe_update(const struct gp *gp, struct gp_probe *probe) {
    if (probe->rows_seen == 0) {
        FOR_EACH_PART(p) {
            probe->variance.part[p] = (simd){1, 1, 1, 1};
            for (size_t i = gp->features->count; i < gp->width; i++)
                probe->variance.part[p] +=
                    TREND_VARIANCE * probe->point[i].part[p] * probe->point[i].part[p];
        }
    }
    for (size_t row = probe->rows_seen; row < gp->count; row++) {
        const float *factors = gp_factor_row(gp, row);
        batch sum = covariance(gp, gp->points + row * gp->width, probe->point);
        sum = batch_add_terms(sum, factors, probe->projection, 1, row);
        FOR_EACH_PART(p) {
            simd projection = sum.part[p] * factors[row];
            probe->projection[row].part[p] = projection;
            probe->variance.part[p] -= projection * projection;
        }
    }
    probe->rows_seen = gp->count;
}

batch gp_probe_mean(const struct gp *gp, const struct gp_probe *probe,
                    const struct gp_target *target) {
    batch mean;
    for (size_t i = 0; i < BATCH; i++)
        mean.at[i] = target->mean;
    return batch_add_terms(mean, target->whitened, probe->projection, 1, gp->count);
}

void gp_coefficients(const struct gp *gp, const struct gp_target *target, float *coefficients) {
    memset(coefficients, 0, GP_MAX_ROWS * sizeof *coefficients);
    memcpy(coefficients, target->whitened, gp->count * sizeof *coefficients);
    for (size_t row = gp->count; row--;) {
        const float *factors = gp_factor_row(gp, row);
        coefficients[row] *= factors[row];
        for (size_t i = 0; i < row; i++)
            coefficients[i] += factors[i] * coefficients[row];
    }
}

float gp_predict(const struct gp *gp, const float *coefficients, const float *point) {
    float sum = 0;
    for (size_t i = 0; i < batches_for(gp->count); i++) {
        batch shared = covariance(gp, point, gp->batches + i * gp->width);
        sum += floats_dot(shared.at, coefficients + i * BATCH, BATCH);
    }
    return sum;
}
