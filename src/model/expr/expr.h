/* Expressions with Python's syntax and meaning, on checked 64-bit integers and doubles.
 * Names are resolved when the text is parsed, so evaluating allocates and looks up nothing. */
#pragma once

#include "base/arena.h"
#include "model/config.h"
#include "model/device.h"
#include "model/expr/param.h"

enum {
    MAX_SHAPE_VARIABLES = 64,
    MAX_EXPR_DEPTH = 200,    /* of nesting, with every `let` written out */
    MAX_EXPR_NODES = 100000, /* likewise */
};

enum expr_op {
    EXPR_CONSTANT,
    EXPR_PARAM,  /* `slot` is its index */
    EXPR_SHAPE,  /* `slot` is the variable's index */
    EXPR_DEVICE, /* `slot` is an enum device_field */
    EXPR_TIME,
    EXPR_INDEX,   /* a fill's `i` */
    EXPR_ELEMENT, /* of buffer `slot`, at operand 0 */
    EXPR_UNIFORM, /* in these three, `slot` tells a fill's random draws apart */
    EXPR_NORMAL,
    EXPR_RANDINT,
    EXPR_NOT,
    EXPR_AND,
    EXPR_OR,
    EXPR_IF, /* condition, then, else */
    EXPR_IN, /* operand 0 among the rest */
    EXPR_LESS,
    EXPR_LESS_EQUAL,
    EXPR_GREATER,
    EXPR_GREATER_EQUAL,
    EXPR_EQUAL,
    EXPR_NOT_EQUAL,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_FLOOR_DIVIDE,
    EXPR_MODULO,
    EXPR_POWER,
    EXPR_CDIV,
    EXPR_ROUND_UP,
    EXPR_BIT_AND,
    EXPR_BIT_OR,
    EXPR_BIT_XOR,
    EXPR_SHIFT_LEFT,
    EXPR_SHIFT_RIGHT,
    EXPR_MIN,
    EXPR_MAX,
    EXPR_NEGATE,
    EXPR_PLUS,
    EXPR_INVERT,
    EXPR_ABS,
    EXPR_INT,
    EXPR_FLOAT,
    EXPR_FLOOR,
    EXPR_CEIL,
    EXPR_LOG2,
    EXPR_SQRT,
    EXPR_EXP,
    EXPR_SIN,
    EXPR_COS,
    EXPR_SIZEOF,
};

enum device_field { DEVICE_ARCH, DEVICE_SM_COUNT, DEVICE_MAX_SHARED };

/* What an expression reads, through any `let`: a bit for each index. */
struct expr_reads {
    uint64_t params, shape, buffers;
    bool device;
    bool element; /* it differs from one element of a fill to the next */
};

void expr_reads_add(struct expr_reads *into, struct expr_reads more);

struct expr {
    enum expr_op op;
    unsigned slot, count;
    struct value constant;
    const struct expr **operands;
    const char *name; /* of a parameter, shape variable, device field or buffer */
    struct expr_reads reads;
    unsigned depth, nodes;
};

/* What a name stands for. With `subscripted`, it is followed by `[` and must give an EXPR_ELEMENT
 * leaf. Leave `*out` NULL for a name that you do not know; fail only to say something better. */
typedef bool expr_resolver(void *context, const char *name, bool subscripted,
                           const struct expr **out, struct error *err);

struct expr_scope {
    struct arena *arena;    /* owns the result */
    expr_resolver *resolve; /* NULL for a constant expression */
    void *context;
    bool in_fill;    /* allows uniform(), normal() and randint() */
    unsigned *draws; /* in a fill: counts them */
    unsigned *depth; /* shared with the texts that `resolve` parses, if it does, as the stack is */
    bool *misread;   /* if given, a `^` that was meant as a power is an error, and sets this */
};

/* Errors are ERROR_SPEC, and quote the text. */
MUST_USE bool expr_parse(const char *text, const struct expr_scope *scope, const struct expr **out,
                         struct error *err);
const struct expr *expr_leaf(struct arena *arena, enum expr_op op, unsigned slot, const char *name);
const struct expr *expr_constant(struct arena *arena, struct value value);
/* Appends a canonical form: the same for texts that differ in spacing, brackets or `let` names. */
void expr_format(struct buf *into, const struct expr *expr);

/* The element of a buffer that is being filled. */
struct expr_element {
    int64_t index;
    uint64_t seed;
    /* Reads an element of an earlier buffer, or fails with a message. */
    bool (*read)(const void *context, size_t buffer, int64_t index, struct value *out,
                 struct error *err);
    const void *context;
};

/* Where an expression is evaluated. Make one for a shape, then change `config` at will. */
struct expr_env {
    const struct param *params;
    struct config config;
    struct device_traits device;
    struct value shape[MAX_SHAPE_VARIABLES]; /* tokens borrow from the point's shape */
    double time_ms;
    struct expr_element element;
};

/* Each fails with ERROR_SPEC and the cause alone, such as "division by zero"; the caller says
 * which expression and config. `env` may be NULL for a constant expression. */
MUST_USE bool expr_eval(const struct expr *expr, const struct expr_env *env, struct value *out,
                        struct error *err);
MUST_USE bool expr_test(const struct expr *expr, const struct expr_env *env, bool *truth,
                        struct error *err);
/* An integer, or a real without a fraction. */
MUST_USE bool expr_whole(const struct expr *expr, const struct expr_env *env, int64_t *out,
                         struct error *err);

/* For values that become text: a whole result is an integer unless the expression holds a real,
 * so that `BM / 2` gives 32 and `2 * 0.5` gives 1.0. */
MUST_USE bool expr_settle(const struct expr *expr, const struct expr_env *env, struct value *out,
                          struct error *err);

/* Reads and evaluates a text that holds no names. A token in `*out` lives in `arena`. */
MUST_USE bool expr_eval_text(const char *text, struct arena *arena, struct value *out,
                             struct error *err);
