#include "measure/runner.h"

#include "base/clock.h"
#include "measure/audit.h"
#include "measure/race.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum { MOST_THROTTLED = 10, SWEEP_BURSTS = 5, TIMES_PER_FIGURE = 5, REFUSED_SAMPLES = 5 };
#define COOLING_MS 200.0

struct runner {
    const struct runner_setup *setup;
    const struct executor *executor;
    struct bench bench;
    struct judge *judge;
    json_t *tuning_document; /* of this tuning's first request, which the bench borrows from */
    int64_t tuning;
    int throttled; /* measurements in a row that were thrown away */
    const struct request *request;
    struct reply reply;
    struct error *err; /* the reply's */
};

/* No timer here tells more than nanoseconds; further digits would only swell the records. */
static double in_whole_ns(double time_ms) {
    return fmax(round(time_ms * 1e6), 1) / 1e6;
}

/* The wall time that counts against a trial's or a race's allowance. */
static double working_ms(const struct runner *runner) {
    return (clock_ms() - runner->bench.rested_ms) / runner->executor->overhead;
}

static enum disturbance disturbance_of(struct runner *runner) {
    const struct platform *platform = runner->bench.platform;
    enum disturbance cause = platform->disturbance ? platform->disturbance() : DISTURBED_NOT;
    runner->reply.disturbed |= cause == DISTURBED_BY_FOREIGN_WORK;
    return cause;
}

/* Whether to measure again. A device that never stops throttling is measured as it is. */
static bool should_repeat(struct runner *runner) {
    bool throttles = disturbance_of(runner) == DISTURBED_BY_THROTTLING;
    runner->throttled = throttles ? runner->throttled + 1 : 0;
    if (!runner->throttled || runner->throttled > MOST_THROTTLED)
        return false;
    clock_sleep_ms(COOLING_MS);
    return true;
}

static enum trial_status check(struct runner *runner, struct contender *contender,
                               enum check_depth depth, struct samples *times) {
    return judge_check(runner->judge, contender, depth, times);
}

static enum trial_status add_gauged(struct runner *runner, struct contender *contender,
                                    enum objective_kind aim, int count, struct samples *costs) {
    if (count && aim == AIM_THROUGHPUT && !contender->ran_at_once)
        TRY_STEP(judge_streams(runner->judge, contender));
    contender->ran_at_once |= count && aim == AIM_THROUGHPUT;
    for (int i = 0; i < count; i++) {
        double cost = 0;
        TRY_STEP(runner->executor->gauge(&runner->bench, contender, aim, &cost, runner->err));
        samples_add(costs, cost);
    }
    return TRIAL_OK;
}

static struct raced_config summary_of(const struct problem *problem, const struct samples *times,
                                      const struct samples *costs) {
    struct raced_config summary = {.time_ms = in_whole_ns(samples_time_ms(times)),
                                   .error_ms = in_whole_ns(samples_error_ms(times)),
                                   .fastest_ms = in_whole_ns(times->ms[0]),
                                   .samples = times->count};
    if (objective_needs_figure(problem) && costs->count)
        summary.figures = objective_figures(problem, samples_time_ms(costs));
    return summary;
}

/* What a config that differs only in a way that may be right would gain. */
static enum trial_status time_refused(struct runner *runner, struct contender *contender) {
    struct error complaint = *runner->err;
    struct samples times = {0};
    TRY_STEP(answers_arrange(&runner->judge->answers, contender, (struct scene){0}));
    while (times.count < REFUSED_SAMPLES) {
        double time_ms = 0;
        TRY_STEP(runner->executor->sample(&runner->bench, contender, &time_ms, runner->err));
        samples_add(&times, time_ms);
    }
    runner->reply.entrants[0].time_ms = in_whole_ns(samples_time_ms(&times));
    *runner->err = complaint;
    return TRIAL_WRONG_RESULT;
}

