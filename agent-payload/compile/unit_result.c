#include "compile/unit_result.h"

#include "base/json_fields.h"
#include "base/text.h"

#include <stdio.h>

#define T struct unit_entry
static const struct json_field entry_fields[] = {JSON_FIELD(T, symbol),
                                                 JSON_OPTIONAL(T, registers),
                                                 JSON_FIELD(T, static_shared),
                                                 JSON_OPTIONAL(T, max_threads),
                                                 {0}};
#undef T

#define T struct unit_result
static const struct json_field fields[] = {JSON_FIELD(T, message),
                                           JSON_FIELD(T, hint),
                                           JSON_OPTIONAL(T, unknown_arch),
                                           JSON_OPTIONAL(T, headers_first),
                                           JSON_FIELD(T, compile_ms),
                                           JSON_FIELD(T, read),
                                           JSON_ENUM(T, mode, build_mode_names),
                                           JSON_FIELD(T, object),
                                           JSON_OPTIONAL(T, copies),
                                           {0}};
#undef T

void unit_result_release(struct unit_result *result) {
    for (size_t i = 0; i < result->entry_count; i++) {
        free(result->entries[i].param_bytes);
        free(result->entries[i].constants);
    }
    free(result->entries);
    strings_release(&result->native_flags);
    strings_release(&result->needs);
}

json_t *unit_entry_write(const struct unit_entry *entry) {
    json_t *params = json_array(), *symbols = json_object(), *bytes = json_object();
    for (size_t i = 0; i < entry->param_count; i++)
        json_array_append_new(params, json_integer((json_int_t)entry->param_bytes[i]));
    for (size_t i = 0; i < entry->constant_count; i++) {
        json_set_text(symbols, entry->constants[i].name, entry->constants[i].symbol);
        json_set_int(bytes, entry->constants[i].name, entry->constants[i].bytes);
    }
    return json_fields_write(entry_fields, entry,
                             json_pack("{ss so so so}", "code", entry->code.hex, "params", params,
                                       "constants", symbols, "constant_bytes", bytes));
}

static void read_entry(const json_t *json, struct unit_entry *entry) {
    json_fields_read(entry_fields, json, entry);
    snprintf(entry->code.hex, sizeof entry->code.hex, "%s", json_get_text(json, "code", ""));
    size_t i;
    const char *name;
    json_t *value;
    json_array_foreach (json_object_get(json, "params"), i, value)
        *APPEND(entry->param_bytes, entry->param_count) = (size_t)json_integer_value(value);
    json_object_foreach (json_object_get(json, "constants"), name, value)
        *APPEND(entry->constants, entry->constant_count) =
            (struct unit_constant){name, json_string_value(value),
                                   json_get_int(json_object_get(json, "constant_bytes"), name, 0)};
}

json_t *unit_result_write(const struct unit_result *result) {
    json_t *entries = json_array();
    for (size_t i = 0; i < result->entry_count; i++)
        json_array_append_new(entries, unit_entry_write(&result->entries[i]));
    return json_fields_write(fields, result,
                             json_pack("{ss so so so}", "status", trial_status_name(result->status),
                                       "entries", entries, "native_flags",
                                       strings_to_json(&result->native_flags), "needs",
                                       strings_to_json(&result->needs)));
}

struct unit_result *unit_result_read(json_t *json) {
    if (!json)
        return NULL;
    struct unit_result *result = xmalloc(sizeof *result);
    *result = (struct unit_result){trial_status_named(json_get_text(json, "status", "")),
                                   .message = "",
                                   .object = "",
                                   .copies = 1,
                                   .json = json_incref(json),
                                   .holders = 1};
    json_fields_read(fields, json, result);
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(json, "entries"), i, entry)
        read_entry(entry, APPEND(result->entries, result->entry_count));
    strings_add_json(&result->native_flags, json_object_get(json, "native_flags"));
    strings_add_json(&result->needs, json_object_get(json, "needs"));
    return result;
}

struct unit_result *unit_result_share(struct unit_result *result) {
    if (result)
        result->holders++;
    return result;
}

void unit_result_free(struct unit_result *result) {
    if (!result || --result->holders)
        return;
    unit_result_release(result);
    json_decref(result->json);
    free(result);
}

struct unit_result *unit_result_failure(enum trial_status status, const char *message,
                                        const char *hint) {
    AUTO_JSON json_t *json = unit_result_write(&(struct unit_result){status, message, hint});
    return unit_result_read(json);
}

bool unit_results_have_same_code(const struct unit_result *a, const struct unit_result *b) {
    bool same = a->status == TRIAL_OK && b->status == TRIAL_OK && a->entry_count == b->entry_count;
    for (size_t i = 0; same && i < a->entry_count; i++)
        same = text_equal(a->entries[i].code.hex, b->entries[i].code.hex);
    return same;
}

char *unit_result_name(const char *key, enum build_mode mode) {
    return xprintf("%s.%s", key, build_mode_names[mode]);
}
