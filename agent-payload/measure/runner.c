#include "measure/runner.h"

#include "common/clock.h"
#include "common/text.h"
#include "common/trial.h"
#include "measure/race.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum { MOST_UNTRUSTED = 4, MOST_THROTTLED = 10 };
#define COOLING_MS 200.0

struct runner {
    const struct runner_setup *setup;
    struct bench bench;
    json_t *tuning_request; /* the first of this tuning, which the bench borrows from */
    bool opened;
    int throttled; /* measurements in a row that were thrown away */
};

/* What an op leaves: a complaint about a wrong result, or else its findings. */
struct findings {
    json_t *reply;
    struct buf complaint;
};

/* No timer here tells more than nanoseconds; further digits would only swell the records. */
static double in_whole_ns(double time_ms) {
    return fmax(round(time_ms * 1e6), 1) / 1e6;
}

/* Whether to measure again. A device that never stops throttling is measured as it is. */
static bool should_repeat(struct runner *runner, json_t *reply) {
    const struct backend *backend = runner->setup->backend;
    enum disturbance cause = backend->disturbance ? backend->disturbance() : DISTURBED_NOT;
    if (cause == DISTURBED_BY_FOREIGN_WORK)
        json_set_bool(reply, "disturbed", true);
    runner->throttled = cause == DISTURBED_BY_THROTTLING ? runner->throttled + 1 : 0;
    if (!runner->throttled || runner->throttled > MOST_THROTTLED)
        return false;
    clock_sleep_ms(COOLING_MS);
    return true;
}

static bool add_sample(struct bench *bench, struct contender *contender, struct samples *samples,
                       struct error *err) {
    struct launch launch = {0};
    for (int tries = 0; !launch.trusted && tries < MOST_UNTRUSTED; tries++)
        if (!bench_time(bench, contender, &launch, err))
            return false;
    samples_add(samples, launch.time_ms);
    return true;
}

/* The launch that is checked is also a sample, where its time can be trusted. */
static bool add_checked_sample(struct bench *bench, struct contender *contender,
                               struct samples *samples, struct buf *complaint, struct error *err) {
    struct launch launch = {0};
    if (!bench_check(bench, contender, &launch, complaint, err))
        return false;
    if (launch.trusted && samples)
        samples_add(samples, launch.time_ms);
    return true;
}

static bool sample_trial(struct runner *runner, struct contender *contender, double best_ms,
                         struct findings *found, struct error *err) {
    struct bench *bench = &runner->bench;
    struct samples samples = {0};
    if (!add_checked_sample(bench, contender, &samples, &found->complaint, err))
        return false;
    double start_ms = clock_ms() - (samples.count ? samples.ms[0] : 0);
    while (!found->complaint.length) {
        enum sampling_verdict verdict =
            samples_judge(&samples, best_ms, clock_ms() - start_ms,
                          sampling_rules_for(runner->setup->backend->shares_cores));
        if (verdict == SAMPLE_MORE) {
            if (!add_sample(bench, contender, &samples, err))
                return false;
        } else if (should_repeat(runner, found->reply)) {
            samples.count = 0;
            start_ms = clock_ms();
        } else {
            json_set_real(found->reply, "time_ms", in_whole_ns(samples_time_ms(&samples)));
            json_set_int(found->reply, "samples", samples.count);
            json_set_bool(found->reply, "pruned", verdict == SAMPLE_TOO_SLOW);
            break;
        }
    }
    /* A later launch that spoils an input must not be held against the next config. */
    return found->complaint.length || samples.count < 2 ||
           workspace_check(&bench->workspace, contender->plan, &found->complaint, err);
}

static bool run_trial(struct runner *runner, const json_t *request, struct findings *found,
                      struct error *err) {
    struct contender contender = {0};
    bool ok =
        bench_load(&runner->bench, json_object_get(request, "entry"), &contender, err) &&
        sample_trial(runner, &contender, json_get_real(request, "best_ms", INFINITY), found, err);
    contender_release(&contender);
    return ok;
}

static bool has_narrow_output(const struct plan *plan) {
    for (size_t i = 0; i < plan->buffer_count; i++) {
        enum scalar_type type = plan->buffers[i].type.scalar;
        if (plan->buffers[i].role == ROLE_OUT && !scalar_is_real(type) && scalar_bytes(type) <= 2)
            return true;
    }
    return false;
}

