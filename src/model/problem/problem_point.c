/* Configs and points: as JSON, as text, and as what expressions see. */
#include "model/problem/variant.h"

#include "base/text.h"

#include <math.h>

void point_env(const struct point *point, struct expr_env *env) {
    const struct problem_parts *parts = point->problem->parts;
    *env = (struct expr_env){point->problem->params, point->config, point->device};
    for (size_t i = 0; i < parts->shape_name_count; i++)
        if (!value_from_json(json_object_get(point->shape, parts->shape_names[i]), &env->shape[i]))
            env->shape[i] = value_of_token(parts->shape_names[i]);
}

json_t *problem_metrics(const struct point *point, double time_ms) {
    const struct variant *variant = variant_of(point->problem, &point->config);
    struct expr_env env;
    point_env(point, &env);
    env.time_ms = time_ms;
    json_t *metrics = json_object();
    for (size_t i = 0; i < variant->metric_count; i++) {
        struct value value;
        struct error ignored;
        bool known = expr_eval(variant->metrics[i].expr, &env, &value, &ignored);
        json_set_real(metrics, variant->metrics[i].name, known ? value_as_real(value) : NAN);
    }
    return metrics;
}

int problem_find_param(const struct problem *problem, const char *name, int variant) {
    int found = -1;
    for (int i = 0; i < (int)problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        if (text_equal(param->name, name) && (found < 0 || param->variant == variant))
            found = i;
    }
    return found;
}

bool config_is_active(const struct problem *problem, const struct config *config, size_t param) {
    int variant = problem->params[param].variant;
    return variant < 0 || variant == config->index[0];
}

json_t *spec_config_to_json(const struct problem *problem, const struct config *config) {
    json_t *json = json_object();
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        if (config_is_active(problem, config, i))
            json_object_set_new(json, param->name, value_to_json(param->values[config->index[i]]));
    }
    return json;
}

json_t *table_config_to_json(const struct problem *problem, const struct config *config) {
    json_t *json = json_object();
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        AUTO_JSON json_t *name = json_text(param->name);
        if (*param->texts[config->index[i]])
            json_object_set_new(json, json_string_value(name),
                                value_to_json(param->values[config->index[i]]));
    }
    return json;
}

void table_problem_release(struct problem *problem) {
    for (size_t i = 0; i < problem->param_count; i++) {
        free(problem->params[i].values);
        free((void *)problem->params[i].texts);
    }
    free(problem->params);
    config_table_release(&problem->rows);
}

/* 2, 2.0 and true are equal, as are 0.0 and -0.0, but each compiles to code of its own. */
static bool is_same(struct value a, struct value b) {
    return a.kind == b.kind && value_alike(a, b) &&
           (a.kind != VALUE_REAL || !signbit(a.real) == !signbit(b.real));
}

bool spec_config_from_json(const struct problem *problem, const json_t *json, bool exact,
                           struct config *out) {
    struct config config = {0};
    size_t active = 0;
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        struct value value;
        if (!config_is_active(problem, &config, i))
            continue;
        if (!value_from_json(json_object_get(json, param->name), &value))
            return false;
        while (!(exact ? is_same : value_alike)(param->values[config.index[i]], value))
            if (++config.index[i] == param->total)
                return false;
        active++;
    }
    if (!json_is_object(json) || json_object_size(json) != active)
        return false;
    *out = config;
    return true;
}

bool assignments_are_valid(const json_t *object) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)object, name, value)
        if (json_is_object(value) || json_is_array(value) || json_is_null(value))
            return false;
    return json_is_object(object);
}

void assignments_format(struct buf *into, const json_t *object) {
    const char *name, *separator = "";
    const json_t *node;
    json_object_foreach ((json_t *)object, name, node) {
        struct value value;
        buf_printf(into, "%s%s=", separator, name);
        value_format(into, value_from_json(node, &value) ? value : value_of_token("?"));
        separator = " ";
    }
}
