#include "executor/native/native.h"

#include "base/clock.h"
#include "base/map.h"
#include "executor/native/reference.h"

/* For work of our own: opening a device, and filling or comparing the largest buffers. */
#define SETUP_LIMIT_MS 600e3
#define LONGEST_SPELL_MS 50.0 /* of work without a rest, under a cap on load */

void bench_release(struct bench *bench) {
    for (size_t i = 0; i < ARRAY_LEN(bench->answers); i++)
        answer_free(TAKE(bench->answers[i].answer));
    workspace_release(&bench->workspace);
    for (size_t i = 0; i < ARRAY_LEN(bench->copies); i++)
        workspace_release(&bench->copies[i]);
}

void bench_enter(struct bench *bench, enum bench_stage stage) {
    const double limits_ms[] = {[STAGE_SETUP] = SETUP_LIMIT_MS,
                                [STAGE_REFERENCE] = bench->reference_limit_ms,
                                [STAGE_KERNEL] = bench->limit_ms};
    bench->watch->deadline_ms = clock_ms() + limits_ms[stage];
    bench->watch->stage = stage;
}

void bench_charge(struct bench *bench, enum bench_phase phase, double since_ms) {
    bench->phase_ms[phase] += clock_ms() - since_ms;
}

void bench_lift_deadline(struct bench *bench) {
    bench->watch->deadline_ms = clock_ms() + SETUP_LIMIT_MS;
}

void bench_pace(struct bench *bench, double max_load) {
    bench->max_load = max_load;
    bench->busy_since_ms = clock_ms();
    bench->rested_ms = 0;
}

void bench_rest(struct bench *bench) {
    double busy_ms = clock_ms() - bench->busy_since_ms;
    if (bench->max_load >= 1 || busy_ms < LONGEST_SPELL_MS)
        return;
    double rest_ms = busy_ms / bench->max_load - busy_ms;
    bench->watch->deadline_ms = clock_ms() + rest_ms + SETUP_LIMIT_MS;
    clock_sleep_ms(rest_ms);
    bench->rested_ms += rest_ms;
    bench->busy_since_ms = clock_ms();
}

static bool fit_arguments(struct plan_step *step, const json_t *built, struct error *err) {
    const json_t *params = json_object_get(built, "params");
    AUTO_FREE size_t *sizes = xcalloc(json_array_size(params), sizeof *sizes);
    for (size_t i = 0; i < json_array_size(params); i++)
        sizes[i] = json_integer_value(json_array_get(params, i));
    return !json_is_array(params) || plan_fit_args(step, sizes, json_array_size(params), err);
}

bool bench_plan(const struct bench *bench, const json_t *entry, enum plan_kind kind,
                struct plan **out, struct error *err) {
    struct point point = bench->point;
    if (!config_from_json(point.problem, json_object_get(entry, "config"), &point.config))
        abort(); /* the supervisor wrote it from the same problem */
    SCOPED(plan) *plan = NULL;
    if (!plan_new(&point, kind, &plan, err))
        return false;
    const json_t *built = json_object_get(json_object_get(entry, "program"), "steps");
    for (size_t i = 0; i < MIN(plan->step_count, json_array_size(built)); i++)
        if (!fit_arguments(&plan->steps[i], json_array_get(built, i), err))
            return false;
    *out = TAKE(plan);
    return true;
}

bool bench_fit(struct bench *bench, const struct plan *plan, struct error *err) {
    double start_ms = clock_ms();
    bool ok = workspace_fit(&bench->workspace, plan, err) && workspace_seal(&bench->workspace, err);
    bench_charge(bench, PHASE_BUFFERS, start_ms);
    return ok;
}

bool bench_load(struct bench *bench, const json_t *entry, struct contender *out,
                struct error *err) {
    double start_ms = clock_ms();
    *out = (struct contender){.platform = bench->workspace.platform, .entry = entry};
    bench_enter(bench, STAGE_KERNEL);
    bench_lift_deadline(bench);
    bool ok = bench_plan(bench, entry, PLAN_KERNEL, &out->plan, err) &&
              out->platform->bind(out->plan, json_object_get(entry, "program"), &out->bound, err);
    bench_charge(bench, PHASE_LOAD, start_ms);
    return ok;
}

void contender_release(struct contender *contender) {
    for (size_t i = 0; i < contender->peer_count; i++)
        contender_release(&contender->peers[i]);
    free(contender->peers);
    if (contender->bound)
        contender->platform->unbind(contender->bound);
    plan_free(contender->plan);
    *contender = (struct contender){0};
}

static bool find_answer(struct bench *bench, const struct contender *contender,
                        const struct answer **out, struct error *err) {
    const json_t *reference = json_object_get(contender->entry, "reference");
    if (bench->point.problem->verify.kind == REFERENCE_OFF)
        return true;
    struct digest config = json_digest(json_object_get(reference, "config"));
    uint64_t key = map_hash(&config, sizeof config) + bench->workspace.second_poison;
    for (size_t i = 0; i < ARRAY_LEN(bench->answers); i++) {
        if (bench->answers[i].answer && bench->answers[i].key == key) {
            *out = bench->answers[i].answer;
            return true;
        }
    }
    struct kept_answer *kept = &bench->answers[bench->answers_made++ % ARRAY_LEN(bench->answers)];
    answer_free(TAKE(kept->answer));
    kept->key = key;
    if (!reference_answer(bench, reference, key, &kept->answer, err))
        return false;
    *out = kept->answer;
    return true;
}

static bool launch_once(struct bench *bench, struct contender *contender, bool poison,
                        struct launch *launch, struct error *err) {
    bench->watch->stage = STAGE_KERNEL;
    bench_lift_deadline(bench);
    if (!bench_fit(bench, contender->plan, err))
        return false;
    double start_ms = clock_ms();
    *launch = (struct launch){contender->plan, bench->workspace.buffers, !contender->has_run};
    contender->has_run = true;
    if (!workspace_reset(&bench->workspace, contender->plan, poison, err))
        return false;
    bench_enter(bench, STAGE_KERNEL);
    bool ok = contender->platform->run(contender->bound, launch, err);
    bench_lift_deadline(bench);
    bench_charge(bench, PHASE_LAUNCH, start_ms);
    return ok;
}

bool bench_fetch_answer(struct bench *bench, const struct contender *contender, struct error *err) {
    const struct answer *answer = NULL;
    return find_answer(bench, contender, &answer, err);
}

bool bench_inspect(struct bench *bench, const struct contender *contender,
                   struct workspace *workspace, struct buf *complaint, struct error *err) {
    const struct answer *answer = NULL;
    double start_ms = clock_ms();
    bool ok = find_answer(bench, contender, &answer, err) &&
              workspace_check(workspace, contender->plan, complaint, err) &&
              (!answer ||
               answer_compare(answer, workspace, contender->plan, complaint, &bench->spoiled, err));
    bench_charge(bench, PHASE_CHECK, start_ms);
    return ok;
}

bool bench_check(struct bench *bench, struct contender *contender, struct launch *launch,
                 struct buf *complaint, struct error *err) {
    return bench_fetch_answer(bench, contender, err) &&
           launch_once(bench, contender, true, launch, err) &&
           bench_inspect(bench, contender, &bench->workspace, complaint, err);
}

bool bench_time(struct bench *bench, struct contender *contender, double *time_ms,
                struct error *err) {
    struct launch launch = {0};
    for (int tries = 0; !launch.trusted && tries < MOST_UNTRUSTED; tries++)
        if (!launch_once(bench, contender, false, &launch, err))
            return false;
    *time_ms = launch.time_ms;
    return true;
}
