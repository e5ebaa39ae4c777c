#include "export/header/tuned_kernel.h"

#include "base/text.h"
#include "model/problem/problem_parts.h"
#include "model/space/space.h"

#include <math.h>

static size_t index_in(const struct strings *list, const char *text) {
    size_t index = 0;
    while (index < list->count && !text_equal(list->items[index], text))
        index++;
    return index;
}

size_t tuned_kernel_index(const struct tuned_kernel *tuned, const char *kernel) {
    return index_in(&tuned->kernels, kernel);
}

static void type_params(struct tuned_kernel *tuned) {
    for (size_t i = 0; i < tuned->problem->param_count; i++) {
        const struct param *param = &tuned->problem->params[i];
        size_t at = 0;
        while (at < tuned->param_count && !text_equal(tuned->params[at].name, param->name))
            at++;
        tuned->param_count = MAX(tuned->param_count, at + 1);
        tuned->params[at].name = param->name;
        for (size_t k = 0; k < param->total; k++)
            c_field_admit(&tuned->params[at], param->values[k]);
    }
}

static bool type_shape(struct tuned_kernel *tuned, struct error *err) {
    const struct problem *problem = tuned->problem;
    tuned->shape_count = problem->parts->shape_name_count;
    for (size_t i = 0; i < tuned->shape_count; i++) {
        struct c_field *field = &tuned->shape[i];
        struct value value;
        field->name = problem->parts->shape_names[i];
        for (size_t k = 0; k < json_array_size(problem->shapes); k++)
            if (value_from_json(json_object_get(json_array_get(problem->shapes, k), field->name),
                                &value))
                c_field_admit(field, value);
        if (field->tokens && (field->integers || field->reals)) {
            error_set(err, ERROR_SPEC, "the shape variable '%s' has both numbers and tokens",
                      field->name);
            return error_hint(err, "a header gives it one type; choose shapes with --shape");
        }
    }
    return true;
}

/* A shape that the spec does not list may have been tuned with values of other kinds. */
static bool fits_shape_type(const struct tuned_kernel *tuned, const json_t *shape) {
    for (size_t i = 0; i < tuned->shape_count; i++) {
        const struct c_field *field = &tuned->shape[i];
        const json_t *value = json_object_get(shape, field->name);
        if (!value || json_is_string(value) != field->tokens ||
            (json_is_real(value) && !field->reals))
            return false;
    }
    return json_object_size(shape) == tuned->shape_count;
}

static char *build_key(const struct plan *plan) {
    struct buf key = {0};
    for (size_t i = 0; i < plan->point.problem->param_count; i++)
        buf_printf(&key, "%u ", plan->point.config.index[i]);
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct plan_unit *unit = &plan->units[plan->steps[i].unit];
        AUTO_FREE char *flags = strings_join(&unit->flags, "\n");
        buf_printf(&key, "\n%s\n%s", plan->steps[i].kernel, flags);
        for (size_t k = 0; k < unit->symbol_count; k++)
            buf_printf(&key, "\n%s", unit->symbols[k].text);
    }
    return buf_take(&key);
}

static bool add_build(struct tuned_kernel *tuned, const struct point *point, size_t *index,
                      struct error *err) {
    SCOPED(plan) *plan = NULL;
    if (!plan_new(point, PLAN_KERNEL, &plan, err))
        return false;
    AUTO_FREE char *key = build_key(plan);
    *index = index_in(&tuned->build_keys, key);
    if (*index < tuned->build_count)
        return true;
    strings_add(&tuned->build_keys, key);
    for (size_t i = 0; i < plan->step_count; i++)
        strings_add_once(&tuned->kernels, plan->steps[i].kernel);
    tuned->most_steps = MAX(tuned->most_steps, plan->step_count);
    *APPEND(tuned->builds, tuned->build_count) = TAKE(plan);
    return true;
}

static bool add_winner(struct tuned_kernel *tuned, const struct pick *pick, struct error *err) {
    struct tuned_winner *winner = APPEND(tuned->winners, tuned->winner_count);
    winner->pick = pick;
    while (winner->device < tuned->device_count &&
           !device_equal(tuned->devices[winner->device], &pick->ranked->device))
        winner->device++;
    if (winner->device == tuned->device_count)
        *APPEND(tuned->devices, tuned->device_count) = &pick->ranked->device;
    struct point point = pick_point(pick);
    if (!plan_new(&point, PLAN_KERNEL, &winner->plan, err))
        return false;
    rebuild_init(&winner->rebuild, pick, winner->plan);
    return add_build(tuned, &point, &winner->build, err);
}

