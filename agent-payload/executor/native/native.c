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
    for (size_t i = 0; i < ARRAY_LEN(native.answers); i++)
        answer_free(TAKE(native.answers[i].answer));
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
    bool ok = native_load(bench, contender->entrant, loaded, err);
    if (ok)
        contender->point = loaded->plan->point;
    return status_of(ok, NULL, err);
}

static void unload(struct contender *contender) {
    native_unload(contender->loaded);
    free(contender->loaded);
}

static enum trial_status check_once(struct bench *bench, struct loaded_config *loaded,
                                    struct samples *times, struct error *err) {
    AUTO_BUF struct buf complaint = {0};
    struct launch launch = {0};
    bool ok = native_check(bench, loaded, &launch, &complaint, err);
    if (ok && launch.trusted)
        samples_add(times, launch.time_ms);
    return status_of(ok, &complaint, err);
}

static bool has_narrow_output(const struct plan *plan) {
    for (size_t i = 0; i < plan->buffer_count; i++) {
        enum scalar_type type = plan->buffers[i].type.scalar;
        if (plan->buffers[i].role == ROLE_OUT && !scalar_is_real(type) && scalar_bytes(type) <= 2)
            return true;
    }
    return false;
}

static enum trial_status check(struct bench *bench, struct contender *contender,
                               enum check_depth depth, struct samples *times, struct error *err) {
    struct loaded_config *loaded = contender->loaded;
    AUTO_BUF struct buf anyones = {0}; /* finding damage is what has it filled again */
    if (depth == CHECK_AFRESH)
        TRY_STEP(
            status_of(workspace_check(&native.workspace, loaded->plan, &anyones, err), NULL, err));
    TRY_STEP(check_once(bench, loaded, times, err));
    if (depth != CHECK_FIRST || !has_narrow_output(loaded->plan))
        return TRIAL_OK;
    /* A narrow integer that was never written may look right under one poison, but not both. */
    native.workspace.second_poison = true;
    enum trial_status status = check_once(bench, loaded, times, err);
    native.workspace.second_poison = false;
    return status;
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
    AUTO_BUF struct buf complaint = {0};
    return status_of(gauge_sample(bench, contender->loaded, aim, cost, &complaint, err), &complaint,
                     err);
}

static enum trial_status annotate(struct bench *bench, struct contender *winner,
                                  struct reply *reply, struct error *err) {
    struct loaded_config *loaded = winner->loaded;
    TRY_STEP(status_of(fingerprint_take(&native.workspace, loaded->plan, &reply->fingerprint, err),
                       NULL, err));
    if (!fingerprint_needs_second_launch(loaded->plan))
        return TRIAL_OK;
    TRY_STEP(check_once(bench, loaded, &(struct samples){0}, err));
    return status_of(
        fingerprint_drop_unsteady(reply->fingerprint, &native.workspace, loaded->plan, err), NULL,
        err);
}

static enum trial_status compare(struct bench *bench, struct contender *contender,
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
    .check = check,
    .sample = sample,
    .check_inputs = check_inputs,
    .gauge = gauge,
    .annotate = annotate,
    .compare = compare,
};
