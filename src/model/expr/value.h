/* What an expression gives, and what a parameter or a shape variable holds. */
#pragma once

#include "base/json.h"

enum value_kind { VALUE_INT, VALUE_REAL, VALUE_BOOL, VALUE_TOKEN };

struct value {
    enum value_kind kind;
    union {
        int64_t integer; /* and a bool's 0 or 1 */
        double real;
        const char *token; /* borrowed from the problem or the expression */
    };
};

static inline struct value value_of_int(int64_t integer) {
    return (struct value){VALUE_INT, .integer = integer};
}

static inline struct value value_of_real(double real) {
    return (struct value){VALUE_REAL, .real = real};
}

static inline struct value value_of_bool(bool truth) {
    return (struct value){VALUE_BOOL, .integer = truth};
}

static inline struct value value_of_token(const char *token) {
    return (struct value){VALUE_TOKEN, .token = token};
}

/* A number in a type that holds every integer and every double, for comparing the two. */
static inline long double value_exact(struct value number) {
    return number.kind == VALUE_REAL ? number.real : (long double)number.integer;
}

/* A number or true/false where the text is one; else a token that borrows `text`. */
struct value value_of_text(const char *text);
bool value_equal(struct value a, struct value b);
/* The value that a record gives back, which keeps only JSON_REAL_DIGITS of a real. */
struct value value_as_recorded(struct value value);
bool value_alike(struct value a, struct value b); /* equal, once recorded */
bool value_is_true(struct value value);
double value_as_real(struct value value); /* NAN for a token */
/* Fails for a token, and for a real that has a fraction or does not fit. */
MUST_USE bool value_as_whole(struct value value, int64_t *out);
void value_format(struct buf *into, struct value value);
json_t *value_to_json(struct value value);
/* Fails unless `json` is a scalar. A token borrows from it. */
MUST_USE bool value_from_json(const json_t *json, struct value *out);
