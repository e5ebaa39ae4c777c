/* The trials of one search in the T4 results format of the Auto-Tuning Association. */
#include "export/format.h"

#include "export/trials.h"

static const char *invalidity_of(enum trial_status status) {
    switch (status) {
    case TRIAL_OK:
        return "correct";
    case TRIAL_COMPILE_ERROR:
        return "compile";
    case TRIAL_WRONG_RESULT:
        return "correctness";
    case TRIAL_TIMEOUT:
        return "timeout";
    default:
        return "runtime";
    }
}

static json_t *measurements_of(const struct pick *pick, const struct listed_trial *listed) {
    if (listed->trial.status != TRIAL_OK)
        return json_array();
    json_t *all =
        json_pack("[{ss sf ss}]", "name", "time", "value", listed->trial.time_ms, "unit", "ms");
    AUTO_JSON json_t *metrics = listed_trial_metrics(listed, pick);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (metrics, name, value)
        if (json_is_number(value))
            json_array_append_new(
                all, json_pack("{ss sO ss}", "name", name, "value", value, "unit", ""));
    return all;
}

static json_t *result_of(const struct pick *pick, const struct listed_trial *listed) {
    const struct trial *trial = &listed->trial;
    bool ok = trial->status == TRIAL_OK;
    /* The schema has the first spelling, and Kernel Tuner the second. */
    json_t *times = json_pack("{sf sf so}", "compilation_time", trial->compile_ms, "compilation",
                              trial->compile_ms, "runtimes",
                              ok ? json_pack("[f]", trial->time_ms) : json_array());
    return json_pack("{so so so ss si s[s] so}", "timestamp", listed_trial_timestamp(listed),
                     "configuration", config_to_json(pick->spec->problem, &trial->config), "times",
                     times, "invalidity", invalidity_of(trial->status), "correctness", ok,
                     "objectives", "time", "measurements", measurements_of(pick, listed));
}

static bool write_t4(const struct export_input *input, struct export *into, struct error *err) {
    const struct pick *pick = input->selection->picks;
    AUTO_TRIALS struct trial_list trials = {0};
    if (!selection_need_one(input->selection, "t4", &into->notices, err) ||
        !trial_list_load(input->cache, input->request->tag, pick, &trials, err))
        return false;
    json_t *metadata = json_pack("{ss}", "timeunit", "milliseconds"), *results = json_array();
    AUTO_JSON json_t *document = json_pack("{ss so so}", "schema_version", "1.0.0", "metadata",
                                           metadata, "results", results);
    AUTO_FREE char *toolchain = toolchain_label(pick->ranked->toolchain);
    json_set_text(metadata, "kernel", pick->ranked->kernel);
    json_set_text(metadata, "device", pick->ranked->device.name);
    json_set_text(metadata, "toolchain", toolchain);
    json_set_shared(metadata, "shape", pick->ranked->shape);
    for (size_t i = 0; i < trials.count; i++)
        json_array_append_new(results, result_of(pick, &trials.items[i]));
    export_append_json(export_add_file(into, NULL), document);
    return true;
}

const struct export_format export_format_t4 = {"t4", .of_trials = true, .write = write_t4};