static enum trial_status run_trial(struct runner *runner, struct contender *contender) {
    const struct executor *executor = runner->executor;
    const struct problem *problem = runner->bench.point.problem;
    const struct sampling_rules *rules = sampling_rules_for(runner->bench.platform->shares_cores);
    struct samples times = {0}, costs = {0};
    enum trial_status status = check(runner, contender, CHECK_FIRST, &times);
    if (status != TRIAL_OK)
        return *runner->reply.findings.remedy ? time_refused(runner, contender) : status;
    double start_ms = working_ms(runner) - (times.count ? times.ms[0] : 0);
    bool has_unchecked_launches = objective_needs_figure(problem);
    for (;;) {
        enum sampling_verdict verdict =
            samples_judge(&times, runner->request->best_ms, working_ms(runner) - start_ms, rules);
        if (verdict == SAMPLE_MORE) {
            double time_ms = 0;
            TRY_STEP(executor->sample(&runner->bench, contender, &time_ms, runner->err));
            samples_add(&times, time_ms);
            has_unchecked_launches = true;
            continue;
        }
        if (verdict == SAMPLE_ENOUGH && objective_needs_figure(problem))
            TRY_STEP(add_gauged(runner, contender, problem->aim,
                                problem->aim == AIM_THROUGHPUT ? SWEEP_BURSTS : 1, &costs));
        runner->reply.pruned = verdict == SAMPLE_TOO_SLOW;
        if (!should_repeat(runner))
            break;
        times.count = costs.count = 0;
        start_ms = working_ms(runner);
    }
    runner->reply.entrants[0] = summary_of(problem, &times, &costs);
    /* A later launch that spoils an input must not be held against the next config. */
    return has_unchecked_launches && executor->check_inputs
               ? executor->check_inputs(&runner->bench, contender, runner->err)
               : TRIAL_OK;
}

/* A race's entrants on the device. The race itself compares their costs. */
struct race_field {
    struct race race;
    struct contender *contenders;
    struct samples times[MAX_ENTRANTS];
    size_t gated;    /* the entrant that the request's `baseline` is about */
    double begun_ms; /* how far into the race its samples were last started afresh */
};

static void add_time(struct race_field *field, size_t index, double time_ms) {
    const struct point *point = &field->contenders[index].point;
    samples_add(&field->times[index], time_ms);
    if (!objective_needs_figure(point->problem))
        samples_add(&field->race.entrants[index].samples,
                    objective_cost(point, time_ms, &(struct figures){0}));
}

static void forget_times(struct race_field *field, double spent_ms) {
    for (size_t i = 0; i < field->race.count; i++)
        field->race.entrants[i].samples.count = field->times[i].count = 0;
    field->begun_ms = spent_ms;
}

/* Whatever fails from here on is that entrant's doing. */
static struct contender *turn_to(struct runner *runner, struct contender *contenders,
                                 size_t index) {
    runner->bench.watch->entrant = (int)index;
    return &contenders[index];
}

static enum trial_status run_lap(struct runner *runner, struct race_field *field, size_t index) {
    const struct problem *problem = runner->bench.point.problem;
    bool gauged = objective_needs_figure(problem);
    bench_rest(&runner->bench);
    struct contender *contender = turn_to(runner, field->contenders, index);
    for (int i = 0; i < (gauged ? TIMES_PER_FIGURE : 1); i++) {
        double time_ms = 0;
        TRY_STEP(runner->executor->sample(&runner->bench, contender, &time_ms, runner->err));
        add_time(field, index, time_ms);
    }
    return add_gauged(runner, contender, problem->aim, gauged,
                      &field->race.entrants[index].samples);
}

static size_t next_round(const struct request *request, struct race_field *field, double spent_ms,
                         size_t order[MAX_ENTRANTS]) {
    field->race.extended =
        request->baseline && spent_ms < request->longest_ms &&
        race_needs_extension(&field->times[field->gated], &request->limit, spent_ms);
    /* A short kernel can spend all its samples within one stall of the machine. */
    if (field->race.extended && field->times[field->gated].count == MAX_SAMPLES)
        forget_times(field, spent_ms);
    return race_next_round(&field->race, spent_ms - field->begun_ms, order);
}

static enum trial_status run_rounds(struct runner *runner, struct race_field *field) {
    double start_ms = working_ms(runner);
    forget_times(field, 0);
    for (size_t i = 0; i < field->race.count; i++) {
        struct samples checked = {0};
        enum check_depth depth =
            field->contenders[i].entrant->has_passed ? CHECK_AGAIN : CHECK_FIRST;
        TRY_STEP(check(runner, turn_to(runner, field->contenders, i), depth, &checked));
        if (checked.count)
            add_time(field, i, checked.ms[0]);
    }
    size_t order[MAX_ENTRANTS], count = 0;
    while ((count = next_round(runner->request, field, working_ms(runner) - start_ms, order)))
        for (size_t i = 0; i < count; i++)
            TRY_STEP(run_lap(runner, field, order[i]));
    return TRIAL_OK;
}

