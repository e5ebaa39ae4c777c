/* A T1 problem's ConfigurationSpace: `params`, `require` and `default`. */
#include "spec/t1/t1_reader.h"

#include "base/map.h"
#include "model/expr/value.h"
#include "spec/t1/pylist.h"

#include <string.h>

static bool read_values(const struct t1_reader *reader, const json_t *parameter, const char *name,
                        json_t *values) {
    json_t *given = json_object_get(parameter, "Values");
    AUTO_JSON json_t *listed = json_is_array(given) ? json_incref(given) : json_array();
    const char *text;
    if (!json_is_array(given) && !t1_need(reader, parameter, "Values", &text))
        return false;
    if (!json_is_array(given) && !pylist_read(text, listed, reader->err)) {
        error_format_context(reader->err, "the Values of '%s'", name);
        return origins_blame(reader->origins, reader->root, given, reader->err);
    }
    AUTO_MAP struct map seen = {0};
    for (size_t i = 0; i < json_array_size(listed); i++) {
        json_t *value = json_array_get(listed, i);
        if (!json_is_string(value) || map_add_text(&seen, json_string_value(value)))
            json_array_append(values, value);
    }
    return true;
}

static void read_default(const struct t1_reader *reader, const json_t *parameter, const char *name,
                         const json_t *values, json_t *defaults) {
    const json_t *given = json_object_get(parameter, "Default");
    const char *text = json_string_value(json_is_array(given) ? json_array_get(given, 0) : given);
    if (!text)
        return;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));
        if (value && value_equal(value_of_text(value), value_of_text(text))) {
            json_set_text(defaults, name, value);
            return;
        }
    }
    t1_notice(reader, given, "the Default of '%s' is not among its Values, so it is not used",
              name);
}

static bool read_parameter(const struct t1_reader *reader, const json_t *parameter,
                           json_t *defaults) {
    const char *name, *type = t1_text(parameter, "Type");
    AUTO_JSON json_t *values = json_array();
    if (!t1_check_fields(reader, parameter, "a tuning parameter", "Name Type Values Default") ||
        !t1_need(reader, parameter, "Name", &name) || !read_values(reader, parameter, name, values))
        return false;
    if (type && !text_is_any(type, "int uint float double bool string"))
        return t1_fail(reader, parameter, "use int, uint, float, bool or string",
                       "the Type '%s' of the parameter '%s' is not supported", type, name);
    if (json_object_get(json_object_get(reader->t1->keys, "params"), name))
        return t1_fail(reader, parameter, "keep one of them", "the parameter '%s' is given twice",
                       name);
    read_default(reader, parameter, name, values, defaults);
    json_t *param = json_pack("{sO}", "values", values);
    if (strstr(name, "loop_unroll_factor") && reader->t1->language == LANGUAGE_CUDA)
        json_set_text(param, "as", "constexpr");
    t1_set(reader, "params", name, param, json_object_get(parameter, "Values"));
    return true;
}

static bool read_condition(struct t1_reader *reader, const json_t *condition, json_t *require,
                           json_t *defaults) {
    const char *text;
    if (!t1_check_fields(reader, condition, "a condition", "Parameters Expression") ||
        !t1_need(reader, condition, "Expression", &text))
        return false;
    AUTO_FREE char *expression = t1_expression(reader, text);
    const json_t *from = json_object_get(condition, "Expression");
    json_array_append_new(require, origins_inherit(reader->origins, json_text(expression), from));
    bool holds;
    struct error undecided;
    if (json_object_size(defaults) && pylist_test(expression, defaults, &holds, &undecided) &&
        !holds) {
        t1_notice(
            reader, from,
            "the Default values break this condition, so the default is the first config allowed");
        json_object_clear(defaults);
    }
    return true;
}

bool t1_read_space(struct t1_reader *reader) {
    const json_t *space = json_object_get(reader->root, "ConfigurationSpace");
    const json_t *parameters, *conditions;
    if (!t1_check_fields(reader, space, "ConfigurationSpace", "TuningParameters Conditions") ||
        !t1_list(reader, space, "TuningParameters", &parameters) ||
        !t1_list(reader, space, "Conditions", &conditions))
        return false;
    AUTO_JSON json_t *defaults = json_object(), *require = json_array();
    for (size_t i = 0; i < json_array_size(parameters); i++)
        if (!read_parameter(reader, json_array_get(parameters, i), defaults))
            return false;
    for (size_t i = 0; i < json_array_size(conditions); i++)
        if (!read_condition(reader, json_array_get(conditions, i), require, defaults))
            return false;
    if (json_array_size(require))
        t1_set(reader, NULL, "require", TAKE(require), conditions);
    if (json_object_size(defaults))
        t1_set(reader, NULL, "default", TAKE(defaults), parameters);
    return true;
}
