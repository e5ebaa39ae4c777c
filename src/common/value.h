/* What an expression gives, and what a parameter or a shape variable holds. */
#pragma once

#include "common/json.h"

enum value_kind { VALUE_INT, VALUE_REAL, VALUE_BOOL, VALUE_TOKEN };

struct value {
    enum value_kind kind;
    union {
        int64_t integer; /* and a bool's 0 or 1 */
        double real;
        const char *token; /* borrowed from the problem or the expression */
    };
};

/* A number or true/false where the text is one; else a token that borrows `text`. */
struct value value_of_text(const char *text);
bool value_equal(struct value a, struct value b);
bool value_is_true(struct value value);
double value_as_real(struct value value); /* NAN for a token */
void value_format(struct buf *into, struct value value);
json_t *value_to_json(struct value value);
/* Fails unless `json` is a scalar. A token borrows from it. */
MUST_USE bool value_from_json(const json_t *json, struct value *out);
