#include "protocol/greeting.h"

#include "base/json_fields.h"

#define T struct greeting
static const struct json_field fields[] = {JSON_FIELD(T, limits),       JSON_FIELD(T, timeout_s),
                                           JSON_FIELD(T, lost_after_s), JSON_FIELD(T, facts),
                                           JSON_FIELD(T, gpus),         JSON_FIELD(T, toolchains),
                                           JSON_FIELD(T, survey),       {0}};

struct greeting greeting_from_json(const json_t *json) {
    struct greeting greeting = {NULL, GREETING_TIMEOUT_S, GREETING_LOST_AFTER_S};
    json_fields_read(fields, json, &greeting);
    return greeting;
}

json_t *greeting_to_json(const struct greeting *greeting) {
    return json_fields_write(fields, greeting, json_object());
}
