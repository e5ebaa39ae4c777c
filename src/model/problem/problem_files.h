/* The files and functions that a spec names, for the code that finds them and sends them along. */
#pragma once

#include "base/strings.h"
#include "model/problem/problem.h"

enum path_kind { PATH_SOURCE, PATH_INCLUDE_DIR, PATH_DATA };

/* Gives a heap string to put in the place of `path`, which may hold ${NAME}; or NULL to keep it. */
typedef char *path_visitor(void *context, const char *path, enum path_kind kind);

/* Visits every path in a spec that may not be valid yet, but for the top-level "source". Nodes
 * are changed in place, so they keep their lines. */
void problem_each_path(json_t *spec, path_visitor *visit, void *context);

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
