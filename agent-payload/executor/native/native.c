#include "executor/native/native_parts.h"

#include "base/clock.h"
#include "executor/native/fingerprint.h"

static enum trial_status status_of(bool ok, const struct buf *complaint, struct error *err) {
    if (!ok && err->kind == ERROR_SPEC)
        return TRIAL_LAUNCH_ERROR;
    if (!ok)
        return err->kind == ERROR_KERNEL ? TRIAL_CRASH : TRIAL_HOST_FAULT;
    if (!complaint || !complaint->length)
        return TRIAL_OK;
    error_format(err, ERROR_KERNEL, "%s", complaint->data);
    return TRIAL_WRONG_RESULT;
}

static enum trial_status start(struct bench *bench, struct error *err) {
    native.workspace.platform = bench->platform;
    return bench->platform->load(&bench->mode, err) ? TRIAL_OK : TRIAL_HOST_FAULT;
}

static enum trial_status open_device(struct bench *bench, const struct request *request,
                                     struct error *err) {
    static bool opened;
    opened = opened || bench->platform->open(bench->device_id, err);
    return status_of(
        opened && (!request->utility || bench->platform->take_utility(request->utility, err)), NULL,
        err);
}

static void close_tuning(struct bench *bench) {
    (void)bench;
    for (size_t i = 0; i < MAX_SLOTS; i++)
        kept_outputs_free(TAKE(native.slots[i]));
    json_decref(TAKE(native.nearby_shape));
    plan_free(TAKE(native.reference_plan));
    reference_unload();
    workspace_release(&native.workspace);
    for (size_t i = 0; i < ARRAY_LEN(native.copies); i++)
        workspace_release(&native.copies[i]);
}

static enum trial_status prepare(struct bench *bench, const struct entrant *entrant,
                                 struct error *err) {
    SCOPED(plan) *plan = NULL;
    double start_ms = clock_ms();
    native.workspace.root = bench->root;
    bool ok = native_plan(bench, entrant, PLAN_KERNEL, &plan, err) &&
              workspace_fit(&native.workspace, plan, err);
    bench_charge(bench, PHASE_BUFFERS, start_ms);
    return status_of(ok, NULL, err);
}

static enum trial_status load(struct bench *bench, struct contender *contender, struct error *err) {
    struct loaded_config *loaded = contender->loaded = xmalloc(sizeof *loaded);
    native.workspace.root = bench->root;
    json_decref(TAKE(native.nearby_shape));
    bool ok = native_load(bench, contender->entrant, loaded, err);
    if (ok) {
        contender->point = loaded->plan->point;
        racecheck_prepare(bench, loaded);
    }
    return status_of(ok, NULL, err);
}

static void unload(struct contender *contender) {
    native_unload(contender->loaded);
    free(contender->loaded);
}

static enum trial_status arrange(struct bench *bench, struct contender *contender,
                                 const struct scene *scene, struct arrangement *out,
                                 struct error *err) {
    struct loaded_config *loaded = contender->loaded;
    if (!scene->nearby)
        json_decref(TAKE(native.nearby_shape));
    else if (!native.nearby_shape)
        native.nearby_shape = loaded->nearby
                                  ? json_share(loaded->nearby_shape)
                                  : nearby_shape(bench, contender->entrant, scene->shortened);
    if (native.nearby_shape && !loaded->nearby) {
        loaded->nearby_shape = json_share(native.nearby_shape);
        loaded->nearby = xmalloc(sizeof *loaded->nearby);
        TRY_STEP(status_of(native_load(bench, contender->entrant, loaded->nearby, err), NULL, err));
    }
    native.workspace.scene = *scene;
    *out = workspace_arrangement(bench->platform, loaded->plan, scene);
    out->is_possible &= !scene->nearby || native.nearby_shape;
    return TRIAL_OK;
}

static enum trial_status launch(struct bench *bench, struct contender *contender, enum side side,
                                struct samples *times, struct error *err) {
    struct loaded_config *loaded = contender->loaded;
    AUTO_BUF struct buf complaint = {0};
    struct launch made = {0};
    if (side == SIDE_REFERENCE) {
        enum trial_status status = status_of(
            reference_launch(bench, contender->entrant, &complaint, err), &complaint, err);
        if (status == TRIAL_WRONG_RESULT) {
            error_format(err, ERROR_KERNEL, "it %s", complaint.data);
            error_format_hint(err, "check the buffers' sizes and roles in `args`");
        }
        return status;
    }
    loaded = native.nearby_shape ? loaded->nearby : loaded;
    native.launched = loaded->plan;
    bool ok = native.workspace.scene.at_once ? gauge_launch_at_once(bench, loaded, &complaint, err)
                                             : native_launch(bench, loaded, &made, &complaint, err);
    if (ok && times && made.trusted)
        samples_add(times, made.time_ms);
    bench->has_seen_threads = made.is_crowded && (bench->has_seen_threads || made.used_threads);
    return status_of(ok, &complaint, err);
}

