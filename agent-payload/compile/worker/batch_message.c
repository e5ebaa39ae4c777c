#include "compile/worker/batch_message.h"

#include "base/json_fields.h"
#include "compile/toolchain/toolchain.h"

#define T struct batch_request
static const struct json_field request_fields[] = {
    JSON_FIELD(T, arch),     JSON_FIELD(T, tree),       JSON_ENUM(T, mode, build_mode_names),
    JSON_FIELD(T, if_heavy), JSON_FIELD(T, time_fixed), {0}};
#undef T

#define T struct batch_reply
static const struct json_field reply_fields[] = {JSON_FIELD(T, unit),
                                                 JSON_FIELD(T, result),
                                                 JSON_OPTIONAL(T, end),
                                                 JSON_OPTIONAL(T, unfit),
                                                 JSON_OPTIONAL(T, too_large),
                                                 JSON_OPTIONAL(T, fixed_ms),
                                                 {0}};
#undef T

json_t *batch_request_write(const struct batch_request *request) {
    const struct compiler *compiler = request->compiler;
    json_t *units = json_array();
    for (size_t i = 0; i < request->unit_count; i++)
        json_array_append_new(units, unit_request_write(request->units[i]));
    json_t *json = json_pack(
        "{so so so so so}", "units", units, "keys", strings_to_json(&request->keys), "files",
        strings_to_json(&request->files), "include_dirs", strings_to_json(&compiler->include_dirs),
        "walked", strings_to_json(&compiler->walked));
    json_set_text(json, "toolchain", compiler->toolchain->name);
    json_set_text(json, "version", compiler->version);
    json_set_text(json, "path", compiler->path);
    json_set_text(json, "builtins", compiler->builtins);
    return json_fields_write(request_fields, request, json);
}

struct batch_request batch_request_read(const json_t *json) {
    struct batch_request request = {
        compiler_new(toolchain_named(json_get_text(json, "toolchain", "")),
                     json_get_text(json, "version", ""), "", json_get_text(json, "path", ""))};
    request.compiler->builtins = xstrdup_or_null(json_get_text(json, "builtins", NULL));
    strings_add_json(&request.compiler->include_dirs, json_object_get(json, "include_dirs"));
    strings_add_json(&request.compiler->walked, json_object_get(json, "walked"));
    strings_add_json(&request.files, json_object_get(json, "files"));
    strings_add_json(&request.keys, json_object_get(json, "keys"));
    json_fields_read(request_fields, json, &request);
    size_t i;
    json_t *unit;
    json_array_foreach (json_object_get(json, "units"), i, unit)
        *APPEND(request.units, request.unit_count) = unit_request_read(unit);
    return request;
}

void batch_request_release(struct batch_request *request) {
    for (size_t i = 0; i < request->unit_count; i++)
        unit_request_free(request->units[i]);
    free(request->units);
    compiler_free(request->compiler);
    strings_release(&request->files);
    strings_release(&request->keys);
}

json_t *batch_reply_write(const struct batch_reply *reply) {
    return json_fields_write(reply_fields, reply, json_object());
}

struct batch_reply batch_reply_read(const json_t *json) {
    struct batch_reply reply = {0};
    json_fields_read(reply_fields, json, &reply);
    return reply;
}
