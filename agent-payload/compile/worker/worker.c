#include "compile/worker/worker.h"

#include "compile/worker/shortcut.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Low enough to yield to the runners, and not so low that a busy host starves the compilers. */
enum { NICENESS = 5 };
enum { RETIRING_KB = 2 << 20 };

struct shift {
    struct unit_builder builder;
    struct channel *channel;
    struct shortcut *shortcut;
    bool unfit;
};

/* Indexes into the job's modules. */
struct selection {
    size_t *items, count;
};

static const json_t *module_at(const struct shift *shift, size_t index) {
    return json_array_get(json_object_get(shift->builder.job, "modules"), index);
}

static json_t *recipe_at(const struct shift *shift, size_t index) {
    return json_object_get(module_at(shift, index), "recipe");
}

/* A failure may come of something that the key cannot see, such as a missing library, so it is
 * remembered only within the job. */
static void report(const struct shift *shift, size_t index, json_t *outcome) {
    AUTO_FREE char *name = outcome_name(json_get_text(module_at(shift, index), "key", ""),
                                        (enum way)json_get_int(outcome, "way", WAY_ALONE));
    enum trial_status status = outcome_status(outcome);
    if (status != TRIAL_HOST_FAULT)
        build_store_put(shift->builder.setup->store, name, outcome, status == TRIAL_OK);
    channel_send(shift->channel,
                 json_pack("{sI sO}", "module", (json_int_t)index, "outcome", outcome));
}

static bool build_alone(const struct shift *shift, size_t index) {
    AUTO_JSON json_t *outcome = unit_build_build_alone(&shift->builder, recipe_at(shift, index));
    report(shift, index, outcome);
    return outcome_status(outcome) == TRIAL_OK;
}

static void build_together(struct shift *shift, struct selection chosen);

/* The configs that the errors name are built alone, which gives their true messages; if none is
 * named, halving finds them. One that then builds shows that the shortcut was at fault. */
static void recover(struct shift *shift, struct selection chosen, const bool *blamed) {
    size_t spared = 0;
    for (size_t i = 0; i < chosen.count && !shift->unfit; i++) {
        if (blamed[i] || chosen.count == 1)
            shift->unfit = build_alone(shift, chosen.items[i]);
        else
            chosen.items[spared++] = chosen.items[i];
    }
    size_t half = spared == chosen.count ? spared / 2 : 0;
    build_together(shift, (struct selection){chosen.items, half});
    build_together(shift, (struct selection){chosen.items + half, spared - half});
}

static void build_together(struct shift *shift, struct selection chosen) {
    if (!chosen.count || shift->unfit)
        return;
    AUTO_JSON json_t *recipes = json_array();
    for (size_t i = 0; i < chosen.count; i++)
        json_array_append(recipes, recipe_at(shift, chosen.items[i]));
    struct attempt attempt;
    shortcut_build(shift->shortcut, &shift->builder, recipes, &attempt);
    shift->unfit = attempt.unfit;
    for (size_t i = 0; attempt.outcomes && i < chosen.count; i++)
        report(shift, chosen.items[i], json_array_get(attempt.outcomes, i));
    if (!attempt.outcomes)
        recover(shift, chosen, attempt.blamed);
    attempt_release(&attempt);
}

static void build_by_shortcut(struct shift *shift, size_t count) {
    AUTO_FREE bool *taken = xcalloc(count, sizeof *taken);
    AUTO_FREE size_t *items = xcalloc(count, sizeof *items);
    for (size_t first = 0; first < count; first++) {
        struct selection chosen = {items, 0};
        for (size_t i = first; i < count && (chosen.count || !taken[first]); i++) {
            if (!taken[i] &&
                shortcut_can_join(shift->shortcut, recipe_at(shift, first), recipe_at(shift, i))) {
                taken[i] = true;
                chosen.items[chosen.count++] = i;
            }
        }
        build_together(shift, chosen);
    }
}

static void serve(struct shift *shift) {
    const json_t *job = shift->builder.job;
    size_t count = json_array_size(json_object_get(job, "modules"));
    if (json_get_int(job, "way", WAY_ALONE) != WAY_ALONE) {
        shift->shortcut = shortcut_find(&shift->builder, recipe_at(shift, 0));
        shift->unfit = !shift->shortcut;
    }
    if (shift->shortcut && json_get_bool(job, "if_heavy") && !shortcut_is_heavy(shift->shortcut))
        shift->shortcut = NULL;
    if (shift->shortcut)
        build_by_shortcut(shift, count);
    for (size_t i = 0; !shift->shortcut && !shift->unfit && i < count; i++)
        build_alone(shift, i);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    json_t *end = json_pack("{sb sb sb}", "end", true, "unfit", shift->unfit, "retire",
                            usage.ru_maxrss > RETIRING_KB);
    if (shift->shortcut && !shift->unfit && json_get_bool(job, "time_fixed"))
        json_set_real(end, "fixed_ms",
                      shortcut_time_fixed(shift->shortcut, &shift->builder, recipe_at(shift, 0)));
    channel_send(shift->channel, end);
}

static void end_group(int number) {
    (void)number;
    kill(0, SIGKILL);
}

static void settle_in(const struct worker_setup *setup) {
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
    settle_in(setup);
    for (json_t *job; (job = channel_wait(channel)); json_decref(job))
        serve(&(struct shift){{setup, job}, channel});
}
