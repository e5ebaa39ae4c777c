#include "protocol/trial.h"

#include "base/text.h"

#include <math.h>

static const char *const status_names[] = {
    [TRIAL_OK] = "ok",
    [TRIAL_COMPILE_ERROR] = "compile_error",
    [TRIAL_LAUNCH_ERROR] = "launch_error",
    [TRIAL_WRONG_RESULT] = "wrong_result",
    [TRIAL_CRASH] = "crash",
    [TRIAL_TIMEOUT] = "timeout",
    [TRIAL_HOST_FAULT] = "host_fault",
};

const char *trial_status_name(enum trial_status status) {
    return status_names[status];
}

enum trial_status trial_status_named(const char *name) {
    for (size_t status = 0; status < ARRAY_LEN(status_names); status++)
        if (text_equal(name, status_names[status]))
            return status;
    return TRIAL_HOST_FAULT;
}

json_t *trial_to_json(const struct problem *problem, const struct trial *trial) {
    json_t *record =
        json_pack("{ss so ss}", "event", "trial", "config", config_to_json(problem, &trial->config),
                  "status", trial_status_name(trial->status));
    json_set_real(record, "time_ms", trial->status == TRIAL_OK ? trial->time_ms : NAN);
    json_set_int(record, "samples", trial->samples);
    json_set_bool(record, "pruned", trial->pruned);
    json_set_real(record, "compile_ms", round(trial->compile_ms * 10) / 10);
    if (trial->status == TRIAL_TIMEOUT)
        json_set_real(record, "timeout_s", trial->timeout_s);
    if (trial->disturbed)
        json_set_bool(record, "disturbed", true);
    figures_to_json(&trial->figures, record);
    return record;
}

bool trial_from_json(const struct problem *problem, const json_t *record, struct trial *out) {
    struct trial trial = {
        .status = trial_status_named(json_get_text(record, "status", "")),
        .time_ms = json_get_real(record, "time_ms", 0),
        .compile_ms = json_get_real(record, "compile_ms", 0),
        .timeout_s = json_get_real(record, "timeout_s", 0),
        .samples = (int)json_get_int(record, "samples", 0),
        .pruned = json_get_bool(record, "pruned"),
        .disturbed = json_get_bool(record, "disturbed"),
        .figures = figures_from_json(record),
    };
    if (trial.status != TRIAL_OK)
        trial.time_ms = INFINITY;
    if (trial.time_ms <= 0 ||
        !config_from_json(problem, json_object_get(record, "config"), &trial.config))
        return false;
    *out = trial;
    return true;
}

bool trial_is_reusable(const json_t *record, const char *verdict, double timeout_s) {
    enum trial_status status = trial_status_named(json_get_text(record, "status", ""));
    if (status == TRIAL_HOST_FAULT || json_get_bool(record, "disturbed"))
        return false;
    if (status == TRIAL_COMPILE_ERROR)
        return true;
    if (status == TRIAL_TIMEOUT && timeout_s > json_get_real(record, "timeout_s", 0))
        return false;
    return text_equal(json_get_text(record, "verdict", ""), verdict);
}
