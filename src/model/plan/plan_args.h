/* How plan_new() evaluates the arguments of a step. */
#pragma once

#include "model/plan/plan.h"
#include "model/problem/variant.h"

/* Fills `out` with memory from `plan`, whose buffers it may point to. */
MUST_USE bool plan_make_arg(struct plan *plan, const struct parsed_arg *parsed,
                            const struct expr_env *env, struct plan_arg *out, struct error *err);
/* Types an untyped scalar by the declaration of its parameter, if that names a known type, and
 * refuses a typed one that the kernel would misread. */
MUST_USE bool plan_type_arg(struct plan_arg *arg, const char *declaration, struct error *err);
