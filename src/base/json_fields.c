#include "base/json_fields.h"

#include "base/text.h"

int name_index(const char *const *names, const char *name, int fallback) {
    for (int i = 0; names[i]; i++)
        if (text_equal(names[i], name))
            return i;
    return fallback;
}

void json_fields_read(const struct json_field *fields, const json_t *object, void *into) {
    for (const struct json_field *field = fields; field->key; field++) {
        void *at = (char *)into + field->offset;
        json_t *value = json_object_get(object, field->key);
        if (field->type == MEMBER_BOOL && json_is_boolean(value))
            *(bool *)at = json_is_true(value);
        else if (field->type == MEMBER_INT)
            *(int64_t *)at = json_get_int(object, field->key, *(int64_t *)at);
        else if (field->type == MEMBER_REAL && json_is_number(value))
            *(double *)at = json_number_value(value);
        else if (field->type == MEMBER_TEXT && json_is_string(value))
            *(const char **)at = json_string_value(value);
        else if (field->type == MEMBER_JSON && value)
            *(json_t **)at = value;
        else if (field->type == MEMBER_ENUM)
            *(int *)at = name_index(field->names, json_string_value(value), *(int *)at);
    }
}

json_t *json_fields_write(const struct json_field *fields, const void *from, json_t *object) {
    for (const struct json_field *field = fields; field->key; field++) {
        const void *at = (const char *)from + field->offset;
        if (field->type == MEMBER_BOOL && (*(const bool *)at || !field->optional))
            json_set_bool(object, field->key, *(const bool *)at);
        else if (field->type == MEMBER_INT && (*(const int64_t *)at || !field->optional))
            json_set_int(object, field->key, *(const int64_t *)at);
        else if (field->type == MEMBER_REAL && (*(const double *)at != 0 || !field->optional))
            json_set_real(object, field->key, *(const double *)at);
        else if (field->type == MEMBER_TEXT)
            json_set_text(object, field->key, *(const char *const *)at);
        else if (field->type == MEMBER_JSON)
            json_set_shared(object, field->key, *(const json_t *const *)at);
        else if (field->type == MEMBER_ENUM && *field->names[*(const int *)at])
            json_set_text(object, field->key, field->names[*(const int *)at]);
    }
    return object;
}
