/* A point with its expressions evaluated: what to compile, allocate and launch. */
#pragma once

#include "base/arena.h"
#include "base/strings.h"
#include "model/cuda_target.h"
#include "model/expr/dtype.h"
#include "model/problem/arg_kinds.h"
#include "model/problem/problem.h"

struct plan_symbol {
    char *name, *text;
    bool as_constexpr; /* else a macro */
};

/* One translation unit: the symbols, then the prelude, then the source. */
struct plan_unit {
    const char *source; /* relative to the root */
    const char *prelude;
    struct plan_symbol *symbols; /* TUNECTL, the parameters and `defines` */
    size_t symbol_count;
    struct strings flags;
    struct strings include_dirs; /* relative to the root, or absolute on the host */
    struct cuda_target target;   /* all 0 for C, and without a device */
};

struct fill {
    enum fill_kind kind;
    bool sorted;
    uint64_t needs;             /* bit i: it reads buffer i */
    const struct expr *expr;    /* FILL_EXPR */
    char *path;                 /* FILL_FILE: relative to the root */
    const unsigned char *bytes; /* FILL_BYTES */
};

struct plan_buffer {
    const char *name;
    enum buffer_role role;
    struct dtype type;
    size_t count, size_bytes; /* a vector counts once */
    const struct fill *fill;  /* NULL for `out` and `scratch` without one */
    uint64_t content_key;     /* within a shape, equal keys mean equal size and first content */
    enum comparison comparison;
    size_t tie_scores;           /* COMPARE_TIES: the buffer that it holds indexes into */
    const struct fill *expected; /* of `verify.files` or `verify.values`; else NULL */
};

/* The arguments of cuTensorMapEncodeTiled, with the driver's numbers for the last four. */
struct plan_tensormap {
    unsigned rank;
    uint64_t dims[5], strides_bytes[4]; /* innermost first; strides are for dims 1 and up */
    uint32_t box[5], element_strides[5];
    int interleave, swizzle, l2_promotion, oob_fill;
};

/* Where a buffer's address goes within an argument's bytes. */
struct plan_pointer {
    size_t offset, buffer;
};

struct plan_arg {
    char *name; /* for messages */
    enum arg_kind kind;
    struct dtype type; /* of a scalar, or of a buffer's elements */
    unsigned char *bytes;
    size_t size_bytes;
    struct plan_pointer *pointers; /* one for a buffer or a tensormap, any number in a struct */
    size_t pointer_count;
    /* Passed by value or by pointer, whichever size the kernel's parameter has. */
    struct plan_tensormap tensormap;
    /* A scalar whose type neither the spec nor the signature gives; see plan_fit_args(). */
    bool untyped;
    struct value value;
};

struct plan_step {
    size_t unit;
    char *kernel; /* template arguments evaluated: "sgemm<float, 64>" */
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* all 0 without one */
    uint32_t shared_bytes;
    bool timed;
    bool on_host; /* a host reference: a C or C++ function, called on copies of the buffers */
    struct plan_arg *args;
    size_t arg_count;
};

struct plan {
    struct point point;
    struct plan_unit *units;
    size_t unit_count;
    struct plan_buffer *buffers; /* the same names in the same order in every plan of a problem */
    size_t buffer_count;
    struct plan_step *steps;
    size_t step_count;
    struct arena arena;
};

/* PLAN_REFERENCE is the reference kernel or host function. If problem_default_is_reference(), it is
 * the same as PLAN_KERNEL; else for REFERENCE_FILES and REFERENCE_OFF it has no units or steps. */
enum plan_kind { PLAN_KERNEL, PLAN_REFERENCE };

/* Fails with ERROR_SPEC, naming the key and the config, if an expression does. */
MUST_USE bool plan_new(const struct point *point, enum plan_kind kind, struct plan **out,
                       struct error *err);
void plan_free(struct plan *plan);
DEFINE_SCOPED(plan);

/* The config that `config`'s reference is built with: the default, but for `verify.per`. */
struct config plan_reference_config(const struct problem *problem,
                                    const struct config *default_config,
                                    const struct config *config);
/* Of launch sizes, buffers and arguments: with equal machine code, equal digests do equal work. */
struct digest plan_launch_digest(const struct plan *plan);
/* Holds a step's arguments against the sizes of its kernel's parameters. ERROR_SPEC. */
MUST_USE bool plan_check_args(const struct plan_step *step, const size_t *param_bytes, size_t count,
                              struct error *err);
/* The same, and gives each untyped scalar the size of its parameter. Call it before a launch. */
MUST_USE bool plan_fit_args(struct plan_step *step, const size_t *param_bytes, size_t count,
                            struct error *err);