static bool run_rounds(struct bench *bench, struct contender *contenders, struct race *race,
                       struct buf *complaint, struct error *err) {
    double start_ms = clock_ms() - bench->rested_ms;
    for (size_t i = 0; i < race->count && !complaint->length; i++) {
        bench->watch->entrant = (int)i;
        race->entrants[i].samples.count = 0;
        if (!add_checked_sample(bench, &contenders[i], &race->entrants[i].samples, complaint, err))
            return false;
    }
    size_t order[MAX_ENTRANTS], count = 0;
    while (!complaint->length &&
           (count = race_next_round(race, clock_ms() - bench->rested_ms - start_ms, order))) {
        for (size_t i = 0; i < count; i++) {
            bench_rest(bench);
            bench->watch->entrant = (int)order[i];
            if (!add_sample(bench, &contenders[order[i]], &race->entrants[order[i]].samples, err))
                return false;
        }
    }
    return true;
}

/* Once more after many launches, from fresh inputs if any entrant spoiled them meanwhile. */
static bool check_winner(struct bench *bench, struct contender *winner, struct buf *complaint,
                         struct error *err) {
    AUTO_BUF struct buf anyones = {0};
    return workspace_check(&bench->workspace, winner->plan, &anyones, err) &&
           add_checked_sample(bench, winner, NULL, complaint, err);
}

static bool hold_race(struct runner *runner, const json_t *entries, struct contender *contenders,
                      struct race *race, struct findings *found, struct error *err) {
    struct bench *bench = &runner->bench;
    for (size_t i = 0; i < race->count; i++) {
        bench->watch->entrant = (int)i;
        race->entrants[i].may_win = json_get_bool(json_array_get(entries, i), "may_win");
        if (!bench_load(bench, json_array_get(entries, i), &contenders[i], err))
            return false;
        bench->workspace.second_poison |= has_narrow_output(contenders[i].plan);
    }
    do {
        if (!run_rounds(bench, contenders, race, &found->complaint, err))
            return false;
    } while (!found->complaint.length && should_repeat(runner, found->reply));
    if (found->complaint.length)
        return true;

    size_t winner = race_leader(race);
    json_t *entrants = json_array();
    for (size_t i = 0; i < race->count; i++) {
        const struct samples *samples = &race->entrants[i].samples;
        json_array_append_new(entrants, json_pack("{sf sf si}", "time_ms",
                                                  in_whole_ns(samples_time_ms(samples)), "error_ms",
                                                  in_whole_ns(samples_error_ms(samples)), "samples",
                                                  samples->count));
    }
    json_object_set_new(found->reply, "entrants", entrants);
    json_set_int(found->reply, "winner", (int64_t)winner);
    bench->watch->entrant = (int)winner;
    return check_winner(bench, &contenders[winner], &found->complaint, err);
}

static bool run_race(struct runner *runner, const json_t *request, struct findings *found,
                     struct error *err) {
    const json_t *entries = json_object_get(request, "entries");
    struct contender contenders[MAX_ENTRANTS] = {0};
    AUTO_FREE struct race *race = xcalloc(1, sizeof *race);
    race->count = MIN(json_array_size(entries), MAX_ENTRANTS);
    race->budget_ms = json_get_real(request, "budget_ms", 0);
    bench_pace(&runner->bench, json_get_real(request, "max_load", 1));
    bool ok = hold_race(runner, entries, contenders, race, found, err);
    json_set_real(found->reply, "rested_ms", runner->bench.rested_ms);
    for (size_t i = 0; i < race->count; i++)
        contender_release(&contenders[i]);
    runner->bench.workspace.second_poison = false;
    return ok;
}

static bool run_prepare(struct bench *bench, const json_t *request, struct error *err) {
    SCOPED(plan) *plan = NULL;
    double start_ms = clock_ms();
    bool ok = bench_plan(bench, json_object_get(request, "entry"), PLAN_KERNEL, &plan, err) &&
              workspace_fit(&bench->workspace, plan, err);
    bench_charge(bench, PHASE_BUFFERS, start_ms);
    return ok;
}

