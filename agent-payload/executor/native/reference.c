#include "executor/native/native_parts.h"

#include "base/clock.h"
#include "base/fs.h"

#include <inttypes.h>

/* Outputs are stashed only where computing them again would take clearly longer than a disk. */
#define STASH_AFTER_MS 100.0
#define STASH_BYTES_PER_MS 200e3

void reference_unload(void) {
    if (native.reference_bound)
        native.reference_platform->unbind(TAKE(native.reference_bound));
}

static bool run_in(struct bench *bench, struct workspace *workspace, const struct plan *plan,
                   const struct binary *binary, struct buf *complaint, struct error *err) {
    void *bound = NULL;
    if (!workspace->platform->bind(plan, binary, &bound, err))
        return false;
    /* Its code stays loaded, so that what it remembers between launches is the same whichever
     * configs are loaded beside it. */
    reference_unload();
    native.reference_bound = bound;
    native.reference_platform = workspace->platform;
    struct launch launch = {plan, .first = true, .is_checked = true};
    return native_run(bench, workspace, bound, STAGE_REFERENCE, &launch, complaint, err);
}

/* Fills are the same everywhere, so the host gets buffers of its own, with their guards. */
static bool run_on_host(struct bench *bench, const struct plan *plan, const struct binary *binary,
                        struct buf *complaint, struct error *err) {
    struct workspace *device = &native.workspace;
    if (device->platform == &cpu_platform)
        return run_in(bench, device, plan, binary, complaint, err);
    struct workspace host = {&cpu_platform, device->root, .scene = device->scene, .is_brief = true};
    bool ok =
        workspace_seal(&host, plan, err) && run_in(bench, &host, plan, binary, complaint, err);
    for (size_t i = 0; ok && i < plan->buffer_count; i++) {
        const void *output = (void *)host.buffers[i]; /* NOLINT(performance-no-int-to-ptr) */
        if (buffer_is_output(&plan->buffers[i]))
            ok = device->platform->upload(device->buffers[i], output, plan->buffers[i].size_bytes,
                                          err);
    }
    workspace_release(&host);
    return ok;
}

static size_t output_bytes(const struct plan *plan) {
    size_t total = 0;
    for (size_t i = 0; i < plan->buffer_count; i++)
        total += buffer_is_output(&plan->buffers[i]) ? plan->buffers[i].size_bytes : 0;
    return total;
}

/* Moves the outputs, end to end, between the workspace and `bytes`. */
static bool move_outputs(const struct workspace *workspace, const struct plan *plan, char *bytes,
                         bool upward, struct error *err) {
    for (size_t i = 0; i < plan->buffer_count; i++) {
        size_t size = plan->buffers[i].size_bytes;
        if (!buffer_is_output(&plan->buffers[i]))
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

static bool compute(struct bench *bench, const struct plan *plan, const struct entrant *entrant,
                    struct buf *complaint, struct error *err) {
    struct workspace *workspace = &native.workspace;
    const struct scene *scene = &workspace->scene;
    AUTO_FREE char *stash_path = xprintf(
        "%s/%.16s-%d-%" PRId64 "-%d%d", bench->stash_dir, json_digest(entrant->reference).hex,
        scene->input, scene->changed_edge, scene->second_poison, scene->nearby + scene->shortened);
    if (unstash(workspace, plan, stash_path))
        return true;
    double start_ms = clock_ms();
    const struct binary *binary = entrant->reference_binary;
    if (plan->steps[0].on_host ? !run_on_host(bench, plan, binary, complaint, err)
                               : !run_in(bench, workspace, plan, binary, complaint, err))
        return false;
    if (!complaint->length &&
        clock_ms() - start_ms > STASH_AFTER_MS + (double)output_bytes(plan) / STASH_BYTES_PER_MS)
        stash(workspace, plan, stash_path);
    return true;
}

bool reference_launch(struct bench *bench, const struct entrant *entrant, struct buf *complaint,
                      struct error *err) {
    bench_enter(bench, STAGE_REFERENCE);
    bench_lift_deadline(bench);
    plan_free(TAKE(native.reference_plan));
    if (!native_plan(bench, entrant, PLAN_REFERENCE, &native.reference_plan, err))
        return false;
    const struct plan *plan = native.launched = native.reference_plan;
    if (!native_fit(bench, plan, err) ||
        (plan->step_count && !compute(bench, plan, entrant, complaint, err)))
        return false;
    double start_ms = clock_ms();
    bool ok = workspace_load_expected(&native.workspace, plan, err);
    bench_charge(bench, PHASE_REFERENCE, start_ms);
    return ok;
}
