#include "search/features.h"

#include <math.h>

/* What each kind of feature is expected to weigh in a problem of one parameter. With more, each
 * weighs less, so that two random configs stay about equally far apart. */
static const struct feature choice = {METRIC_DIFFERS, 0.75F, 1.2F};
static const struct feature variant_choice = {METRIC_DIFFERS, 4, 0.7F};
static const struct feature own_value = {METRIC_DIFFERS, 0.25F, 1.2F};
static const struct feature smooth_rank = {METRIC_SQUARED, 2.4F, 1.2F};
static const struct feature rough_rank = {METRIC_LINEAR, 0.15F, 1.2F};
static const struct feature roundness = {METRIC_LINEAR, 0.15F, 1.2F};
static const struct feature alignment = {METRIC_LINEAR, 0.75F, 1.5F};
static const struct feature product = {METRIC_SQUARED, 4, 2}; /* shared by all products */

static bool is_numeric(const struct param *param) {
    for (size_t i = 0; i < param->count; i++)
        if (!isfinite(value_as_real(param->values[i])))
            return false;
    return true;
}

/* Whether it may be a size or a count, for which factors of two and products matter. */
static bool is_size(const struct param *param) {
    for (size_t i = 0; i < param->count; i++)
        if (param->values[i].kind != VALUE_INT || param->values[i].integer < 1)
            return false;
    return param->count > 2;
}

static bool has_only_powers_of_two(const struct param *param) {
    for (size_t i = 0; i < param->count; i++)
        if (!is_power_of_two(param->values[i].integer))
            return false;
    return true;
}

static struct feature *add(struct features *features, struct feature kind, size_t sharers) {
    struct feature *feature = APPEND(features->items, features->count);
    *feature = kind;
    feature->weight /= sharers;
    return feature;
}

static float *add_terms(const struct features *features, struct feature *feature, size_t param) {
    feature->params[feature->param_count] = param;
    return feature->terms[feature->param_count++] =
               xcalloc(features->problem->params[param].count, sizeof(float));
}

static void fill_identity(struct features *features, struct feature *feature, size_t index) {
    float *terms = add_terms(features, feature, index);
    for (size_t i = 0; i < features->problem->params[index].count; i++)
        terms[i] = i;
}

static int by_value(const void *a, const void *b, void *context) {
    const struct value *values = context;
    double left = value_as_real(values[*(const size_t *)a]);
    double right = value_as_real(values[*(const size_t *)b]);
    return COMPARE(left, right);
}

static void fill_rank(struct features *features, struct feature *feature, size_t index) {
    const struct param *param = &features->problem->params[index];
    AUTO_FREE size_t *sorted = xcalloc(param->count, sizeof *sorted);
    for (size_t i = 0; i < param->count; i++)
        sorted[i] = i;
    qsort_r(sorted, param->count, sizeof *sorted, by_value, param->values);
    float *terms = add_terms(features, feature, index);
    for (size_t rank = 0; rank < param->count; rank++)
        terms[sorted[rank]] = (float)rank / (float)(param->count - 1);
}

static float measure_roundness(int64_t size) {
    return is_power_of_two(size);
}

static float measure_alignment(int64_t size) {
    return __builtin_ctzll(size);
}

static float measure_logarithm(int64_t size) {
    return log2f(size);
}

/* Fills in each value's measure, less the least, and gives their range. */
static float measure_values(const struct param *param, float (*measure)(int64_t), float *terms) {
    float low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < param->count; i++) {
        terms[i] = measure(param->values[i].integer);
        low = MIN(low, terms[i]);
        high = MAX(high, terms[i]);
    }
    for (size_t i = 0; i < param->count; i++)
        terms[i] -= low;
    return high - low;
}

/* The sum of a measure over some sizes, scaled to lie between 0 and 1. */
static void fill_measure(struct features *features, struct feature *feature,
                         float (*measure)(int64_t), const size_t *params, size_t count) {
    const struct param *all = features->problem->params;
    float range = 0;
    for (size_t i = 0; i < count; i++)
        range += measure_values(&all[params[i]], measure, add_terms(features, feature, params[i]));
    for (size_t i = 0; i < count && range > 0; i++)
        for (size_t value = 0; value < all[params[i]].count; value++)
            feature->terms[i][value] /= range;
}

static void add_param(struct features *features, size_t index, size_t sharers) {
    const struct param *param = &features->problem->params[index];
    if (param->use == USE_VARIANT) {
        fill_identity(features, add(features, variant_choice, 1), index);
        return;
    }
    if (param->count == 2 || !is_numeric(param)) {
        fill_identity(features, add(features, choice, sharers), index);
        return;
    }
    fill_identity(features, add(features, own_value, sharers), index);
    fill_rank(features, add(features, smooth_rank, sharers), index);
    fill_rank(features, add(features, rough_rank, sharers), index);
    if (is_size(param) && !has_only_powers_of_two(param)) {
        fill_measure(features, add(features, roundness, sharers), measure_roundness, &index, 1);
        fill_measure(features, add(features, alignment, sharers), measure_alignment, &index, 1);
    }
}

static bool can_meet(const struct param *a, const struct param *b) {
    return a->variant == b->variant || a->variant < 0 || b->variant < 0;
}

/* Threads, registers and shared memory go by products of sizes. Where the pairs are too many, those
 * written close together are taken. */
static void add_products(struct features *features) {
    const struct problem *problem = features->problem;
    size_t pairs[MAX_PRODUCTS][2], count = 0;
    for (size_t gap = 1; gap < problem->param_count; gap++) {
        for (size_t i = 0; i + gap < problem->param_count && count < MAX_PRODUCTS; i++) {
            const struct param *a = &problem->params[i], *b = &problem->params[i + gap];
            if (can_meet(a, b) && is_size(a) && is_size(b)) {
                pairs[count][0] = i;
                pairs[count++][1] = i + gap;
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        fill_measure(features, add(features, product, count), measure_logarithm, pairs[i], 2);
}

/* The parameters that vary beside this one, itself included. */
static size_t count_sharers(const struct problem *problem, const struct param *param) {
    size_t count = 0;
    for (size_t i = 0; i < problem->param_count; i++)
        count += problem->params[i].count > 1 && can_meet(&problem->params[i], param);
    return count;
}

void features_init(struct features *features, const struct problem *problem) {
    *features = (struct features){.problem = problem};
    for (size_t i = 0; i < problem->param_count; i++)
        if (problem->params[i].count > 1)
            add_param(features, i, count_sharers(problem, &problem->params[i]));
    add_products(features);
}

void features_release(struct features *features) {
    for (size_t i = 0; i < features->count; i++)
        for (size_t k = 0; k < features->items[i].param_count; k++)
            free(features->items[i].terms[k]);
    free(features->items);
}

/* An inactive parameter is like none of its values more than another. */
static float feature_of(const struct problem *problem, const struct feature *feature,
                        const struct config *config) {
    float sum = 0;
    for (size_t k = 0; k < feature->param_count; k++) {
        size_t param = feature->params[k];
        int variant = problem->params[param].variant;
        if (variant >= 0 && variant != config->index[0])
            return 0.5F;
        sum += feature->terms[k][config->index[param]];
    }
    return sum;
}

void features_of(const struct features *features, const struct config *config, float *out) {
    for (size_t i = 0; i < features->count; i++)
        out[i] = feature_of(features->problem, &features->items[i], config);
}
