#include "platform/binary.h"

#include "base/json_fields.h"

#define T struct binary_step
static const struct json_field step_fields[] = {JSON_FIELD(T, path),
                                                JSON_FIELD(T, symbol),
                                                JSON_FIELD(T, registers),
                                                JSON_FIELD(T, static_shared),
                                                JSON_FIELD(T, max_threads),
                                                JSON_FIELD(T, constants),
                                                {0}};
#undef T

#define T struct binary
static const struct json_field binary_fields[] = {
    JSON_FIELD(T, code), JSON_FIELD(T, batched), JSON_FIELD(T, headers_first), {0}};
#undef T

struct binary *binary_new(json_t *json) {
    if (!json)
        return NULL;
    struct binary *binary = xmalloc(sizeof *binary);
    *binary = (struct binary){.code = "", .json = json, .holders = 1};
    json_fields_read(binary_fields, json, binary);
    size_t i, k;
    json_t *of_step, *size;
    json_array_foreach (json_object_get(json, "steps"), i, of_step) {
        struct binary_step *step = APPEND(binary->steps, binary->step_count);
        step->path = step->symbol = "";
        json_fields_read(step_fields, of_step, step);
        json_array_foreach (json_object_get(of_step, "params"), k, size)
            *APPEND(step->param_bytes, step->param_count) = (size_t)json_integer_value(size);
    }
    return binary;
}

struct binary *binary_share(struct binary *binary) {
    binary->holders++;
    return binary;
}

void binary_free(struct binary *binary) {
    if (!binary || --binary->holders)
        return;
    for (size_t i = 0; i < binary->step_count; i++)
        free(binary->steps[i].param_bytes);
    free(binary->steps);
    json_decref(binary->json);
    free(binary);
}
