#include "model/expr/value.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_spelled(const char *text, const char *lower, const char *title, const char *upper) {
    return text_equal(text, lower) || text_equal(text, title) || text_equal(text, upper);
}

static bool read_number(const char *text, struct value *out) {
    const char *digits = text + (*text == '-' || *text == '+');
    if (!isdigit((unsigned char)digits[*digits == '.']))
        return false;
    bool hex = digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x';
    if (!hex && strpbrk(digits, ".eE")) {
        out->kind = VALUE_REAL;
        return text_to_real(text, &out->real);
    }
    /* C reads 010 as eight and people read it as ten, so it is no number here. */
    if (!hex && digits[0] == '0' && digits[1])
        return false;
    char *end = NULL;
    errno = 0;
    *out = value_of_int(strtoll(text, &end, hex ? 16 : 10));
    return !*end && !errno;
}

struct value value_of_text(const char *text) {
    if (is_spelled(text, "true", "True", "TRUE"))
        return value_of_bool(true);
    if (is_spelled(text, "false", "False", "FALSE"))
        return value_of_bool(false);
    struct value number;
    return read_number(text, &number) ? number : value_of_token(text);
}

bool value_equal(struct value a, struct value b) {
    if (a.kind == VALUE_TOKEN || b.kind == VALUE_TOKEN)
        return a.kind == b.kind && text_equal(a.token, b.token);
    if (a.kind != VALUE_REAL && b.kind != VALUE_REAL)
        return a.integer == b.integer;
    return value_exact(a) == value_exact(b);
}

struct value value_as_recorded(struct value value) {
    if (value.kind != VALUE_REAL)
        return value;
    char digits[32];
    snprintf(digits, sizeof digits, "%.*g", JSON_REAL_DIGITS, value.real);
    return value_of_real(strtod(digits, NULL));
}

bool value_alike(struct value a, struct value b) {
    const double near = 1e-12; /* spares most pairs the rounding */
    return value_equal(a, b) || (a.kind == VALUE_REAL && b.kind == VALUE_REAL &&
                                 fabs(a.real - b.real) <= near * fabs(a.real) &&
                                 value_equal(value_as_recorded(a), value_as_recorded(b)));
}

bool value_is_true(struct value value) {
    if (value.kind == VALUE_TOKEN)
        return *value.token;
    return value.kind == VALUE_REAL ? value.real != 0 : value.integer != 0;
}

double value_as_real(struct value value) {
    if (value.kind == VALUE_TOKEN)
        return NAN;
    return value.kind == VALUE_REAL ? value.real : (double)value.integer;
}

bool value_as_whole(struct value value, int64_t *out) {
    if (value.kind == VALUE_INT || value.kind == VALUE_BOOL) {
        *out = value.integer;
        return true;
    }
    double real = value_as_real(value);
    if (real != floor(real) || real < -0x1p63 || real >= 0x1p63)
        return false;
    *out = (int64_t)real;
    return true;
}

/* The fewest digits that read back as the same double, and never in an integer's form. */
static void format_real(struct buf *into, double real) {
    if (real == floor(real) && fabs(real) < 1e16) {
        buf_printf(into, "%.1f", real);
        return;
    }
    char text[32];
    for (int digits = 1; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (strtod(text, NULL) == real)
            break;
    }
    buf_puts(into, text);
    if (!strpbrk(text, ".en"))
        buf_puts(into, ".0");
}

void value_format(struct buf *into, struct value value) {
    if (value.kind == VALUE_INT)
        buf_printf(into, "%lld", (long long)value.integer);
    else if (value.kind == VALUE_REAL)
        format_real(into, value.real);
    else if (value.kind == VALUE_BOOL)
        buf_puts(into, value.integer ? "true" : "false");
    else
        buf_puts(into, value.token);
}

json_t *value_to_json(struct value value) {
    if (value.kind == VALUE_INT)
        return json_integer(value.integer);
    if (value.kind == VALUE_REAL)
        return isfinite(value.real) ? json_real(value.real) : json_null();
    return value.kind == VALUE_BOOL ? json_boolean(value.integer) : json_text(value.token);
}

bool value_from_json(const json_t *json, struct value *out) {
    if (json_is_integer(json))
        *out = value_of_int(json_integer_value(json));
    else if (json_is_real(json))
        *out = value_of_real(json_real_value(json));
    else if (json_is_boolean(json))
        *out = value_of_bool(json_is_true(json));
    else if (json_is_string(json))
        *out = value_of_token(json_string_value(json));
    else
        return false;
    return true;
}
