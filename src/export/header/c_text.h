/* Names, values and expressions as C source, which is also C++. */
#pragma once

#include "model/expr/expr.h"

void c_string(struct buf *into, const char *text); /* a literal, in ASCII */
/* An identifier: other characters become '_', and a keyword gets one at its end. */
char *c_name(const char *text);
/* Appends a spec's text as code. ERROR_SPEC if it could reach beyond its place in a macro. */
MUST_USE bool c_code(struct buf *into, const char *text, struct error *err);

/* The C type of a parameter or a shape variable, which holds all its values. */
struct c_field {
    const char *name; /* as in the spec */
    bool integers, reals, tokens;
};

void c_field_admit(struct c_field *field, struct value value);
void c_field_declare(struct buf *into, const struct c_field *field);
/* An initialiser. NULL is a parameter that the config does not have. */
void c_field_value(struct buf *into, const struct c_field *field, const struct value *value);
/* `owner->field` as a value of text/values.h. */
void c_field_read(struct buf *into, const struct c_field *field, const char *owner);

/* Expressions become calls of text/values.h on the variables `shape` and `device`. What reads
 * neither is evaluated here. */
struct c_scope {
    const struct expr_env *env;
    const struct c_field *shape; /* by slot */
    const char *prefix;          /* PREFIX_types_ is the table for sizeof() */
    bool needs_maths, needs_types;
};

bool c_expr_varies(const struct expr *expr);
void c_expr(struct buf *into, const struct expr *expr, struct c_scope *scope);
/* Its value in the scope's own shape and device. */
void c_expr_folded(struct buf *into, const struct expr *expr, const struct c_scope *scope);
