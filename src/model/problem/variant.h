/* What a plan is made from: one variant of a problem, parsed but not evaluated. */
#pragma once

#include "model/plan/plan.h"
#include "model/problem/problem_parts.h"

struct expr_list {
    const struct expr **items;
    size_t count;
};

/* A text with expressions in it: a flag, a file's name, or a kernel with template arguments. */
struct pattern {
    struct pattern_piece {
        const char *text; /* NULL for an expression */
        const struct expr *expr;
    } * pieces;
    size_t count;
    struct expr_reads reads;
};

struct type_recipe {
    const struct expr *variable; /* gives a type's name; NULL if the type is fixed */
    struct dtype fixed;
};

struct fill_recipe {
    enum fill_kind kind;
    bool sorted;
    const struct expr *expr;
    struct pattern path;
    const struct arg_recipe *copied; /* FILL_COPY: a buffer. FILL_BYTES: any other argument. */
};

struct buffer_recipe {
    const char *name;
    enum buffer_role role;
    struct type_recipe type;
    struct expr_list extents; /* their product is the count */
    const struct fill_recipe *fill, *expected;
    bool reduce_sum;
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

struct arg_recipe {
    const char *name;
    enum arg_kind kind;
    size_t buffer; /* of a buffer or a tensormap */
    bool untyped;
    struct type_recipe type;
    size_t repeat;           /* how many of the type: more than 1 for an array in a struct */
    struct expr_list values; /* one for all lanes, or one for each */
    const struct arg_recipe **members;
    size_t member_count;
    unsigned parts;                            /* itself and all members, however deep */
    struct expr_list fields[TENSORMAP_FIELDS]; /* empty where not given */
};

struct define_recipe {
    const char *name;
    const char *verbatim; /* a literal, as typed; else NULL */
    const struct expr *expr;
};

struct step_recipe {
    const char *source, *function; /* the kernel without its template arguments */
    struct pattern kernel;
    struct define_recipe *defines;
    size_t define_count;
    struct expr_list grid, block, cluster, shared;
    const struct arg_recipe **args;
    size_t arg_count;
    bool timed, on_host;
};

struct step_list {
    struct step_recipe *items;
    size_t count;
};

struct metric_recipe {
    const char *name;
    const struct expr *expr;
};

struct recipe {
    const char *variant; /* NULL without variants */
    const char *prelude;
    const char **include_dirs;
    size_t include_count;
    struct pattern *flags;
    size_t flag_count;
    const struct arg_recipe **args; /* the spec's `args` */
    size_t arg_count;
    struct buffer_recipe buffers[MAX_BUFFERS];
    size_t buffer_count;
    struct step_list steps, reference;
    struct metric_recipe *metrics;
    size_t metric_count;
};

const struct recipe *recipe_of(const struct problem *problem, const struct config *config);

/* How a value is written into a text. For the compiler, f16 becomes __half. */
enum spelling { SPELL_PLAIN, SPELL_FLAG, SPELL_CODE };
void value_spell(struct buf *into, struct value value, enum spelling spelling,
                 enum language language);
MUST_USE bool pattern_expand(struct buf *into, const struct pattern *pattern,
                             const struct expr_env *env, enum spelling spelling,
                             enum language language, struct error *err);
void pattern_format(struct buf *into, const struct pattern *pattern); /* canonical */

MUST_USE bool type_evaluate(const struct type_recipe *recipe, const struct expr_env *env,
                            struct dtype *out, struct error *err);
bool type_refuse(const char *name, struct error *err); /* explains an unknown one; gives false */

/* Fills `out` with memory from `plan`, whose buffers it may point to. */
MUST_USE bool plan_make_arg(struct plan *plan, const struct arg_recipe *recipe,
                            const struct expr_env *env, struct plan_arg *out, struct error *err);
MUST_USE bool plan_make_tensormap(const struct arg_recipe *recipe, const struct plan_buffer *buffer,
                                  const struct expr_env *env, struct plan_tensormap *out,
                                  struct error *err);
/* Types an untyped scalar by the declaration of its parameter, if that names a known type, and
 * refuses a typed one that the kernel would misread. */
MUST_USE bool plan_type_arg(struct plan_arg *arg, const char *declaration, struct error *err);
