#include "spec/t1/t1_reader.h"

#include "model/expr/value.h"
#include "spec/layer.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void t1_notice(const struct t1_reader *reader, const json_t *node, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_FREE char *place = origins_place(reader->origins, reader->root, node);
    strings_adopt(reader->notices, xprintf("%s: %s", place, message));
}

bool t1_check_fields(const struct t1_reader *reader, const json_t *object, const char *name,
                     const char *known) {
    if (!json_is_object(object))
        return t1_fail(reader, object, "see docs/t1.md for a T1 problem's layout", "%s is %s", name,
                       object ? "not an object" : "missing");
    AUTO_STRINGS struct strings fields = strings_of_parts(known, " ");
    const char *field;
    json_t *value;
    json_object_foreach ((json_t *)object, field, value) {
        if (strings_contain(&fields, field))
            continue;
        AUTO_FREE char *listed = strings_join(&fields, ", ");
        AUTO_FREE char *hint =
            xprintf("remove it; the fields that tunectl knows there are %s", listed);
        return t1_fail(reader, value, hint, "the field '%s' of %s is not supported", field, name);
    }
    return true;
}

const char *t1_text(const json_t *object, const char *field) {
    const char *text = json_get_text(object, field, "");
    return *text ? text : NULL;
}

bool t1_need(const struct t1_reader *reader, const json_t *object, const char *field,
             const char **out) {
    *out = t1_text(object, field);
    return *out ||
           t1_fail(reader, object, "give it a string or a number", "'%s' is missing", field);
}

bool t1_list(const struct t1_reader *reader, const json_t *object, const char *field,
             const json_t **out) {
    *out = json_object_get(object, field);
    return !*out || json_is_null(*out) || json_is_array(*out) ||
           t1_fail(reader, *out, "put it between [ and ]", "'%s' is not a list", field);
}

void t1_set(const struct t1_reader *reader, const char *section, const char *name, json_t *value,
            const json_t *from) {
    json_t *into = reader->t1->keys;
    if (section && !json_object_get(into, section))
        json_object_set_new(into, section, origins_inherit(reader->origins, json_object(), from));
    json_object_set_new(section ? json_object_get(into, section) : into, name,
                        origins_inherit(reader->origins, value, from));
}

bool t1_is_kernel_tuners(const struct t1_reader *reader) {
    const json_t *size = json_object_get(reader->kernel, "ProblemSize");
    return size && !json_is_null(size);
}

/* Appends what the text at `at` stands for and gives its length, or gives 0. */
static int write_problem_size(struct t1_reader *reader, const char *at, struct buf *into) {
    const json_t *size = json_object_get(reader->kernel, "ProblemSize");
    char digit = '0';
    int length = 0;
    sscanf(at, "ProblemSize%n [ %c ]%n", &length, &digit, &length);
    const char *text =
        json_string_value(json_is_array(size) ? json_array_get(size, digit - '0') : size);
    if (!length || !text || isalnum((unsigned char)at[length]))
        return 0;
    buf_printf(into, text[strspn(text, "0123456789")] ? "(%s)" : "%s", text);
    reader->expanded_bytes += strlen(text);
    return length;
}

/* In Kernel Tuner's sizes, a parameter's name is the list of its values. */
static int write_extreme(struct t1_reader *reader, const char *at, struct buf *into) {
    char function[4], name[128];
    int length = 0;
    sscanf(at, "%3[a-z] ( %127[A-Za-z0-9_] )%n", function, name, &length);
    if (!length || (!text_equal(function, "max") && !text_equal(function, "min")))
        return 0;
    const json_t *param = json_object_get(json_object_get(reader->t1->keys, "params"), name);
    const json_t *values = json_object_get(param, "values");
    const char *extreme = NULL;
    double sign = text_equal(function, "max") ? 1 : -1;
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *text = json_string_value(json_array_get(values, i));
        reader->expanded_bytes += json_string_length(json_array_get(values, i)) + 1;
        if (text && (!extreme || sign * value_as_real(value_of_text(text)) >
                                     sign * value_as_real(value_of_text(extreme))))
            extreme = text;
    }
    if (!extreme)
        return 0;
    buf_printf(into, "(%s)", extreme);
    if (json_array_size(values) > 1)
        strings_add_once(&reader->sizing, name);
    return length;
}

char *t1_expression(struct t1_reader *reader, const char *text) {
    struct buf out = {0};
    for (const char *at = text; *at;) {
        /* Past the limit nothing more is expanded, and t1_read() then fails. */
        bool starts_word =
            (at == text || !text_is_word_char(at[-1])) && reader->expanded_bytes <= MAX_SPEC_BYTES;
        int length = starts_word && *at == 'P' ? write_problem_size(reader, at, &out) : 0;
        if (starts_word && *at == 'm')
            length = write_extreme(reader, at, &out);
        if (!length)
            buf_putc(&out, *at);
        at += MAX(length, 1);
    }
    return buf_take(&out);
}
