#include "compile/worker/worker.h"

#include "compile/worker/shortcut.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* Low enough to yield to the runners, and not so low that a busy host starves the compilers. */
enum { NICENESS = 5 };
enum { TOO_LARGE_KB = 2 << 20 };

/* Builds `count` of the batch's units, whose indexes it may reorder, in one compile. If that fails,
 * the configs that the errors name are built alone, which gives their true messages; if none is
 * named, halving finds them. One that then builds shows that the shortcut was at fault: false. */
static bool build_together(const struct worker_task *task, struct shortcut *shortcut, size_t *units,
                           size_t count) {
    if (!count)
        return true;
    AUTO_FREE bool *blamed = xcalloc(count, sizeof *blamed);
    enum shortcut_end end = shortcut_build(shortcut, task, units, count, blamed);
    if (end == SHORTCUT_BUILT || end == SHORTCUT_UNFIT)
        return end == SHORTCUT_BUILT;
    size_t rest = 0;
    for (size_t i = 0; i < count; i++) {
        if (!blamed[i] && count > 1)
            units[rest++] = units[i];
        else if (unit_build_alone(task, units[i]))
            return false;
    }
    size_t half = rest == count ? rest / 2 : 0;
    return build_together(task, shortcut, units, half) &&
           build_together(task, shortcut, units + half, rest - half);
}

/* False if the shortcut proves unfit for the file. */
static bool build_by_shortcut(const struct worker_task *task, struct shortcut *shortcut) {
    const struct batch_request *batch = &task->batch;
    AUTO_FREE bool *taken = xcalloc(batch->unit_count, sizeof *taken);
    AUTO_FREE size_t *units = xcalloc(batch->unit_count, sizeof *units);
    for (size_t first = 0; first < batch->unit_count; first++) {
        size_t count = 0;
        for (size_t i = first; i < batch->unit_count && (count || !taken[first]); i++) {
            if (!taken[i] && shortcut_can_join(shortcut, batch->units[first], batch->units[i])) {
                taken[i] = true;
                units[count++] = i;
            }
        }
        if (!build_together(task, shortcut, units, count))
            return false;
    }
    return true;
}

static void serve(const struct worker_task *task) {
    const struct batch_request *batch = &task->batch;
    struct shortcut *shortcut = batch->mode == MODE_ALONE ? NULL : shortcut_find(task);
    struct batch_reply reply = {.end = true, .unfit = batch->mode != MODE_ALONE && !shortcut};
    if (shortcut && (!batch->if_heavy || shortcut_is_heavy(shortcut))) {
        reply.unfit = !build_by_shortcut(task, shortcut);
        if (!reply.unfit && batch->time_fixed)
            reply.fixed_ms = shortcut_time_fixed(shortcut, task, batch->units[0]);
    } else {
        for (size_t i = 0; !reply.unfit && i < batch->unit_count; i++)
            unit_build_alone(task, i);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    reply.too_large = usage.ru_maxrss > TOO_LARGE_KB;
    channel_send(task->channel, batch_reply_write(&reply));
}

static void end_group(int number) {
    (void)number;
    kill(0, SIGKILL);
}

static void prepare_process(const struct worker_setup *setup) {
    /* When the parent dies, the compilers that this process started must end too. */
    signal(SIGUSR1, end_group);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    signal(SIGXFSZ, SIG_IGN);
    if (!setup->full_priority) {
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    }
    const char *path = getenv_or("PATH", "");
    AUTO_FREE char *wider = xprintf("%s%s/usr/local/bin:/usr/bin:/bin", path, *path ? ":" : "");
    setenv("PATH", wider, true);
    setenv("TMPDIR", setup->scratch, true);
    setenv("LC_ALL", "C", true);
    setenv("CUDA_CACHE_DISABLE", "1", true);
    /* These would change the code without changing its key. */
    unsetenv("NVCC_PREPEND_FLAGS");
    unsetenv("NVCC_APPEND_FLAGS");
    unsetenv("NVRTC_APPEND_FLAGS");
}

void worker_main(struct channel *channel, void *setup) {
    prepare_process(setup);
    for (json_t *message; (message = channel_wait(channel)); json_decref(message)) {
        struct worker_task task = {setup, channel, batch_request_read(message)};
        serve(&task);
        batch_request_release(&task.batch);
    }
}
