#include "measure/runner.h"

#include "base/clock.h"
#include "base/text.h"
#include "executor/native/fingerprint.h"
#include "executor/native/gauge.h"
#include "measure/race.h"
#include "protocol/trial.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum { MOST_THROTTLED = 10, SWEEP_BURSTS = 5, TIMES_PER_FIGURE = 5 };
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
    const struct platform *platform = runner->setup->platform;
    enum disturbance cause = platform->disturbance ? platform->disturbance() : DISTURBED_NOT;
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
    double time_ms = 0;
    if (!bench_time(bench, contender, &time_ms, err))
        return false;
    samples_add(samples, time_ms);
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

static bool has_narrow_output(const struct plan *plan) {
    for (size_t i = 0; i < plan->buffer_count; i++) {
        enum scalar_type type = plan->buffers[i].type.scalar;
        if (plan->buffers[i].role == ROLE_OUT && !scalar_is_real(type) && scalar_bytes(type) <= 2)
            return true;
    }
    return false;
}

/* A narrow integer that was never written may look right under one poison, but not under both. */
static bool add_first_samples(struct bench *bench, struct contender *contender,
                              struct samples *samples, struct buf *complaint, struct error *err) {
    if (!add_checked_sample(bench, contender, samples, complaint, err))
        return false;
    if (complaint->length || !has_narrow_output(contender->plan))
        return true;
    bench->workspace.second_poison = true;
    bool ok = add_checked_sample(bench, contender, samples, complaint, err);
    bench->workspace.second_poison = false;
    return ok;
}

static bool add_gauged(struct bench *bench, struct contender *contender, enum objective_kind aim,
                       int count, struct samples *costs, struct buf *complaint, struct error *err) {
    for (int i = 0; i < count && !complaint->length; i++) {
        double cost = 0;
        if (!gauge_sample(bench, contender, aim, &cost, complaint, err))
            return false;
        samples_add(costs, cost);
    }
    return true;
}

static struct figures figures_of(const struct problem *problem, const struct samples *costs) {
    return objective_needs_figure(problem) && costs->count
               ? objective_figures(problem, samples_time_ms(costs))
               : (struct figures){0};
}

static bool gauge_trial(struct bench *bench, struct contender *contender, struct findings *found,
                        struct error *err) {
    const struct problem *problem = bench->point.problem;
    struct samples costs = {0};
    if (!add_gauged(bench, contender, problem->aim,
                    problem->aim == AIM_THROUGHPUT ? SWEEP_BURSTS : 1, &costs, &found->complaint,
                    err))
        return false;
    struct figures figures = figures_of(problem, &costs);
    figures_to_json(&figures, found->reply);
    return true;
}

