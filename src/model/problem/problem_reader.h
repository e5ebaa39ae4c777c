/* What the files that turn a document into a problem share. Nothing else includes this. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "model/expr/phrase.h"
#include "model/problem/variant.h"

enum { MAX_NAMES = 1024 }; /* in one `let`, `defines` or `metrics` */

struct spec_reader {
    struct problem *problem;
    struct problem_parts *parts;
    struct arena *arena;
    struct map tokens;      /* all that parameters and shape variables can hold */
    uint64_t explicit_uses; /* bit i: parameter i has an `as` */
    uint64_t shapes_give;   /* bit i: every shape was found to give variable i */
    size_t spent;           /* see reader_spend() */
    bool from_user;         /* see problem_new_from_user() */
    bool misread;           /* a text was refused for that, so it is not to be tried as a token */
    const json_t *culprit;
    struct error *err;
};

/* Blames `node`, unless a node within it was blamed already. These all give false. */
#define reader_blame(reader, node) (reader_note_culprit(reader, node), error_failed())
#define reader_fail(reader, node, ...)                                                             \
    (error_format((reader)->err, ERROR_SPEC, __VA_ARGS__), reader_blame(reader, node))
#define reader_wrap(reader, node, ...)                                                             \
    (error_format_context((reader)->err, __VA_ARGS__), reader_blame(reader, node))
#define reader_hint(reader, ...) error_hint((reader)->err, __VA_ARGS__)
void reader_note_culprit(struct spec_reader *reader, const json_t *node);

/* Counts values and terms against one limit for the whole spec: ranges, `let`, variants and steps
 * multiply each other, so a short spec could keep within every other limit and never be read. */
MUST_USE bool reader_spend(struct spec_reader *reader, size_t terms);
/* Fails, naming the limit, if there are more than `limit` of `what`. */
MUST_USE bool reader_within(struct spec_reader *reader, const json_t *node, size_t count, int limit,
                            const char *what);

/* For an expression that holds no names. */
static inline struct expr_scope reader_constant_scope(struct spec_reader *reader) {
    return (struct expr_scope){reader->arena,
                               .misread = reader->from_user ? &reader->misread : NULL};
}

/* Adds to an array that the arena will own; the pointer holds until the array next grows. */
#define READER_APPEND(reader, array, count)                                                        \
    ((array) = reader_grow(reader, array, count, sizeof *(array)), &(array)[(count)++])
void *reader_grow(struct spec_reader *reader, const void *array, size_t count, size_t size);

/* For json_object_foreach() over a mapping that must not change. */
#define reader_foreach(mapping, key, node) json_object_foreach ((json_t *)(mapping), key, node)

/* A key's value, or NULL if it is absent or empty. */
const json_t *reader_get(const json_t *mapping, const char *key);
/* NULL and null count as an empty mapping. `keys` ends with NULL, or is NULL to allow any. */
MUST_USE bool reader_mapping(struct spec_reader *reader, const json_t *node,
                             const char *const *keys);
MUST_USE bool reader_text(struct spec_reader *reader, const json_t *node, const char **out);
/* Finds `text` among `choices`, which end with NULL; `what` names it in the error. */
MUST_USE bool reader_choice(struct spec_reader *reader, const char *what, const char *text,
                            const char *const *choices, size_t *out);
/* Reads a key that holds one of `choices`, and means the first where it is absent. */
MUST_USE bool read_choice(struct spec_reader *reader, const json_t *mapping, const char *key,
                          const char *const *choices, const char **out);
MUST_USE bool reader_name(struct spec_reader *reader, const char *name); /* a C identifier */
void reader_offer_keys(struct nearest *nearest, const json_t *mapping);
/* Fails with "unknown WHAT 'typed'", and a did-you-mean if one was found. */
#define reader_unknown(reader, what, nearest)                                                      \
    (reader_describe_unknown(reader, what, nearest), error_failed())
void reader_describe_unknown(struct spec_reader *reader, const char *what, struct nearest nearest);

struct items {
    struct item {
        const char *text;
        const json_t *node;
    } * items;
    size_t count;
};

/* A list's scalars, rejoined where YAML split one inside brackets; or a lone scalar. */
MUST_USE bool reader_items(struct spec_reader *reader, const json_t *node, struct items *out);
/* The same, but a lone scalar is split at its commas. */
MUST_USE bool reader_list(struct spec_reader *reader, const json_t *node, struct items *out);

/* The names that an expression of one variant can see. */
struct scope {
    struct spec_reader *reader;
    struct variant *variant;
    int variant_index;       /* -1 without variants */
    const json_t *layers[3]; /* where keys are looked for: the step, the variant, the spec */
    bool own_params_only;    /* refuses those of other variants */
    bool in_metric, in_fill;
    unsigned draws, nesting, depth;
    struct map parsed; /* from the node of a `let` or define to its place in `named` */
    const struct expr **named;
    size_t named_count;
};
enum { LAYER_STEP, LAYER_VARIANT, LAYER_SPEC, LAYERS };

void scope_release(struct scope *scope);
uint64_t scope_foreign_params(const struct scope *scope);
/* Parses every `let` and define of a layer, so that an unused one is checked too. */
MUST_USE bool scope_check_names(struct scope *scope, const json_t *layer);
MUST_USE bool scope_parse(struct scope *scope, const char *text, const struct expr **out);
MUST_USE bool scope_parse_list(struct scope *scope, struct phrases texts, struct expr_list *out);
MUST_USE bool scope_define(struct scope *scope, const char *name, const json_t *node,
                           struct parsed_define *out);
MUST_USE bool scope_buffer(struct scope *scope, const char *name, size_t *out);
bool scope_knows(const struct scope *scope, const char *name);
MUST_USE bool scope_pattern(struct scope *scope, const char *text,
                            struct text_pattern *out); /* ${} */
/* Also gives the parameters that the template arguments name. */
MUST_USE bool scope_kernel(struct scope *scope, const char *text, struct text_pattern *out,
                           uint64_t *named_params);

MUST_USE bool reader_param(struct spec_reader *reader, const char *name, int variant, size_t *out);

struct value_list {
    struct value *values;
    const char **texts;
    size_t count;
};

/* Reads numbers, tokens, range() and pow2(), and drops repeats. A parameter's tokens may be any
 * text; a shape variable's are single words, so that a mistyped expression is an error. */
MUST_USE bool read_values(struct spec_reader *reader, const json_t *node, bool any_token,
                          struct value_list *out);

/* Refuses item `index` of the values in `node` if it was meant as something other than one value.
 */
MUST_USE bool check_value_meant(struct spec_reader *reader, const json_t *node, struct items items,
                                size_t index, bool any_token);

MUST_USE bool read_shapes(struct spec_reader *reader);
MUST_USE bool
read_params(struct spec_reader *reader);      /* with `variants`' own, --param and `default` */
MUST_USE bool read_args(struct scope *scope); /* and `constants` */
MUST_USE bool read_call_args(struct scope *scope, const json_t *node, struct parsed_step *step);
MUST_USE bool read_fill(struct scope *scope, const char *text, const struct parsed_fill **out);
MUST_USE bool read_steps(struct scope *scope);
/* The steps of `verify`, which takes the place of the variant. */
MUST_USE bool read_reference_steps(struct scope *scope, const json_t *verify);
MUST_USE bool read_verify(struct scope *scope);
MUST_USE bool read_objective_and_timing(struct spec_reader *reader);
