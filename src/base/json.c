#include "base/json.h"

#include "base/fs.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(JSON_REAL_DIGITS))

const char *json_get_text(const json_t *object, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback) {
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

double json_get_real(const json_t *object, const char *key, double fallback) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

bool json_get_bool(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

json_t *json_text(const char *text) {
    json_t *valid = json_string(text);
    if (valid)
        return valid;
    AUTO_BUF struct buf mended = {0};
    for (const char *end = text + strlen(text); text < end;) {
        size_t length = text_utf8_length(text, end - text);
        if (length)
            buf_append(&mended, text, length);
        else
            buf_puts(&mended, "\xef\xbf\xbd");
        text += MAX(length, 1);
    }
    return json_string(buf_text(&mended));
}

json_t *json_take_text(struct buf *text) {
    AUTO_FREE char *taken = buf_take(text);
    return json_text(taken);
}

json_t *json_share(const json_t *value) {
    return json_incref((json_t *)value);
}

void json_set_text(json_t *object, const char *key, const char *text) {
    if (text)
        json_object_set_new(object, key, json_text(text));
}

void json_set_int(json_t *object, const char *key, int64_t number) {
    json_object_set_new(object, key, json_integer(number));
}

void json_set_real(json_t *object, const char *key, double number) {
    json_object_set_new(object, key, isfinite(number) ? json_real(number) : json_null());
}

void json_set_bool(json_t *object, const char *key, bool truth) {
    json_object_set_new(object, key, json_boolean(truth));
}

void json_set_shared(json_t *object, const char *key, const json_t *value) {
    if (value)
        json_object_set_new(object, key, json_share(value));
}

void strings_add_json(struct strings *list, const json_t *array) {
    size_t i;
    json_t *item;
    json_array_foreach (array, i, item)
        if (json_is_string(item))
            strings_add(list, json_string_value(item));
}

json_t *strings_to_json(const struct strings *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->items[i]));
    return array;
}

void json_set_error(json_t *object, const struct error *err) {
    json_set_text(object, "kind", error_kind_name(err->kind));
    json_set_text(object, "message", err->message);
    json_set_text(object, "hint", err->hint);
}

bool json_get_error(const json_t *object, struct error *err) {
    const char *message = json_get_text(object, "message", "");
    error_set(err, error_kind_named(json_get_text(object, "kind", "")), "%s",
              *message ? message : "no cause was given");
    return error_hint(err, "%s", json_get_text(object, "hint", ""));
}

static int append_chunk(const char *bytes, size_t length, void *into) {
    buf_append(into, bytes, length);
    return 0;
}

void json_append_line(struct buf *into, const json_t *value) {
    json_dump_callback(value, append_chunk, into, DUMP_FLAGS);
    buf_putc(into, '\n');
}

char *json_canonical(const json_t *value) {
    struct buf text = {0};
    json_dump_callback(value, append_chunk, &text, DUMP_FLAGS | JSON_SORT_KEYS);
    return buf_take(&text);
}

struct digest json_digest(const json_t *value) {
    AUTO_FREE char *text = json_canonical(value);
    return sha256_of(text, strlen(text));
}

bool json_read_file(const char *path, size_t limit_bytes, json_t **out, struct error *err) {
    AUTO_BUF struct buf text = {0};
    if (!fs_read_text(path, limit_bytes, &text, err))
        return false;
    json_error_t cause;
    json_t *value = json_loadb(buf_text(&text), text.length, 0, &cause);
    if (!value)
        return error_set(err, ERROR_SYSTEM, "%s:%d: not valid JSON: %s", path, cause.line,
                         cause.text);
    *out = value;
    return true;
}
