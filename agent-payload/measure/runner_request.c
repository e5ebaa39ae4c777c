#include "measure/runner_request.h"

#include "base/json_fields.h"

#include <math.h>
#include <stdio.h>

static const char *const op_names[] = {"", "prepare", "trial", "race", "audit", NULL};

#define T struct request
static const struct json_field request_fields[] = {JSON_ENUM(T, op, op_names),
                                                   JSON_FIELD(T, task),
                                                   JSON_FIELD(T, tuning),
                                                   JSON_FIELD(T, shape),
                                                   JSON_FIELD(T, device),
                                                   JSON_FIELD(T, limit_ms),
                                                   JSON_FIELD(T, reference_limit_ms),
                                                   JSON_FIELD(T, max_load),
                                                   JSON_OPTIONAL(T, wary),
                                                   JSON_FIELD(T, best_ms),
                                                   JSON_OPTIONAL(T, budget_ms),
                                                   JSON_FIELD(T, baseline),
                                                   JSON_OPTIONAL(T, checks),
                                                   JSON_OPTIONAL(T, unusable_inputs),
                                                   JSON_OPTIONAL(T, longest_ms),
                                                   {0}};
#undef T

#define T struct entrant
static const struct json_field entrant_fields[] = {JSON_FIELD(T, config),
                                                   JSON_FIELD(T, reference),
                                                   JSON_OPTIONAL(T, may_win),
                                                   JSON_OPTIONAL(T, stays),
                                                   JSON_OPTIONAL(T, has_passed),
                                                   JSON_OPTIONAL(T, unusable_inputs),
                                                   {0}};
#undef T

#define T struct reply
static const struct json_field reply_fields[] = {
    JSON_OPTIONAL(T, disturbed), JSON_OPTIONAL(T, declined),
    JSON_OPTIONAL(T, last),      JSON_OPTIONAL(T, rested_ms),
    JSON_OPTIONAL(T, pruned),    JSON_OPTIONAL(T, winner),
    JSON_FIELD(T, fingerprint),  JSON_FIELD(T, verified),
    JSON_FIELD(T, annotations),  {0}};
#undef T

static const char *const blame_names[] = {"", "default", "unknown", NULL};

#define T struct findings
static const struct json_field findings_fields[] = {
    JSON_ENUM(T, blame, blame_names), JSON_OPTIONAL(T, unsteady), JSON_OPTIONAL(T, passed),
    JSON_FIELD(T, deviation),         JSON_FIELD(T, unchecked),   {0}};
#undef T

static json_t *findings_to_json(const struct findings *findings) {
    json_t *json = json_fields_write(findings_fields, findings, json_object());
    json_set_text(json, "remedy", findings->remedy);
    json_set_text(json, "warning", findings->warning);
    json_set_text(json, "notice", findings->notice);
    return json;
}

static void findings_from_json(const json_t *json, struct findings *out) {
    json_fields_read(findings_fields, json, out);
    json_incref(out->unchecked);
    snprintf(out->remedy, sizeof out->remedy, "%s", json_get_text(json, "remedy", ""));
    snprintf(out->warning, sizeof out->warning, "%s", json_get_text(json, "warning", ""));
    snprintf(out->notice, sizeof out->notice, "%s", json_get_text(json, "notice", ""));
}

static void set_binary(json_t *object, const char *key, const struct binary *binary) {
    json_set_shared(object, key, binary ? binary->json : NULL);
}

static struct binary *get_binary(const json_t *object, const char *key) {
    return binary_new(json_share(json_object_get(object, key)));
}

json_t *request_to_json(const struct request *request) {
    json_t *entrants = json_array(), *document = json_pack("{so}", "entrants", entrants);
    for (const struct entrant *entrant = request->entrants;
         entrant < request->entrants + request->count; entrant++) {
        json_t *json = json_fields_write(entrant_fields, entrant, json_object());
        set_binary(json, "binary", entrant->binary);
        set_binary(json, "reference_binary", entrant->reference_binary);
        json_array_append_new(entrants, json);
    }
    set_binary(document, "utility", request->utility);
    return json_fields_write(request_fields, request, document);
}

struct request request_from_json(json_t *document) {
    struct request request = {
        .best_ms = INFINITY, .utility = get_binary(document, "utility"), .document = document};
    json_fields_read(request_fields, document, &request);
    request.limit =
        time_limit_of(request.baseline, json_get_real(request.baseline, "fail_slower", 0));
    request.fingerprint = json_object_get(request.baseline, "answer");
    json_t *json;
    json_array_foreach (json_object_get(document, "entrants"), request.count, json) {
        struct entrant *entrant = &request.entrants[request.count];
        json_fields_read(entrant_fields, json, entrant);
        json_incref(entrant->config);
        json_incref(entrant->reference);
        entrant->binary = get_binary(json, "binary");
        entrant->reference_binary = get_binary(json, "reference_binary");
    }
    return request;
}

void request_release(struct request *request) {
    for (struct entrant *entrant = request->entrants; entrant < request->entrants + request->count;
         entrant++) {
        json_decref(entrant->config);
        json_decref(entrant->reference);
        binary_free(entrant->binary);
        binary_free(entrant->reference_binary);
    }
    binary_free(request->utility);
    json_decref(request->document);
    *request = (struct request){0};
}

json_t *reply_to_json(const struct reply *reply, size_t entrant_count) {
    json_t *entrants = json_array();
    for (size_t i = 0; i < entrant_count; i++)
        json_array_append_new(entrants, raced_config_to_json(&reply->entrants[i]));
    json_t *document = json_pack("{ss so so}", "status", trial_status_name(reply->status), "spent",
                                 profile_to_json(&reply->spent), "entrants", entrants);
    json_object_set_new(document, "findings", findings_to_json(&reply->findings));
    if (reply->status != TRIAL_OK)
        json_set_error(document, &reply->error);
    return json_fields_write(reply_fields, reply, document);
}

struct reply reply_from_json(json_t *document) {
    struct reply reply = {trial_status_named(json_get_text(document, "status", "")),
                          .spent = profile_from_json(json_object_get(document, "spent")),
                          .document = document};
    if (reply.status != TRIAL_OK)
        json_get_error(document, &reply.error);
    json_fields_read(reply_fields, document, &reply);
    findings_from_json(json_object_get(document, "findings"), &reply.findings);
    json_incref(reply.fingerprint);
    json_incref(reply.annotations);
    size_t i;
    json_t *json;
    json_array_foreach (json_object_get(document, "entrants"), i, json)
        reply.entrants[i] = raced_config_from_json(json);
    return reply;
}

void reply_release(struct reply *reply) {
    json_decref(TAKE(reply->findings.unchecked));
    json_decref(TAKE(reply->fingerprint));
    json_decref(TAKE(reply->annotations));
    json_decref(TAKE(reply->document));
}