static void adopt_tuning(struct runner *runner, json_t *request) {
    struct bench *bench = &runner->bench;
    bench->limit_ms = json_get_real(request, "limit_ms", 0);
    bench->reference_limit_ms = json_get_real(request, "reference_limit_ms", 0);
    if (json_get_int(request, "tuning", 0) == json_get_int(runner->tuning_request, "tuning", -1))
        return;
    bench_release(bench);
    json_decref(runner->tuning_request);
    runner->tuning_request = json_incref(request);
    const struct task *task = &runner->setup->tasks[json_get_int(request, "task", 0)];
    bench->point = (struct point){task->problem, json_object_get(request, "shape"),
                                  device_traits_of(json_object_get(request, "device"))};
    bench->workspace.root = task->root;
    bench->stash_dir = json_get_text(request, "stash", "");
}

static bool carry_out(struct runner *runner, json_t *request, struct findings *found,
                      struct error *err) {
    const struct backend *backend = runner->setup->backend;
    const json_t *chores = json_object_get(request, "chores");
    const char *op = json_get_text(request, "op", "");
    double start_ms = clock_ms();
    bench_enter(&runner->bench, STAGE_SETUP);
    runner->opened = runner->opened || backend->open(runner->setup->device_id, err);
    if (!runner->opened || (chores && !backend->take_chores(chores, err)))
        return false;
    bench_charge(&runner->bench, PHASE_OPEN, start_ms);
    if (json_get_bool(request, "wary") && backend->disturbance() == DISTURBED_BY_FOREIGN_WORK) {
        json_set_bool(found->reply, "disturbed", true);
        json_set_bool(found->reply, "declined", true);
        return true;
    }
    adopt_tuning(runner, request);
    if (text_equal(op, "prepare"))
        return run_prepare(&runner->bench, request, err);
    return (text_equal(op, "race") ? run_race : run_trial)(runner, request, found, err);
}

static json_t *take_phases(struct bench *bench) {
    static const char *const names[] = {
        [PHASE_OPEN] = "opening the device", [PHASE_BUFFERS] = "filling buffers",
        [PHASE_REFERENCE] = "the reference", [PHASE_LOAD] = "loading kernels",
        [PHASE_CHECK] = "checking outputs",  [PHASE_LAUNCH] = "launches",
    };
    json_t *phases = json_object();
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        json_set_real(phases, names[i], bench->phase_ms[i]);
        bench->phase_ms[i] = 0;
    }
    return phases;
}

static enum trial_status status_of(enum error_kind kind) {
    if (kind == ERROR_SPEC)
        return TRIAL_LAUNCH_ERROR;
    return kind == ERROR_KERNEL ? TRIAL_CRASH : TRIAL_HOST_FAULT;
}

void runner_serve(struct channel *channel, void *setup) {
    struct runner runner = {.setup = setup};
    runner.bench = (struct bench){runner.setup->watch, .workspace.backend = runner.setup->backend};
    /* A kernel that complains on every launch must not fill the job's log. */
    int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nothing, STDERR_FILENO);

    struct error err = {0};
    double start_ms = clock_ms();
    bool loaded = runner.setup->backend->load(&err), last = false;
    bench_charge(&runner.bench, PHASE_OPEN, start_ms);
    for (json_t *request; !last && (request = channel_wait(channel));) {
        struct findings found = {json_object()};
        enum trial_status status = TRIAL_OK;
        if (!loaded || !carry_out(&runner, request, &found, &err)) {
            status = status_of(err.kind);
            json_set_error(found.reply, &err);
        } else if (found.complaint.length) {
            status = TRIAL_WRONG_RESULT;
            json_set_text(found.reply, "message", buf_text(&found.complaint));
        }
        last = runner.bench.spoiled || status == TRIAL_CRASH || status == TRIAL_HOST_FAULT;
        json_set_text(found.reply, "status", trial_status_name(status));
        json_set_bool(found.reply, "last", last);
        json_object_set_new(found.reply, "phases", take_phases(&runner.bench));
        channel_send(channel, found.reply);
        buf_release(&found.complaint);
        json_decref(request);
    }
}
