/* What a plan is made from: one variant of a problem, parsed but not evaluated. */
#pragma once

#include "model/expr/dtype.h"
#include "model/problem/arg_kinds.h"
#include "model/problem/problem_parts.h"

struct expr_list {
    const struct expr **items;
    size_t count;
};

/* A text with expressions in it: a flag, a file's name, or a kernel with template arguments. */
struct text_pattern {
    struct pattern_piece {
        const char *text; /* NULL for an expression */
        const struct expr *expr;
    } * pieces;
    size_t count;
    struct expr_reads reads;
};

struct parsed_type {
    const struct expr *variable; /* gives a type's name; NULL if the type is fixed */
    struct dtype fixed;
};

struct parsed_fill {
    enum fill_kind kind;
    bool sorted;
    const struct expr *expr;
    struct text_pattern path;
    const struct parsed_arg *copied; /* FILL_COPY: a buffer. FILL_BYTES: any other argument. */
};

struct parsed_buffer {
    const char *name;
    enum buffer_role role;
    struct parsed_type type;
    struct expr_list extents; /* their product is the count */
    const struct parsed_fill *fill, *expected;
    enum comparison comparison;
    size_t tie_scores; /* COMPARE_TIES: the buffer that it holds indexes into */
};

enum tensormap_field {
    TENSORMAP_DIMS,
    TENSORMAP_BOX,
    TENSORMAP_STRIDES,
    TENSORMAP_ELEMENT_STRIDES,
    TENSORMAP_INTERLEAVE,
    TENSORMAP_SWIZZLE,
    TENSORMAP_L2_PROMOTION,
    TENSORMAP_OOB_FILL,
    TENSORMAP_FIELDS,
};
extern const char *const tensormap_field_names[TENSORMAP_FIELDS + 1];

struct parsed_arg {
    const char *name;
    enum arg_kind kind;
    size_t buffer; /* of a buffer or a tensormap */
    bool untyped;
    struct parsed_type type;
    size_t repeat;           /* how many of the type: more than 1 for an array in a struct */
    struct expr_list values; /* one for all lanes, or one for each */
    const struct parsed_arg **members;
    size_t member_count;
    unsigned parts;                            /* itself and all members, however deep */
    struct expr_list fields[TENSORMAP_FIELDS]; /* empty where not given */
};

struct parsed_define {
    const char *name;
    const char *verbatim; /* a literal, as typed; else NULL */
    const struct expr *expr;
};

struct parsed_step {
    const char *source, *function; /* the kernel without its template arguments */
    struct text_pattern kernel;
    struct parsed_define *defines;
    size_t define_count;
    struct expr_list grid, block, cluster, shared;
    const struct parsed_arg **args;
    size_t arg_count;
    bool timed, on_host;
};

struct step_list {
    struct parsed_step *items;
    size_t count;
};

struct parsed_metric {
    const char *name;
    const struct expr *expr;
};

struct variant {
    const char *name; /* NULL if the spec has no `variants` */
    const char *prelude;
    const char **include_dirs;
    size_t include_count;
    struct text_pattern *flags;
    size_t flag_count;
    const struct parsed_arg **args; /* the spec's `args` */
    size_t arg_count;
    struct parsed_buffer buffers[MAX_BUFFERS];
    size_t buffer_count;
    struct step_list steps, reference;
    struct parsed_metric *metrics;
    size_t metric_count;
};

const struct variant *variant_of(const struct problem *problem, const struct config *config);
/* Counts through its steps and then its reference's; NULL after the last. */
const struct parsed_step *variant_step(const struct variant *variant, size_t index);

/* How a value is written into a text. For the compiler, f16 becomes __half. */
enum spelling { SPELL_PLAIN, SPELL_FLAG, SPELL_CODE };
void value_spell(struct buf *into, struct value value, enum spelling spelling,
                 enum language language);
MUST_USE bool pattern_expand(struct buf *into, const struct text_pattern *pattern,
                             const struct expr_env *env, enum spelling spelling,
                             enum language language, struct error *err);
void pattern_format(struct buf *into, const struct text_pattern *pattern); /* canonical */

MUST_USE bool type_evaluate(const struct parsed_type *parsed, const struct expr_env *env,
                            struct dtype *out, struct error *err);
bool type_refuse(const char *name, struct error *err); /* explains an unknown one; gives false */