static bool sample_trial(struct runner *runner, struct contender *contender, double best_ms,
                         struct findings *found, struct error *err) {
    struct bench *bench = &runner->bench;
    struct samples samples = {0};
    if (!add_first_samples(bench, contender, &samples, &found->complaint, err))
        return false;
    double start_ms = clock_ms() - (samples.count ? samples.ms[0] : 0);
    bool has_unchecked_launches = objective_needs_figure(bench->point.problem);
    while (!found->complaint.length) {
        enum sampling_verdict verdict =
            samples_judge(&samples, best_ms, clock_ms() - start_ms,
                          sampling_rules_for(runner->setup->platform->shares_cores));
        if (verdict == SAMPLE_MORE) {
            has_unchecked_launches = true;
            if (!add_sample(bench, contender, &samples, err))
                return false;
        } else if (verdict == SAMPLE_ENOUGH && objective_needs_figure(bench->point.problem) &&
                   !gauge_trial(bench, contender, found, err)) {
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
    return found->complaint.length || !has_unchecked_launches ||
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

/* A race's entrants on the device. The race itself compares their costs. */
struct field {
    struct race race;
    struct contender contenders[MAX_ENTRANTS];
    struct samples times[MAX_ENTRANTS];
    const json_t *baseline; /* the winner of the gate's baseline, or NULL */
    size_t gated;           /* the entrant that it is */
    struct time_limit limit;
    double longest_ms; /* how long the race may get for its sake */
    double begun_ms;   /* how far into the race its samples were last started afresh */
};

static void add_time(struct field *field, size_t index, double time_ms) {
    const struct point *point = &field->contenders[index].plan->point;
    samples_add(&field->times[index], time_ms);
    if (!objective_needs_figure(point->problem))
        samples_add(&field->race.entrants[index].samples,
                    objective_cost(point, time_ms, &(struct figures){0}));
}

static bool run_lap(struct bench *bench, struct field *field, size_t index, struct buf *complaint,
                    struct error *err) {
    const struct problem *problem = bench->point.problem;
    bool gauged = objective_needs_figure(problem);
    bench_rest(bench);
    bench->watch->entrant = (int)index;
    for (int i = 0; i < (gauged ? TIMES_PER_FIGURE : 1); i++) {
        double time_ms = 0;
        if (!bench_time(bench, &field->contenders[index], &time_ms, err))
            return false;
        add_time(field, index, time_ms);
    }
    return !gauged || add_gauged(bench, &field->contenders[index], problem->aim, 1,
                                 &field->race.entrants[index].samples, complaint, err);
}

static size_t next_round(struct field *field, double spent_ms, size_t order[MAX_ENTRANTS]) {
    field->race.extended =
        field->baseline && spent_ms < field->longest_ms &&
        race_needs_extension(&field->times[field->gated], &field->limit, spent_ms);
    /* A short kernel can spend all its samples within one stall of the machine. */
    if (field->race.extended && field->times[field->gated].count == MAX_SAMPLES) {
        for (size_t i = 0; i < field->race.count; i++)
            field->race.entrants[i].samples.count = field->times[i].count = 0;
        field->begun_ms = spent_ms;
    }
    return race_next_round(&field->race, spent_ms - field->begun_ms, order);
}

static bool run_rounds(struct bench *bench, struct field *field, struct buf *complaint,
                       struct error *err) {
    struct race *race = &field->race;
    double start_ms = clock_ms() - bench->rested_ms;
    field->begun_ms = 0;
    for (size_t i = 0; i < race->count && !complaint->length; i++) {
        struct launch launch = {0};
        bench->watch->entrant = (int)i;
        race->entrants[i].samples.count = field->times[i].count = 0;
        if (!bench_check(bench, &field->contenders[i], &launch, complaint, err))
            return false;
        if (launch.trusted)
            add_time(field, i, launch.time_ms);
    }
    size_t order[MAX_ENTRANTS], count = 0;
    while (!complaint->length &&
           (count = next_round(field, clock_ms() - bench->rested_ms - start_ms, order)))
        for (size_t i = 0; i < count && !complaint->length; i++)
            if (!run_lap(bench, field, order[i], complaint, err))
                return false;
    return true;
}

/* Once more after many launches, from fresh inputs if any entrant spoiled them meanwhile. */
static bool check_winner(struct bench *bench, struct contender *winner, struct buf *complaint,
                         struct error *err) {
    AUTO_BUF struct buf anyones = {0};
    return workspace_check(&bench->workspace, winner->plan, &anyones, err) &&
           add_checked_sample(bench, winner, NULL, complaint, err);
}

/* Gives the winner. It is judged by the figures as reported, so that the record bears it out. */
static size_t report_field(const struct field *field, json_t *reply) {
    size_t winner = 0;
    double winner_cost = INFINITY, winner_ms = INFINITY;
    json_t *entrants = json_array();
    for (size_t i = 0; i < field->race.count; i++) {
        const struct point *point = &field->contenders[i].plan->point;
        const struct samples *times = &field->times[i];
        struct figures figures = figures_of(point->problem, &field->race.entrants[i].samples);
        double time_ms = in_whole_ns(samples_time_ms(times));
        double cost = objective_cost(point, time_ms, &figures);
        json_t *entrant = json_pack("{sf sf si}", "time_ms", time_ms, "error_ms",
                                    in_whole_ns(samples_error_ms(times)), "samples", times->count);
        json_set_real(entrant, "fastest_ms", in_whole_ns(times->ms[0]));
        figures_to_json(&figures, entrant);
        json_array_append_new(entrants, entrant);
        if (field->race.entrants[i].may_win &&
            objective_precedes(cost, time_ms, winner_cost, winner_ms)) {
            winner = i;
            winner_cost = cost;
            winner_ms = time_ms;
        }
    }
    json_object_set_new(reply, "entrants", entrants);
    json_set_int(reply, "winner", (int64_t)winner);
    return winner;
}

/* Under another objective, `timing.streams` only asks what the winner's throughput is. */
static bool add_throughput(struct bench *bench, struct contender *winner, json_t *entrant,
                           struct buf *complaint, struct error *err) {
    const struct problem *problem = bench->point.problem;
    struct samples costs = {0};
    if (!problem->streams || problem->aim == AIM_THROUGHPUT)
        return true;
    if (!add_gauged(bench, winner, AIM_THROUGHPUT, SWEEP_BURSTS, &costs, complaint, err))
        return false;
    figures_to_json(
        &(struct figures){.throughput = 1e3 / samples_time_ms(&costs), .streams = problem->streams},
        entrant);
    return true;
}

/* The winner's outputs lie in the workspace. */
static bool take_fingerprint(struct bench *bench, struct contender *winner, struct findings *found,
                             struct error *err) {
    json_t *fingerprint = NULL;
    if (!fingerprint_take(&bench->workspace, winner->plan, &fingerprint, err))
        return false;
    json_object_set_new(found->reply, "extras", json_pack("{so}", "answer", fingerprint));
    return !fingerprint_needs_second_launch(winner->plan) ||
           (add_checked_sample(bench, winner, NULL, &found->complaint, err) &&
            fingerprint_drop_unsteady(fingerprint, &bench->workspace, winner->plan, err));
}

static bool compare_fingerprint(struct bench *bench, struct field *field, size_t winner,
                                struct findings *found, struct error *err) {
    const json_t *fingerprint = json_object_get(field->baseline, "answer");
    if (!fingerprint)
        return true;
    struct contender *gated = &field->contenders[field->gated];
    json_t *record = json_array_get(json_object_get(found->reply, "entrants"), field->gated);
    bench->watch->entrant = (int)field->gated;
    return (field->gated == winner ||
            add_checked_sample(bench, gated, NULL, &found->complaint, err)) &&
           fingerprint_compare(fingerprint, &bench->workspace, gated->plan, record, err);
}

static bool inspect_winners(struct bench *bench, struct field *field, size_t winner,
                            struct findings *found, struct error *err) {
    struct contender *contender = &field->contenders[winner];
    const struct buf *complaint = &found->complaint;
    return check_winner(bench, contender, &found->complaint, err) &&
           (complaint->length || take_fingerprint(bench, contender, found, err)) &&
           (complaint->length || compare_fingerprint(bench, field, winner, found, err));
}

static bool hold_race(struct runner *runner, const json_t *entries, struct field *field,
                      struct findings *found, struct error *err) {
    struct bench *bench = &runner->bench;
    for (size_t i = 0; i < field->race.count; i++) {
        bench->watch->entrant = (int)i;
        field->race.entrants[i].may_win = json_get_bool(json_array_get(entries, i), "may_win");
        field->race.entrants[i].stays = json_get_bool(json_array_get(entries, i), "stays");
        if (!bench_load(bench, json_array_get(entries, i), &field->contenders[i], err))
            return false;
    }
    do {
        if (!run_rounds(bench, field, &found->complaint, err))
            return false;
    } while (!found->complaint.length && should_repeat(runner, found->reply));
    if (found->complaint.length)
        return true;

    size_t winner = report_field(field, found->reply);
    json_t *record = json_array_get(json_object_get(found->reply, "entrants"), winner);
    bench->watch->entrant = (int)winner;
    if (!inspect_winners(bench, field, winner, found, err))
        return false;
    if (found->complaint.length)
        return true;
    bench->watch->entrant = (int)winner;
    return add_throughput(bench, &field->contenders[winner], record, &found->complaint, err);
}

static bool run_race(struct runner *runner, const json_t *request, struct findings *found,
                     struct error *err) {
    const json_t *entries = json_object_get(request, "entries");
    AUTO_FREE struct field *field = xcalloc(1, sizeof *field);
    field->race.count = MIN(json_array_size(entries), MAX_ENTRANTS);
    field->race.budget_ms = json_get_real(request, "budget_ms", 0);
    field->longest_ms = json_get_real(request, "longest_ms", 0);
    for (size_t i = 0; i < field->race.count && !field->baseline; i++) {
        field->gated = i;
        field->baseline = json_object_get(json_array_get(entries, i), "baseline");
    }
    field->limit = time_limit_of(field->baseline, json_get_real(field->baseline, "fail_slower", 0));
    bool ok = hold_race(runner, entries, field, found, err);
    for (size_t i = 0; i < field->race.count; i++)
        contender_release(&field->contenders[i]);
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
    const struct platform *platform = runner->setup->platform;
    const json_t *utility = json_object_get(request, "chores");
    const char *op = json_get_text(request, "op", "");
    double start_ms = clock_ms();
    bench_pace(&runner->bench, json_get_real(request, "max_load", 1));
    bench_enter(&runner->bench, STAGE_SETUP);
    runner->opened = runner->opened || platform->open(runner->setup->device_id, err);
    if (!runner->opened || (utility && !platform->take_utility(utility, err)))
        return false;
    bench_charge(&runner->bench, PHASE_OPEN, start_ms);
    if (json_get_bool(request, "wary") && platform->disturbance() == DISTURBED_BY_FOREIGN_WORK) {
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
    runner.bench =
        (struct bench){runner.setup->watch, .workspace.platform = runner.setup->platform};
    /* A kernel that complains on every launch must not fill the job's log. */
    int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nothing, STDERR_FILENO);

    struct error err = {0};
    double start_ms = clock_ms();
    bool loaded = runner.setup->platform->load(&runner.setup->device_mode, &err), last = false;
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
        if (runner.bench.rested_ms > 0)
            json_set_real(found.reply, "rested_ms", runner.bench.rested_ms);
        json_object_set_new(found.reply, "phases", take_phases(&runner.bench));
        channel_send(channel, found.reply);
        buf_release(&found.complaint);
        json_decref(request);
    }
}
