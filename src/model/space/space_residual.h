/* A copy of an expression in which whatever does not read one parameter is a constant. A walk's
 * innermost loop then evaluates only what changes in it. */
#pragma once

#include "model/expr/expr.h"

struct residual;

/* NULL if the expression is too large to be worth copying. Borrows `expr`. */
struct residual *residual_new(const struct expr *expr, size_t param);
void residual_free(struct residual *residual);

/* An expression that equals the original until another parameter of `env` changes. */
const struct expr *residual_refresh(struct residual *residual, const struct expr_env *env);
