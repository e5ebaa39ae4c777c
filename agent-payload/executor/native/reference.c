#include "executor/native/native_parts.h"

#include "base/clock.h"
#include "base/fs.h"

#include <inttypes.h>

/* Outputs are stashed only where computing them again would take clearly longer than a disk. */
#define STASH_AFTER_MS 100.0
#define STASH_BYTES_PER_MS 200e3

static bool run_steps(struct bench *bench, const struct workspace *workspace,
                      const struct plan *plan, const struct binary *binary, struct error *err) {
    const struct platform *platform = workspace->platform;
    void *bound = NULL;
    if (!platform->bind(plan, binary, &bound, err))
        return false;
    struct launch launch = {plan, workspace->buffers, .first = true};
    bench_enter(bench, STAGE_REFERENCE);
    bool ok = platform->run(bound, &launch, err);
    bench_lift_deadline(bench);
    platform->unbind(bound);
    return ok;
}

static bool run_in(struct bench *bench, struct workspace *workspace, const struct plan *plan,
                   const struct binary *binary, struct error *err) {
    AUTO_BUF struct buf complaint = {0};
    if (!workspace_reset(workspace, plan, true, err) ||
        !run_steps(bench, workspace, plan, binary, err) ||
        !workspace_check(workspace, plan, &complaint, err))
        return false;
    if (!complaint.length)
        return true;
    error_set(err, ERROR_KERNEL, "it %s", buf_text(&complaint));
    return error_hint(err, "check the buffers' sizes and roles in `args`");
}

/* Fills are the same everywhere, so the host gets buffers of its own, with their guards. */
static bool run_on_host(struct bench *bench, const struct plan *plan, const struct binary *binary,
                        struct error *err) {
    struct workspace *device = &native.workspace;
    struct workspace host = {&cpu_platform, device->root, .second_poison = device->second_poison};
    bool ok = workspace_fit(&host, plan, err) && workspace_seal(&host, err) &&
              run_in(bench, &host, plan, binary, err);
    for (size_t i = 0; ok && i < plan->buffer_count; i++) {
        const void *output = (void *)host.buffers[i]; /* NOLINT(performance-no-int-to-ptr) */
        if (answer_covers(plan, i))
            ok = device->platform->upload(device->buffers[i], output, plan->buffers[i].size_bytes,
                                          err);
    }
    workspace_release(&host);
    return ok;
}

static size_t output_bytes(const struct plan *plan) {
    size_t total = 0;
    for (size_t i = 0; i < plan->buffer_count; i++)
        total += answer_covers(plan, i) ? plan->buffers[i].size_bytes : 0;
    return total;
}

/* Moves the outputs, end to end, between the workspace and `bytes`. */
static bool move_outputs(const struct workspace *workspace, const struct plan *plan, char *bytes,
                         bool upward, struct error *err) {
    for (size_t i = 0; i < plan->buffer_count; i++) {
        size_t size = plan->buffers[i].size_bytes;
        if (!answer_covers(plan, i))
            continue;
        if (upward ? !workspace->platform->upload(workspace->buffers[i], bytes, size, err)
                   : !workspace->platform->download(bytes, workspace->buffers[i], size, err))
            return false;
        bytes += size;
    }
    return true;
}

static bool unstash(const struct workspace *workspace, const struct plan *plan, const char *path) {
    AUTO_BUF struct buf outputs = {0};
    struct error ignored;
    return fs_read(path, output_bytes(plan), &outputs, &ignored) &&
           outputs.length == output_bytes(plan) &&
           move_outputs(workspace, plan, outputs.data, true, &ignored);
}

static bool stash(const struct workspace *workspace, const struct plan *plan, const char *path) {
    AUTO_FREE char *outputs = xmalloc(output_bytes(plan));
    AUTO_FREE char *dir = path_parent(path);
    struct error ignored;
    return move_outputs(workspace, plan, outputs, false, &ignored) &&
           fs_make_dirs(dir, 0700, &ignored) &&
           fs_replace(path, outputs, output_bytes(plan), 0600, &ignored);
}

static bool produce(struct bench *bench, const struct plan *plan, const struct binary *binary,
                    const char *stash_path, struct error *err) {
    struct workspace *workspace = &native.workspace;
    if (plan->point.problem->verify.kind == REFERENCE_FILES)
        return workspace_load_expected(workspace, plan, err);
    if (unstash(workspace, plan, stash_path))
        return true;
    double start_ms = clock_ms();
    if (plan->steps[0].on_host ? !run_on_host(bench, plan, binary, err)
                               : !run_in(bench, workspace, plan, binary, err))
        return false;
    if (clock_ms() - start_ms > STASH_AFTER_MS + (double)output_bytes(plan) / STASH_BYTES_PER_MS)
        stash(workspace, plan, stash_path);
    return true;
}

bool reference_answer(struct bench *bench, const struct entrant *entrant, uint64_t key,
                      struct answer **out, struct error *err) {
    SCOPED(plan) *plan = NULL;
    bench_enter(bench, STAGE_REFERENCE);
    bench_lift_deadline(bench);
    if (!native_plan(bench, entrant, PLAN_REFERENCE, &plan, err) || !native_fit(bench, plan, err))
        return false;
    double start_ms = clock_ms();
    AUTO_FREE char *stash_path = xprintf("%s/%016" PRIx64, bench->stash_dir, key);
    bool ok = produce(bench, plan, entrant->reference_binary, stash_path, err) &&
              answer_capture(&native.workspace, plan, out, err);
    bench_charge(bench, PHASE_REFERENCE, start_ms);
    return ok;
}
