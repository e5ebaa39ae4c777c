#include "protocol/result.h"

#include "base/json_fields.h"

#include <math.h>

const char *const answer_status_names[] = {"", "same", "changed", "incomparable", NULL};

#define T struct raced_config
static const struct json_field raced_fields[] = {
    JSON_FIELD(T, config),        JSON_FIELD(T, time_ms),
    JSON_FIELD(T, error_ms),      JSON_FIELD(T, samples),
    JSON_OPTIONAL(T, fastest_ms), JSON_ENUM(T, answer_status, answer_status_names),
    JSON_FIELD(T, message),       {0}};
#undef T

#define T struct effort
static const struct json_field effort_fields[] = {JSON_FIELD(T, strategy),
                                                  JSON_ENUM(T, end, search_end_names),
                                                  JSON_FIELD(T, trials),
                                                  JSON_FIELD(T, seconds),
                                                  JSON_FIELD(T, budget_s),
                                                  JSON_FIELD(T, timeout_s),
                                                  JSON_FIELD(T, timeouts),
                                                  JSON_FIELD(T, faults),
                                                  {0}};
#undef T

#define T struct result
static const struct json_field result_fields[] = {JSON_FIELD(T, space),
                                                  JSON_FIELD(T, verdict),
                                                  JSON_FIELD(T, objective),
                                                  JSON_OPTIONAL(T, streams),
                                                  JSON_FIELD(T, verified),
                                                  JSON_FIELD(T, conditions),
                                                  JSON_FIELD(T, supersedes),
                                                  JSON_FIELD(T, read),
                                                  JSON_OPTIONAL(T, confirmed),
                                                  JSON_FIELD(T, build),
                                                  JSON_FIELD(T, disturbed),
                                                  JSON_FIELD(T, answer),
                                                  JSON_FIELD(T, unchecked),
                                                  JSON_OPTIONAL(T, own_shape_only),
                                                  {0}};
#undef T

struct raced_config raced_config_from_json(const json_t *json) {
    struct raced_config raced = {
        .time_ms = NAN, .error_ms = NAN, .figures = figures_from_json(json)};
    json_fields_read(raced_fields, json, &raced);
    return raced;
}

json_t *raced_config_to_json(const struct raced_config *raced) {
    json_t *json = json_fields_write(raced_fields, raced, json_object());
    figures_to_json(&raced->figures, json);
    return json;
}

struct effort effort_from_json(const json_t *json) {
    struct effort effort = {0};
    json_fields_read(effort_fields, json, &effort);
    return effort;
}

json_t *effort_to_json(const struct effort *effort) {
    return json_fields_write(effort_fields, effort, json_object());
}

static size_t read_list(const json_t *array, struct raced_config into[MAX_ENTRANTS]) {
    size_t count = MIN(json_array_size(array), (size_t)MAX_ENTRANTS);
    for (size_t i = 0; i < count; i++)
        into[i] = raced_config_from_json(json_array_get(array, i));
    return count;
}

static json_t *write_list(const struct raced_config *list, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, raced_config_to_json(&list[i]));
    return array;
}

struct result result_from_json(const json_t *record) {
    struct result result = {.space = "",
                            .verdict = "",
                            .objective = "time",
                            .effort = effort_from_json(json_object_get(record, "effort")),
                            .default_config =
                                raced_config_from_json(json_object_get(record, "default"))};
    json_fields_read(result_fields, record, &result);
    result.is_audited = json_is_array(json_object_get(record, "audit"));
    result.audit = audit_checks_from_json(json_object_get(record, "audit"));
    result.waived = audit_checks_from_json(json_object_get(record, "waived"));
    result.deviation = json_get_real(record, "deviation", NAN);
    result.finalist_count = read_list(json_object_get(record, "finalists"), result.finalists);
    result.entrant_count = read_list(json_object_get(record, "entrants"), result.entrants);
    return result;
}

json_t *result_to_json(const struct result *result, json_t *record) {
    json_fields_write(result_fields, result, record);
    if (result->is_audited)
        json_object_set_new(record, "audit", audit_checks_to_json(result->audit));
    if (result->waived)
        json_object_set_new(record, "waived", audit_checks_to_json(result->waived));
    if (isfinite(result->deviation))
        json_set_real(record, "deviation", result->deviation);
    json_object_set_new(record, "effort", effort_to_json(&result->effort));
    json_object_set_new(record, "finalists", write_list(result->finalists, result->finalist_count));
    json_object_set_new(record, "default",
                        result->default_config.config
                            ? raced_config_to_json(&result->default_config)
                            : json_null());
    if (result->entrant_count)
        json_object_set_new(record, "entrants",
                            write_list(result->entrants, result->entrant_count));
    else
        json_object_del(record, "entrants");
    return record;
}
