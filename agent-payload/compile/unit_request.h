/* What the pool and its workers exchange. A recipe is all that the compiler sees of a plan's unit,
 * so plans that differ only in shape or launch have equal recipes:
 *
 *   {"source", "prelude", "symbols": [[name, text, as_constexpr]], "flags", "include",
 *    "host": whether it becomes a shared object, "entries": [kernels], "constants": [names],
 *    "target": {"source", "code"} as in struct cuda_target, unless it is the device's default,
 *    "survey": true for the findings of compile/toolchain/processor.h, in place of an object}
 *
 * An outcome is what came of one:
 *
 *   {"status", "compile_ms", "message", "hint", "unknown_arch", "read": see dependencies.h,
 *    "object": its name in the store, "way", "copies": how many configs that object holds,
 *    "headers_first": whether a lone build needed the system headers before its parameters,
 *    "findings" of a survey,
 *    "entries": [{"symbol", "params", "registers", "static_shared", "max_threads", "code",
 *                 "constants": {name: {"symbol", "bytes"}}}]} */
#pragma once

#include "model/plan/plan.h"
#include "protocol/trial.h"

/* The ways to build, each a step further from the user's own build. */
enum way {
    WAY_ALONE,   /* the file as it is */
    WAY_TRIMMED, /* system headers first, precompiled; the file's other kernels left out */
    WAY_SHARED,  /* that, with a namespace for each of several configs */
};

struct step_place {
    size_t recipe, entry;
};

struct recipes {
    json_t *list;
    struct step_place *places; /* one for each step of the plan */
};

struct recipes recipes_of(const struct plan *plan);
void recipes_release(struct recipes *recipes);

/* The names of a recipe's kernels, without namespaces and template arguments. */
void recipe_kernel_names(const json_t *recipe, struct strings *names);
/* What recipes must have in common to be built by one shortcut. */
struct digest recipe_family(const json_t *recipe);
/* The store's name for the outcome of the recipe with this key. The caller frees it. */
char *outcome_name(const char *key, enum way way);

json_t *outcome_of_failure(enum trial_status status, const char *message, const char *hint);
enum trial_status outcome_status(const json_t *outcome);
bool outcomes_have_same_code(const json_t *a, const json_t *b);
