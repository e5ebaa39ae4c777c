/* For tests of the compile pool. */
#pragma once

#include "support/loading.h"
#include "support/pool_rig.h"

/* Opens the spec at `path`, which is relative to `dir` unless it is one of the project's fixtures.
 * The cache is in `dir`, and there are two workers unless `options` says otherwise. */
void open_rig(struct pool_rig *rig, const char *dir, const char *path, const char *arch,
              struct pool_options options);
/* Builds one config and waits for it. */
const struct built *build_one(struct pool_rig *rig, size_t config, enum plan_kind kind,
                              unsigned flags);
const json_t *step_of(const struct built *built, size_t index); /* the build must have worked */
void call_step(const struct built *built, void **args);         /* of a shared object */
