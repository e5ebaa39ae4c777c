/* Drives a compile pool over a spec on disk, for tests and benchmarks. */
#pragma once

#include "compile/pool/pool.h"
#include "model/space/space.h"
#include "spec/spec.h"

struct pool_rig {
    struct spec_list specs;
    struct pool *pool;
    int workers;
    struct builder *builder;
    struct space *space; /* of the first shape */
    struct config *configs;
    size_t count;
    struct built *results; /* one for each config */
    size_t waiting;
};

#define AUTO_POOL_RIG __attribute__((cleanup(pool_rig_release)))

/* The file's headers must lie in its folder or below. */
MUST_USE bool pool_rig_open(struct pool_rig *rig, const char *path, const char *arch,
                            struct pool_options options, struct error *err);
void pool_rig_release(struct pool_rig *rig);

/* The result replaces that of the config. */
void pool_rig_submit(struct pool_rig *rig, size_t config, enum plan_kind kind, unsigned flags);
void pool_rig_step(struct pool_rig *rig); /* waits briefly for news */
void pool_rig_finish(struct pool_rig *rig);
/* Builds every config, as a sweep submits them. */
void pool_rig_sweep(struct pool_rig *rig, unsigned flags);

const char *built_code(const struct built *built); /* "" for a failure */
