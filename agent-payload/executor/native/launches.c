/* Loading one config, and launching it. */
#include "executor/native/native_parts.h"

#include "base/clock.h"

struct native native;

bool native_plan(const struct bench *bench, const struct entrant *entrant, enum plan_kind kind,
                 struct plan **out, struct error *err) {
    bool is_own = kind == PLAN_KERNEL;
    const struct binary *binary = is_own ? entrant->binary : entrant->reference_binary;
    struct point point = bench->point;
    point.shape = native.nearby_shape ? native.nearby_shape : point.shape;
    if (!config_from_json(point.problem, is_own ? entrant->config : entrant->reference,
                          &point.config))
        abort(); /* the supervisor wrote it from the same problem */
    SCOPED(plan) *plan = NULL;
    if (!plan_new(&point, kind, &plan, err))
        return false;
    for (size_t i = 0; binary && i < MIN(plan->step_count, binary->step_count); i++)
        if (!plan_fit_args(&plan->steps[i], binary->steps[i].param_bytes,
                           binary->steps[i].param_count, err))
            return false;
    *out = TAKE(plan);
    return true;
}

bool native_fit(struct bench *bench, const struct plan *plan, struct error *err) {
    double start_ms = clock_ms();
    bool ok = workspace_seal(&native.workspace, plan, err);
    bench_charge(bench, PHASE_BUFFERS, start_ms);
    return ok;
}

bool native_load(struct bench *bench, const struct entrant *entrant, struct loaded_config *out,
                 struct error *err) {
    double start_ms = clock_ms();
    *out = (struct loaded_config){.platform = native.workspace.platform, .entrant = entrant};
    bench_enter(bench, STAGE_KERNEL);
    bench_lift_deadline(bench);
    bool ok = native_plan(bench, entrant, PLAN_KERNEL, &out->plan, err) &&
              out->platform->bind(out->plan, entrant->binary, &out->bound, err);
    bench_charge(bench, PHASE_LOAD, start_ms);
    return ok;
}

void native_unload(struct loaded_config *loaded) {
    for (size_t i = 0; i < loaded->peer_count; i++)
        native_unload(&loaded->peers[i]);
    free(loaded->peers);
    if (loaded->nearby)
        native_unload(loaded->nearby);
    free(loaded->nearby);
    json_decref(loaded->nearby_shape);
    if (loaded->bound)
        loaded->platform->unbind(loaded->bound);
    plan_free(loaded->plan);
    *loaded = (struct loaded_config){0};
}

bool native_run(struct bench *bench, struct workspace *workspace, void *bound,
                enum bench_stage stage, struct launch *launch, struct buf *complaint,
                struct error *err) {
    const struct plan *plan = launch->plan;
    double start_ms = clock_ms();
    launch->buffers = workspace->buffers;
    launch->is_crowded = workspace->scene.crowded;
    if (!workspace_reset(workspace, plan, launch->is_checked, err) ||
        !workspace_change_edges(workspace, plan, false, err))
        return false;
    bench_enter(bench, stage);
    bool ok = workspace->platform->run(bound, launch, err);
    bench_lift_deadline(bench);
    bench_charge(bench, stage == STAGE_KERNEL ? PHASE_LAUNCH : PHASE_REFERENCE, start_ms);
    start_ms = clock_ms();
    ok = ok && workspace_change_edges(workspace, plan, true, err) &&
         (!launch->is_checked || workspace_check(workspace, plan, complaint, err));
    bench_charge(bench, PHASE_CHECK, start_ms);
    return ok;
}

bool native_launch(struct bench *bench, struct loaded_config *loaded, struct launch *launch,
                   struct buf *complaint, struct error *err) {
    bench->watch->stage = STAGE_KERNEL;
    bench_lift_deadline(bench);
    *launch = (struct launch){loaded->plan, .first = !loaded->has_run, .is_checked = complaint};
    loaded->has_run = true;
    return native_fit(bench, loaded->plan, err) &&
           native_run(bench, &native.workspace, loaded->bound, STAGE_KERNEL, launch, complaint,
                      err);
}

bool native_time(struct bench *bench, struct loaded_config *loaded, double *time_ms,
                 struct error *err) {
    struct launch launch = {0};
    for (int tries = 0; !launch.trusted && tries < MOST_UNTRUSTED; tries++)
        if (!native_launch(bench, loaded, &launch, NULL, err))
            return false;
    *time_ms = launch.time_ms;
    return true;
}