/* The winner is chosen by the figures as reported, so that the record bears it out. */
static void report_field(const struct race_field *field, struct reply *reply) {
    double winner_cost = INFINITY, winner_ms = INFINITY;
    for (size_t i = 0; i < field->race.count; i++) {
        const struct point *point = &field->contenders[i].point;
        struct raced_config *raced = &reply->entrants[i];
        *raced = summary_of(point->problem, &field->times[i], &field->race.entrants[i].samples);
        double cost = objective_cost(point, raced->time_ms, &raced->figures);
        if (field->race.entrants[i].may_win &&
            objective_precedes(cost, raced->time_ms, winner_cost, winner_ms)) {
            reply->winner = (int64_t)i;
            winner_cost = cost;
            winner_ms = raced->time_ms;
        }
    }
}

/* Under another objective, `timing.streams` only asks what the winner's throughput is. */
static enum trial_status add_throughput(struct runner *runner, struct contender *winner,
                                        struct figures *figures) {
    const struct problem *problem = runner->bench.point.problem;
    struct samples costs = {0};
    if (!problem->streams || problem->aim == AIM_THROUGHPUT)
        return TRIAL_OK;
    TRY_STEP(add_gauged(runner, winner, AIM_THROUGHPUT, SWEEP_BURSTS, &costs));
    figures->throughput = 1e3 / samples_time_ms(&costs);
    figures->streams = problem->streams;
    return TRIAL_OK;
}

static enum trial_status inspect_winners(struct runner *runner, struct race_field *field) {
    const struct executor *executor = runner->executor;
    struct reply *reply = &runner->reply;
    struct contender *winner = turn_to(runner, field->contenders, reply->winner);
    /* Finding that another's launches have spoiled an input is what has it filled again. */
    if (executor->check_inputs &&
        executor->check_inputs(&runner->bench, winner, runner->err) == TRIAL_HOST_FAULT)
        return TRIAL_HOST_FAULT;
    TRY_STEP(check(runner, winner, CHECK_AGAIN, NULL));
    if (executor->annotate)
        TRY_STEP(executor->annotate(&runner->bench, winner, reply, runner->err));

    const json_t *fingerprint = runner->request->fingerprint;
    if (fingerprint && executor->match_fingerprint) {
        struct contender *gated = turn_to(runner, field->contenders, field->gated);
        if (gated != winner)
            TRY_STEP(check(runner, gated, CHECK_AGAIN, NULL));
        TRY_STEP(executor->match_fingerprint(&runner->bench, gated, fingerprint,
                                             &reply->entrants[field->gated], runner->err));
    }
    return add_throughput(runner, turn_to(runner, field->contenders, reply->winner),
                          &reply->entrants[reply->winner].figures);
}

static enum trial_status run_race(struct runner *runner, struct contender *contenders) {
    const struct request *request = runner->request;
    AUTO_FREE struct race_field *field = xcalloc(1, sizeof *field);
    field->contenders = contenders;
    field->race.count = request->count;
    field->race.budget_ms = request->budget_ms;
    for (size_t i = request->count; i-- > 0;) {
        field->race.entrants[i].may_win = request->entrants[i].may_win;
        field->race.entrants[i].stays = request->entrants[i].stays;
        field->gated = request->entrants[i].stays ? i : field->gated;
    }
    do
        TRY_STEP(run_rounds(runner, field));
    while (should_repeat(runner));
    report_field(field, &runner->reply);
    return inspect_winners(runner, field);
}

static enum trial_status measure(struct runner *runner) {
    const struct executor *executor = runner->executor;
    const struct request *request = runner->request;
    struct contender contenders[MAX_ENTRANTS];
    enum trial_status status = TRIAL_OK;
    size_t count = 0;
    for (; status == TRIAL_OK && count < request->count; count++) {
        contenders[count] = (struct contender){&request->entrants[count], runner->bench.point};
        if (executor->load)
            status =
                executor->load(&runner->bench, turn_to(runner, contenders, count), runner->err);
    }
    if (status == TRIAL_OK && request->op == OP_AUDIT)
        status = audit_run(runner->judge, contenders, (audit_checks)request->checks);
    else if (status == TRIAL_OK)
        status =
            request->op == OP_RACE ? run_race(runner, contenders) : run_trial(runner, contenders);
    /* The next request finds the scene as a sample needs it. */
    struct answers *answers = &runner->judge->answers;
    if (request->op == OP_AUDIT && status == TRIAL_OK)
        status = answers_arrange(answers, contenders, (struct scene){0});
    for (size_t i = 0; executor->unload && i < count; i++)
        executor->unload(&contenders[i]);
    return status;
}

