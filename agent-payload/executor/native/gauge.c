/* Measures what a time does not tell: the tail, the energy and the throughput. */
#include "executor/native/native_parts.h"

#include "base/clock.h"
#include "measure/samples.h"

#include <math.h>

/* Of 200 times, the second longest lies on average at the 99th percentile. */
enum { TAIL_LAUNCHES = 200, MOST_QUEUED = 512 };
#define BATCH_MS 10.0

static bool sample_tail(struct bench *bench, struct loaded_config *loaded, double *p99_ms,
                        struct error *err) {
    struct samples samples = {0};
    while (samples.count < TAIL_LAUNCHES) {
        double time_ms = 0;
        bench_rest(bench);
        if (!native_time(bench, loaded, &time_ms, err))
            return false;
        samples_add(&samples, time_ms);
    }
    *p99_ms = samples.ms[TAIL_LAUNCHES - 2];
    return true;
}

static bool run_batch(struct bench *bench, struct loaded_config *loaded, size_t count,
                      struct error *err) {
    struct launch launch = {loaded->plan, native.workspace.buffers};
    bench_enter(bench, STAGE_KERNEL);
    for (size_t i = 0; i < count; i++)
        if (!workspace_reset(&native.workspace, loaded->plan, false, err) ||
            !loaded->platform->repeat(loaded->bound, &launch, err))
            return false;
    return loaded->platform->wait(err);
}

/* The counter moves only some ten times a second, so the kernel runs back to back until the mean
 * power is known. That power, times the time that a launch took there, is its energy. */
static bool sample_energy(struct bench *bench, struct loaded_config *loaded, double *joules,
                          struct error *err) {
    const struct platform *platform = loaded->platform;
    double time_ms = 0, launches = 0, watts = 0;
    if (!native_time(bench, loaded, &time_ms, err) || !platform->meter_start(err))
        return false;
    size_t batch = (size_t)fmin(ceil(BATCH_MS / time_ms), MOST_QUEUED);
    double start_ms = clock_ms();
    bool ok = true;
    do {
        ok = run_batch(bench, loaded, batch, err);
        launches += (double)batch;
    } while (ok && !platform->meter_is_done());
    double launch_s = (clock_ms() - start_ms) / launches / 1e3;
    bench_lift_deadline(bench);
    bench_charge(bench, PHASE_LAUNCH, start_ms);
    struct error unread;
    bool read = platform->meter_stop(&watts, ok ? err : &unread);
    *joules = watts * launch_s;
    return ok && read;
}

/* Each stream has buffers of its own, as independent requests would. */
static struct workspace *workspace_of(size_t stream) {
    if (!stream)
        return &native.workspace;
    struct workspace *copy = &native.copies[stream - 1];
    copy->platform = native.workspace.platform;
    copy->root = native.workspace.root;
    copy->is_brief = true;
    return copy;
}

static struct loaded_config *peer_of(struct loaded_config *loaded, size_t stream) {
    return stream ? &loaded->peers[stream - 1] : loaded;
}

static bool load_peers(struct bench *bench, struct loaded_config *loaded, size_t streams,
                       struct error *err) {
    loaded->peers = xcalloc(streams, sizeof *loaded->peers);
    while (loaded->peer_count + 1 < streams)
        if (!native_load(bench, loaded->entrant, &loaded->peers[loaded->peer_count++], err))
            return false;
    return true;
}

static bool launch_together(struct bench *bench, struct loaded_config *loaded, bool first,
                            struct launch *launches, struct error *err) {
    size_t streams = bench->point.problem->streams;
    void *bound[MAX_STREAMS];
    bench_lift_deadline(bench);
    for (size_t i = 0; i < streams; i++) {
        struct workspace *workspace = workspace_of(i);
        const struct loaded_config *peer = peer_of(loaded, i);
        if (!workspace_seal(workspace, peer->plan, err) ||
            !workspace_reset(workspace, peer->plan, first, err))
            return false;
        bound[i] = peer->bound;
        launches[i] = (struct launch){peer->plan, workspace->buffers, first};
    }
    double start_ms = clock_ms();
    bench->watch->deadline_ms = start_ms + bench->limit_ms * (double)streams;
    bool ok = loaded->platform->run_together(bound, launches, streams, err);
    bench_lift_deadline(bench);
    bench_charge(bench, PHASE_LAUNCH, start_ms);
    return ok;
}

bool gauge_launch_at_once(struct bench *bench, struct loaded_config *loaded, struct buf *complaint,
                          struct error *err) {
    size_t streams = bench->point.problem->streams;
    struct launch launches[MAX_STREAMS];
    bool ok = (loaded->peers || load_peers(bench, loaded, streams, err)) &&
              launch_together(bench, loaded, true, launches, err);
    for (size_t i = 0; ok && i < streams; i++)
        ok = workspace_check(workspace_of(i), loaded->plan, complaint, err);
    return ok;
}

static bool sample_throughput(struct bench *bench, struct loaded_config *loaded, double *each_ms,
                              struct error *err) {
    struct launch launches[MAX_STREAMS] = {0};
    for (int tries = 0; !launches->trusted && tries < MOST_UNTRUSTED; tries++)
        if (!launch_together(bench, loaded, false, launches, err))
            return false;
    *each_ms = launches->time_ms / bench->point.problem->streams;
    return true;
}

bool gauge_sample(struct bench *bench, struct loaded_config *loaded, enum objective_kind aim,
                  double *cost, struct error *err) {
    if (aim == AIM_THROUGHPUT)
        return sample_throughput(bench, loaded, cost, err);
    return (aim == AIM_P99 ? sample_tail : sample_energy)(bench, loaded, cost, err);
}
