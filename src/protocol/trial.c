#include "protocol/trial.h"

#include "base/json_fields.h"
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
    NULL,
};

const char *trial_status_name(enum trial_status status) {
    return status_names[status];
}

enum trial_status trial_status_named(const char *name) {
    return name_index(status_names, name, TRIAL_HOST_FAULT);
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

#define T struct trial_record
static const struct json_field record_fields[] = {
    JSON_FIELD(T, config),     JSON_FIELD(T, time_ms),
    JSON_FIELD(T, compile_ms), JSON_FIELD(T, timeout_s),
    JSON_FIELD(T, at),         JSON_FIELD(T, samples),
    JSON_FIELD(T, pruned),     JSON_FIELD(T, disturbed),
    JSON_FIELD(T, confirmed),  JSON_FIELD(T, cut_short),
    JSON_FIELD(T, message),    JSON_FIELD(T, verdict),
    JSON_FIELD(T, read),       {0}};
static const struct json_field judgement_fields[] = {
    JSON_OPTIONAL(T, judged),    JSON_OPTIONAL(T, unsteady),   JSON_OPTIONAL(T, disputed),
    JSON_FIELD(T, remedy),       JSON_OPTIONAL(T, refused_ms), JSON_FIELD(T, against),
    JSON_FIELD(T, overruled_by), JSON_FIELD(T, searched),      {0}};
#undef T

struct trial_record trial_record_from_json(const json_t *json) {
    const char *status = json_get_text(json, "status", "");
    struct trial_record record = {.status = trial_status_named(status),
                                  .figures = figures_from_json(json),
                                  .message = "",
                                  .verdict = ""};
    json_fields_read(record_fields, json, &record);
    json_fields_read(judgement_fields, json, &record);
    record.unknown_status = !text_equal(status, trial_status_name(record.status));
    if (record.status != TRIAL_OK)
        record.time_ms = INFINITY;
    return record;
}

json_t *trial_judgement_to_json(const struct trial_record *record, json_t *json) {
    return json_fields_write(judgement_fields, record, json);
}

bool trial_from_json(const struct problem *problem, const json_t *record, struct trial *out) {
    struct trial_record read = trial_record_from_json(record);
    struct trial trial = {.status = read.status,
                          .time_ms = read.time_ms,
                          .compile_ms = read.compile_ms,
                          .timeout_s = read.timeout_s,
                          .samples = (int)read.samples,
                          .pruned = read.pruned,
                          .disturbed = read.disturbed,
                          .figures = read.figures};
    if (trial.time_ms <= 0 || !config_from_json(problem, read.config, &trial.config))
        return false;
    *out = trial;
    return true;
}

bool trial_record_awaits_judging(const struct trial_record *record) {
    return record->status == TRIAL_WRONG_RESULT && record->judged < JUDGE_VERSION;
}

bool trial_record_is_reusable(const struct trial_record *record, const char *verdict,
                              double timeout_s) {
    if (record->status == TRIAL_HOST_FAULT || record->disturbed ||
        trial_record_awaits_judging(record) ||
        (record->status == TRIAL_TIMEOUT && timeout_s > record->timeout_s))
        return false;
    return record->status == TRIAL_COMPILE_ERROR || text_equal(record->verdict, verdict);
}

bool trial_record_serves(const struct trial_record *record, const struct problem *problem) {
    const struct figures *figures = &record->figures;
    /* A config that fails beside copies of itself may be sound alone. */
    if (record->status != TRIAL_OK)
        return !figures->streams || figures->streams == problem->streams;
    if (problem->aim == AIM_P99)
        return figures->p99_ms > 0 || record->pruned;
    if (problem->aim == AIM_ENERGY)
        return figures->energy_j > 0;
    return problem->aim != AIM_THROUGHPUT ||
           (figures->throughput > 0 && figures->streams == problem->streams);
}
