/* The parts of a variant in canonical form, for identity.c to hash. It is a stored format: a change
 * here makes every cache miss. Each `let` is written out, and files appear by digest and name. */
#pragma once

#include "model/cuda_target.h"
#include "model/problem/variant.h"

/* A file's digest under `field` in the document, or else that of its bytes. */
const char *describe_file(const struct problem *problem, const char *path, const char *field);
json_t *describe_params(const struct problem *problem, int variant);
json_t *describe_flags(const struct variant *variant);
/* The variant's -I folders that hold a header of which another variant has its own. */
json_t *describe_rival_folders(const struct problem *problem, const struct variant *variant);
json_t *describe_buffers(const struct problem *problem, const struct variant *variant);
json_t *describe_steps(const struct problem *problem, const struct variant *variant,
                       struct step_list steps);
/* What is expected of the buffers, where the spec says so. */
json_t *describe_outputs(const struct problem *problem, const struct variant *variant);
