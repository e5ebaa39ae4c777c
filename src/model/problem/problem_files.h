/* The files and functions that a spec names, for the code that finds them and sends them along. */
#pragma once

#include "base/strings.h"
#include "model/problem/problem.h"

/* Each adds what `into` lacks. */
void problem_kernels(const struct problem *problem, struct strings *into); /* references too */
/* With ${NAME} expanded over all shapes, and all values of the parameters that it reads. */
MUST_USE bool problem_data_files(const struct problem *problem, struct strings *into,
                                 struct error *err);
/* Those of one shape. */
MUST_USE bool problem_shape_files(const struct problem *problem, const json_t *shape,
                                  struct strings *into, struct error *err);

/* Counts through the values of the parameters in `mask`; false once it has wrapped round. */
bool config_advance(const struct problem *problem, uint64_t mask, struct config *config);
