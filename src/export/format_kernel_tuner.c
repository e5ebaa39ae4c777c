/* The trials of one search as a cache file of Kernel Tuner. */
#include "export/format.h"

#include "base/text.h"
#include "export/trials.h"

/* Kernel Tuner gives every config every parameter, so another variant's take their first value. */
static json_t *full_config(const struct problem *problem, const struct config *config) {
    AUTO_JSON json_t *active = config_to_json(problem, config);
    json_t *full = json_object();
    for (size_t i = 0; i < problem->param_count; i++)
        if (!json_object_get(full, problem->params[i].name))
            json_object_set_new(full, problem->params[i].name,
                                value_to_json(problem->params[i].values[0]));
    json_object_update(full, active);
    return full;
}

/* The values as Python's str() gives them, between commas. */
static char *key_of(json_t *config) {
    struct buf key = {0};
    const char *name = NULL, *separator = "";
    json_t *json = NULL;
    json_object_foreach (config, name, json) {
        struct value value;
        buf_puts(&key, separator);
        separator = ",";
        if (json_is_boolean(json))
            buf_puts(&key, json_is_true(json) ? "True" : "False");
        else if (value_from_json(json, &value))
            value_format(&key, value);
    }
    return buf_take(&key);
}

static void add_entry(json_t *entries, const struct pick *pick, const struct listed_trial *listed) {
    const struct trial *trial = &listed->trial;
    json_t *entry = full_config(pick->spec->problem, &trial->config);
    AUTO_FREE char *key = key_of(entry);
    json_object_set_new(entries, key, entry);
    if (trial->status == TRIAL_OK) {
        json_set_real(entry, "time", trial->time_ms);
        json_object_set_new(entry, "times", json_pack("[f]", trial->time_ms));
        json_object_update_missing_new(entry, listed_trial_metrics(listed, pick));
    } else {
        /* Versions before 1.4 look for the failure in `time`. */
        const char *failure = trial->status == TRIAL_COMPILE_ERROR ? "CompilationFailedConfig"
                                                                   : "RuntimeFailedConfig";
        json_set_text(entry, "time", failure);
        json_set_text(entry, "__error__", failure);
    }
    json_set_real(entry, "compile_time", trial->compile_ms);
    json_set_real(entry, "benchmark_time",
                  trial->status == TRIAL_OK ? trial->time_ms * trial->samples : 0);
    static const char *const untimed[] = {"verification_time", "strategy_time", "framework_time"};
    for (size_t i = 0; i < ARRAY_LEN(untimed); i++)
        json_set_int(entry, untimed[i], 0);
    json_object_set_new(entry, "timestamp", listed_trial_timestamp(listed));
}

static bool array_holds(const json_t *array, const json_t *value) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

/* Variants may each have a parameter of one name; their values are pooled. */
static void add_params(json_t *document, const struct problem *problem) {
    json_t *names = json_array(), *params = json_object();
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        bool pooled = json_object_get(params, param->name);
        if (!pooled) {
            json_array_append_new(names, json_text(param->name));
            json_object_set_new(params, param->name, json_array());
        }
        json_t *values = json_object_get(params, param->name);
        for (size_t k = 0; k < param->total; k++) {
            AUTO_JSON json_t *value = value_to_json(param->values[k]);
            if (!pooled || !array_holds(values, value))
                json_array_append(values, value);
        }
    }
    json_object_set_new(document, "tune_params_keys", names);
    json_object_set_new(document, "tune_params", params);
}

/* The shape's integers, in the spec's order. */
static json_t *problem_size_of(const json_t *shape) {
    json_t *sizes = json_array(), *value = NULL;
    const char *name = NULL;
    json_object_foreach ((json_t *)shape, name, value)
        if (json_is_integer(value))
            json_array_append(sizes, value);
    if (!json_array_size(sizes))
        json_array_append_new(sizes, json_integer(1));
    return sizes;
}

static bool write_cache(const struct export_input *input, struct export *into, struct error *err) {
    const struct pick *pick = input->selection->picks;
    AUTO_TRIALS struct trial_list trials = {0};
    if (!selection_need_one(input->selection, "kernel-tuner", &into->notices, err) ||
        !trial_list_load(input->cache, input->request->tag, pick, &trials, err))
        return false;
    AUTO_JSON json_t *document = json_object();
    json_set_text(document, "device_name", pick->ranked->device.name);
    json_set_text(document, "kernel_name", pick->spec->problem->name);
    json_object_set_new(document, "problem_size", problem_size_of(pick->ranked->shape));
    add_params(document, pick->spec->problem);
    json_set_text(document, "objective", "time");
    json_t *entries = json_object();
    json_object_set_new(document, "cache", entries);
    for (size_t i = 0; i < trials.count; i++)
        add_entry(entries, pick, &trials.items[i]);

    /* Kernel Tuner takes a file that ends in any other way for one that was interrupted. */
    struct buf *text = export_add_file(into, NULL);
    export_append_json(text, document);
    buf_truncate(text, text->length - 1);
    return true;
}

const struct export_format export_format_kernel_tuner = {"kernel-tuner", .of_trials = true,
                                                         .write = write_cache};