static bool add_stand_in(struct tuned_kernel *tuned, struct tuned_winner *winner,
                         struct error *err) {
    const struct ranked_winner *offered = ranked_for_others(winner->pick->ranked);
    struct point point = pick_point(winner->pick);
    size_t build = 0;
    winner->other_build = -1;
    if (!offered)
        return true;
    point.config = offered->winner.config;
    if (!add_build(tuned, &point, &build, err))
        return false;
    winner->other_build = (int)build;
    return true;
}

/* Only a default that ran and was right, and that failed on no other shape, is offered. */
static bool add_default(struct tuned_kernel *tuned, const struct pick *pick,
                        const struct unfit_configs *unfit, struct error *err) {
    struct point point = pick_point(pick);
    SCOPED(space) *space = NULL;
    size_t build = 0;
    if (!isfinite(pick->ranked->winner.default_ms) || !json_equal(pick->shape, pick->ranked->shape))
        return true;
    if (!space_new(point.problem, point.shape, point.device, &space, err))
        return false;
    if (!space_default(space, &point.config))
        return true;
    AUTO_JSON json_t *config = config_to_json(point.problem, &point.config);
    if (unfit_configs_hold(unfit, config))
        return true;
    if (!add_build(tuned, &point, &build, err))
        return false;
    for (size_t i = 0; i < tuned->default_count; i++)
        if (tuned->defaults[i] == build)
            return true;
    *APPEND(tuned->defaults, tuned->default_count) = build;
    return true;
}

static size_t written_rank(const struct problem_parts *parts, size_t param, uint16_t index) {
    size_t rank = 0;
    while (rank < parts->written_count[param] && parts->written_order[param][rank] != index)
        rank++;
    return rank;
}

static bool is_spec_default(const struct problem *problem, const struct config *config) {
    for (size_t i = 0; i < problem->param_count; i++)
        if (problem->parts->default_params >> i & 1 &&
            config->index[i] != problem->parts->default_config.index[i])
            return false;
    return true;
}

/* As a tuning would choose: the spec's `default`, then the first in the order written. */
static int compare_defaults(const void *left, const void *right, void *context) {
    const struct tuned_kernel *tuned = context;
    const struct problem *problem = tuned->problem;
    size_t first = *(const size_t *)left, second = *(const size_t *)right;
    const struct config *a = &tuned->builds[first]->point.config;
    const struct config *b = &tuned->builds[second]->point.config;
    int order = is_spec_default(problem, b) - is_spec_default(problem, a);
    for (size_t i = 0; !order && i < problem->param_count; i++)
        order = (int)written_rank(problem->parts, i, a->index[i]) -
                (int)written_rank(problem->parts, i, b->index[i]);
    return order ? order : (int)first - (int)second;
}

bool tuned_kernel_init(struct tuned_kernel *tuned, const struct spec *spec,
                       const struct selection *selection, struct strings *notices,
                       struct error *err) {
    tuned->problem = spec->problem;
    type_params(tuned);
    if (!type_shape(tuned, err))
        return false;
    for (size_t i = 0; i < selection->count; i++) {
        const struct pick *pick = &selection->picks[i];
        if (pick->spec != spec)
            continue;
        AUTO_FREE char *shape = assignments_text(pick->shape);
        if (!fits_shape_type(tuned, pick->shape))
            strings_adopt(notices,
                          xprintf("left out %s, which is unlike the spec's shapes", shape));
        else if (!add_winner(tuned, pick, err))
            return false;
    }
    const struct unfit_configs *unfit = &selection->kernels[spec - selection->specs.items].unfit;
    for (size_t i = 0; i < tuned->winner_count; i++)
        if (!add_default(tuned, tuned->winners[i].pick, unfit, err) ||
            !add_stand_in(tuned, &tuned->winners[i], err))
            return false;
    if (tuned->default_count)
        qsort_r(tuned->defaults, tuned->default_count, sizeof *tuned->defaults, compare_defaults,
                tuned);
    else if (tuned->winner_count)
        strings_adopt(notices, xprintf("no default of %s is known to work, so the header has none",
                                       spec->problem->name));
    return true;
}

void tuned_kernel_release(struct tuned_kernel *tuned) {
    for (size_t i = 0; i < tuned->build_count; i++)
        plan_free(tuned->builds[i]);
    free(tuned->builds);
    strings_release(&tuned->build_keys);
    strings_release(&tuned->kernels);
    free(tuned->devices);
    for (size_t i = 0; i < tuned->winner_count; i++) {
        rebuild_release(&tuned->winners[i].rebuild);
        plan_free(tuned->winners[i].plan);
    }
    free(tuned->winners);
    free(tuned->defaults);
}
