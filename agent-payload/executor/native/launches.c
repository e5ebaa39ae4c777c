/* Loading one config, launching it, and holding its outputs against the answer. */
#include "executor/native/native_parts.h"

#include "base/clock.h"
#include "base/map.h"

struct native native;

bool native_plan(const struct bench *bench, const struct entrant *entrant, enum plan_kind kind,
                 struct plan **out, struct error *err) {
    bool is_own = kind == PLAN_KERNEL;
    const struct binary *binary = is_own ? entrant->binary : entrant->reference_binary;
    struct point point = bench->point;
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
    bool ok = workspace_fit(&native.workspace, plan, err) && workspace_seal(&native.workspace, err);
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
    if (loaded->bound)
        loaded->platform->unbind(loaded->bound);
    plan_free(loaded->plan);
    *loaded = (struct loaded_config){0};
}

static bool find_answer(struct bench *bench, const struct loaded_config *loaded,
                        const struct answer **out, struct error *err) {
    if (bench->point.problem->verify.kind == REFERENCE_OFF)
        return true;
    struct digest config = json_digest(loaded->entrant->reference);
    uint64_t key = map_hash(&config, sizeof config) + native.workspace.second_poison;
    for (size_t i = 0; i < ARRAY_LEN(native.answers); i++) {
        if (native.answers[i].answer && native.answers[i].key == key) {
            *out = native.answers[i].answer;
            return true;
        }
    }
    struct kept_answer *kept = &native.answers[native.answers_made++ % ARRAY_LEN(native.answers)];
    answer_free(TAKE(kept->answer));
    kept->key = key;
    if (!reference_answer(bench, loaded->entrant, key, &kept->answer, err))
        return false;
    *out = kept->answer;
    return true;
}

static bool launch_once(struct bench *bench, struct loaded_config *loaded, bool poison,
                        struct launch *launch, struct error *err) {
    bench->watch->stage = STAGE_KERNEL;
    bench_lift_deadline(bench);
    if (!native_fit(bench, loaded->plan, err))
        return false;
    double start_ms = clock_ms();
    *launch = (struct launch){loaded->plan, native.workspace.buffers, !loaded->has_run};
    loaded->has_run = true;
    if (!workspace_reset(&native.workspace, loaded->plan, poison, err))
        return false;
    bench_enter(bench, STAGE_KERNEL);
    bool ok = loaded->platform->run(loaded->bound, launch, err);
    bench_lift_deadline(bench);
    bench_charge(bench, PHASE_LAUNCH, start_ms);
    return ok;
}

bool native_fetch_answer(struct bench *bench, const struct loaded_config *loaded,
                         struct error *err) {
    const struct answer *answer = NULL;
    return find_answer(bench, loaded, &answer, err);
}

bool native_inspect(struct bench *bench, const struct loaded_config *loaded,
                    struct workspace *workspace, struct buf *complaint, struct error *err) {
    const struct answer *answer = NULL;
    double start_ms = clock_ms();
    bool ok = find_answer(bench, loaded, &answer, err) &&
              workspace_check(workspace, loaded->plan, complaint, err) &&
              (!answer ||
               answer_compare(answer, workspace, loaded->plan, complaint, &bench->spoiled, err));
    bench_charge(bench, PHASE_CHECK, start_ms);
    return ok;
}

bool native_check(struct bench *bench, struct loaded_config *loaded, struct launch *launch,
                  struct buf *complaint, struct error *err) {
    return native_fetch_answer(bench, loaded, err) &&
           launch_once(bench, loaded, true, launch, err) &&
           native_inspect(bench, loaded, &native.workspace, complaint, err);
}

bool native_time(struct bench *bench, struct loaded_config *loaded, double *time_ms,
                 struct error *err) {
    struct launch launch = {0};
    for (int tries = 0; !launch.trusted && tries < MOST_UNTRUSTED; tries++)
        if (!launch_once(bench, loaded, false, &launch, err))
            return false;
    *time_ms = launch.time_ms;
    return true;
}