static void forget(struct bench *bench, int slot) {
    (void)bench;
    kept_outputs_free(TAKE(native.slots[slot]));
}

static enum trial_status survey(struct bench *bench, int slot, struct outputs *out,
                                struct error *err) {
    const struct workspace *workspace = &native.workspace;
    double start_ms = clock_ms();
    if (slot != NO_SLOT)
        forget(bench, slot);
    bool wants_scales = slot != NO_SLOT && workspace->scene.input < INPUT_SPARSE;
    bool ok =
        outputs_survey(workspace, native.launched, wants_scales, out, err) &&
        (slot == NO_SLOT || outputs_keep(workspace, native.launched, &native.slots[slot], err));
    bench_charge(bench, PHASE_CHECK, start_ms);
    return status_of(ok, NULL, err);
}

static enum trial_status compare(struct bench *bench, int slot, const struct yardstick *yardsticks,
                                 struct difference *out, struct error *err) {
    double start_ms = clock_ms();
    bool ok = outputs_compare(native.slots[slot], &native.workspace, native.launched, yardsticks,
                              out, &bench->spoiled, err);
    for (int i = 1; ok && native.workspace.scene.at_once && i < bench->point.problem->streams;
         i++) {
        AUTO_FREE struct difference *other = xcalloc(MAX_OUTPUTS, sizeof *other);
        ok = outputs_compare(native.slots[slot], &native.copies[i - 1], native.launched, yardsticks,
                             other, &bench->spoiled, err);
        for (size_t k = 0; k < MAX_OUTPUTS; k++)
            if (other[k].outliers > out[k].outliers)
                out[k] = other[k];
    }
    bench_charge(bench, PHASE_CHECK, start_ms);
    if (!ok || !bench->spoiled)
        return status_of(ok, NULL, err);
    error_format(err, ERROR_KERNEL, "wrote to memory far outside its buffers");
    return TRIAL_WRONG_RESULT;
}

static enum trial_status find_ties(struct bench *bench, int slot, size_t output, char scores[64],
                                   struct error *err) {
    (void)bench;
    return status_of(outputs_find_ties(native.slots[slot], &native.workspace, native.launched,
                                       output, scores, err),
                     NULL, err);
}

static enum trial_status sample(struct bench *bench, struct contender *contender, double *time_ms,
                                struct error *err) {
    return status_of(native_time(bench, contender->loaded, time_ms, err), NULL, err);
}

static enum trial_status check_inputs(struct bench *bench, struct contender *contender,
                                      struct error *err) {
    (void)bench;
    const struct loaded_config *loaded = contender->loaded;
    AUTO_BUF struct buf complaint = {0};
    return status_of(workspace_check(&native.workspace, loaded->plan, &complaint, err), &complaint,
                     err);
}

static enum trial_status gauge(struct bench *bench, struct contender *contender,
                               enum objective_kind aim, double *cost, struct error *err) {
    return status_of(gauge_sample(bench, contender->loaded, aim, cost, err), NULL, err);
}

static enum trial_status annotate(struct bench *bench, struct contender *winner,
                                  struct reply *reply, struct error *err) {
    struct loaded_config *loaded = winner->loaded;
    TRY_STEP(status_of(fingerprint_take(&native.workspace, loaded->plan, &reply->fingerprint, err),
                       NULL, err));
    if (!fingerprint_needs_second_launch(loaded->plan))
        return TRIAL_OK;
    TRY_STEP(launch(bench, winner, SIDE_CONTENDER, NULL, err));
    return status_of(
        fingerprint_drop_unsteady(reply->fingerprint, &native.workspace, loaded->plan, err), NULL,
        err);
}

static enum trial_status match_fingerprint(struct bench *bench, struct contender *contender,
                                           const json_t *fingerprint, struct raced_config *raced,
                                           struct error *err) {
    (void)bench;
    static struct buf difference; /* the reply borrows it */
    const struct loaded_config *loaded = contender->loaded;
    buf_truncate(&difference, 0);
    bool ok = fingerprint_compare(fingerprint, &native.workspace, loaded->plan,
                                  &raced->answer_status, &difference, err);
    raced->message = raced->answer_status == ANSWER_SAME ? NULL : buf_text(&difference);
    return status_of(ok, NULL, err);
}

const struct executor native_executor = {
    .overhead = 1,
    .start = start,
    .open = open_device,
    .close = close_tuning,
    .prepare = prepare,
    .load = load,
    .unload = unload,
    .arrange = arrange,
    .launch = launch,
    .survey = survey,
    .compare = compare,
    .forget = forget,
    .find_ties = find_ties,
    .sample = sample,
    .check_inputs = check_inputs,
    .gauge = gauge,
    .start_racecheck = racecheck_start,
    .end_racecheck = racecheck_end,
    .annotate = annotate,
    .match_fingerprint = match_fingerprint,
};