char *runner_stash_dir(const char *job_dir, int64_t tuning) {
    return xprintf("%s/stash/%" PRId64, job_dir, tuning);
}

static void adopt_tuning(struct runner *runner) {
    const struct request *request = runner->request;
    struct bench *bench = &runner->bench;
    bench->limit_ms = request->limit_ms;
    bench->reference_limit_ms = request->reference_limit_ms;
    runner->judge->answers.unusable_inputs = (unsigned)request->unusable_inputs;
    if (runner->tuning_document && request->tuning == runner->tuning)
        return;
    runner->executor->close(bench);
    answers_clear(&runner->judge->answers);
    json_decref(runner->tuning_document);
    free(bench->stash_dir);
    runner->tuning_document = json_incref(request->document);
    runner->tuning = request->tuning;
    const struct host_task *task = &runner->setup->tasks[request->task];
    bench->point = (struct point){task->problem, request->shape, device_of(request->device).traits};
    bench->root = task->root;
    bench->stash_dir = runner_stash_dir(runner->setup->job_dir, request->tuning);
}

static enum trial_status carry_out(struct runner *runner) {
    const struct executor *executor = runner->executor;
    const struct request *request = runner->request;
    struct bench *bench = &runner->bench;
    double start_ms = clock_ms();
    bench_pace(bench, request->max_load);
    bench_enter(bench, STAGE_SETUP);
    if (executor->open)
        TRY_STEP(executor->open(bench, request, runner->err));
    bench_charge(bench, PHASE_OPEN, start_ms);
    runner->reply.declined = request->wary && disturbance_of(runner) == DISTURBED_BY_FOREIGN_WORK;
    if (runner->reply.declined)
        return TRIAL_OK;
    adopt_tuning(runner);
    if (request->op != OP_PREPARE)
        return measure(runner);
    return executor->prepare ? executor->prepare(bench, request->entrants, runner->err) : TRIAL_OK;
}

static json_t *next_request(struct runner *runner, struct channel *channel) {
    if (runner->executor->idle)
        runner->executor->idle(&runner->bench, channel->fd);
    return channel_wait(channel);
}

void runner_serve(struct channel *channel, void *context) {
    const struct runner_setup *setup = context;
    struct runner runner = {setup, setup->executor, setup->bench};
    struct reply *reply = &runner.reply;
    runner.err = &reply->error;
    AUTO_FREE struct judge *judge = runner.judge = xcalloc(1, sizeof *judge);
    judge->findings = &reply->findings;
    judge->answers.executor = runner.executor;
    judge->answers.bench = &runner.bench;
    judge->answers.err = runner.err;
    /* A kernel that complains on every launch must not fill the job's log. */
    int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nothing, STDERR_FILENO);

    double start_ms = clock_ms();
    reply->status = runner.executor->start(&runner.bench, runner.err);
    bench_charge(&runner.bench, PHASE_OPEN, start_ms);
    for (bool last = false; !last;) {
        json_t *document = next_request(&runner, channel);
        if (!document)
            break;
        struct request request = request_from_json(document);
        runner.request = &request;
        if (reply->status == TRIAL_OK)
            reply->status = carry_out(&runner);
        if (reply->status == TRIAL_OK || reply->status == TRIAL_WRONG_RESULT)
            answers_trim(&judge->answers);
        reply->last = runner.bench.spoiled || reply->status == TRIAL_CRASH ||
                      reply->status == TRIAL_HOST_FAULT;
        reply->rested_ms = runner.bench.rested_ms;
        reply->spent = runner.bench.spent;
        channel_send(channel, reply_to_json(reply, request.count));
        request_release(&request);
        reply_release(reply);
        last = reply->last;
        *reply = (struct reply){0};
        runner.bench.spent = (struct profile){0};
    }
    json_decref(runner.tuning_document);
    free(runner.bench.stash_dir);
}
