#include "support/pool_rig.h"

#include <string.h>

static char *root_of(const struct spec *spec) {
    const char *source = spec->problem->source;
    const char *local = json_get_text(spec->local_paths, source, "");
    return xprintf("%.*s.", (int)(strlen(local) - strlen(source)), local);
}

bool pool_rig_open(struct pool_rig *rig, const char *path, const char *arch,
                   struct pool_options options, struct error *err) {
    if (!spec_load(&(struct spec_request){.path = path}, &rig->specs, err))
        return false;
    const struct problem *problem = rig->specs.items[0].problem;
    struct device_traits device = {(int)strtol(arch + strlen("sm_"), NULL, 10), 132, 227 << 10};
    if (!space_new(problem, json_array_get(problem->shapes, 0), device, &rig->space, err))
        return false;
    struct config config;
    for (bool ok = space_first(rig->space, &config); ok; ok = space_next(rig->space, &config))
        *APPEND(rig->configs, rig->count) = config;
    rig->results = xcalloc(rig->count, sizeof *rig->results);
    rig->workers = options.workers;
    rig->pool = pool_new(&options);
    AUTO_FREE char *root = root_of(&rig->specs.items[0]);
    return pool_target(rig->pool, problem, root, arch, problem->compiler, &rig->builder, err);
}

void pool_rig_release(struct pool_rig *rig) {
    for (size_t i = 0; rig->results && i < rig->count; i++)
        built_release(&rig->results[i]);
    pool_free(rig->pool);
    space_free(rig->space);
    spec_list_release(&rig->specs);
    free(rig->results);
    free(rig->configs);
    *rig = (struct pool_rig){0};
}

void pool_rig_submit(struct pool_rig *rig, size_t config, enum plan_kind kind, unsigned flags) {
    rig->waiting++;
    rig->builder->ops->submit(
        &(struct build_request){rig->builder, space_point(rig->space, &rig->configs[config]), kind,
                                flags, &rig->results[config]});
}

void pool_rig_step(struct pool_rig *rig) {
    AUTO_FREE struct pollfd *fds = xcalloc(rig->workers, sizeof *fds);
    poll(fds, pool_watch(rig->pool, fds), 50);
    pool_step(rig->pool);
    for (struct built built; pool_take(rig->pool, &built); rig->waiting--) {
        built_release(built.request.owner);
        *(struct built *)built.request.owner = built;
    }
}

void pool_rig_finish(struct pool_rig *rig) {
    while (rig->waiting)
        pool_rig_step(rig);
}

void pool_rig_sweep(struct pool_rig *rig, unsigned flags) {
    rig->builder->to_come = rig->count;
    for (size_t next = 0; next < rig->count; pool_rig_step(rig))
        for (size_t room = rig->builder->ops->appetite(rig->builder); room && next < rig->count;
             room--)
            pool_rig_submit(rig, next++, PLAN_KERNEL, flags);
    pool_rig_finish(rig);
}

const char *built_code(const struct built *built) {
    return built->binary ? built->binary->code : "";
}
