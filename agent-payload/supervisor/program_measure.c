/* A runner's trials and races (measure/runner.h), with the shim doing the launches. */
#include "supervisor/discovery.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "model/python/python_problem.h"
#include "tuning/profile.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>

enum { TICK_MS = 20 };
#define FIRST_LAUNCH_MS 2e3 /* more for the reference, in which the framework warms up */
#define OVERHEAD_FACTOR 3.0 /* a sample through Python takes about that much longer */

struct errand {
    struct program *program;
    double limit_ms;
    struct outcome outcome;
    size_t launched; /* which of the latest order's configs */
};

static bool fail(struct errand *errand, enum trial_status status, const char *message) {
    errand->outcome.status = status;
    return error_set(&errand->outcome.error, status == TRIAL_HOST_FAULT ? ERROR_HOST : ERROR_KERNEL,
                     "%s", message);
}

static bool explain_death(struct errand *errand, bool in_compile) {
    int status = program_stop(errand->program);
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM))
        return fail(errand, TRIAL_HOST_FAULT,
                    "the program was killed from outside, perhaps for want of memory");
    AUTO_FREE char *message =
        xprintf("%s ended the program with %s", in_compile ? "compiling it" : "it",
                process_describe(status).text);
    return fail(errand, in_compile ? TRIAL_COMPILE_ERROR : TRIAL_CRASH, message);
}

static bool explain_overrun(struct errand *errand, bool in_launch) {
    program_stop(errand->program);
    AUTO_FREE char *message =
        xprintf("one launch took more than %s", text_of_ms(errand->limit_ms).text);
    return in_launch ? fail(errand, TRIAL_TIMEOUT, message)
                     : fail(errand, TRIAL_HOST_FAULT, "the program hung between launches");
}

static bool take_reply(struct errand *errand, json_t *reply, json_t **out) {
    enum trial_status status = trial_status_named(json_get_text(reply, "status", ""));
    if (status == TRIAL_CRASH)
        program_stop(errand->program);
    if (status != TRIAL_OK)
        return fail(errand, status, json_get_text(reply, "message", ""));
    if (out)
        *out = json_incref(reply);
    return true;
}

/* Takes the reference to `order`. `out` may be NULL. */
static bool ask(struct errand *errand, json_t *order, json_t **out) {
    struct program *program = errand->program;
    double deadline_ms = clock_ms() + OWN_WORK_LIMIT_MS;
    bool in_launch = false, in_compile = false, ended = false;
    program_send(program, order);
    while (!program->end && program->call->tuning.state == TUNING_ACTIVE) {
        bool overdue = clock_ms() > deadline_ms;
        AUTO_JSON json_t *message = program_listen(program, TICK_MS);
        const char *what = json_get_text(message, "say", "");
        if (text_equal(what, "reply"))
            return take_reply(errand, message, out);
        if (text_is_any(what, "compile launch landed")) {
            in_compile = text_equal(what, "compile");
            in_launch = text_equal(what, "launch");
            errand->launched = json_get_int(message, "at", 0);
            deadline_ms = clock_ms() + (in_launch ? errand->limit_ms : OWN_WORK_LIMIT_MS);
        } else if (message) {
            program_take_message(program, message);
        } else if (ended || overdue) {
            return ended ? explain_death(errand, in_compile) : explain_overrun(errand, in_launch);
        } else {
            ended = script_has_ended(&program->script);
        }
    }
    return fail(errand, TRIAL_HOST_FAULT, "the job was cancelled");
}

static const json_t *config_at(const json_t *entries, size_t index) {
    return json_object_get(json_array_get(entries, index), "config");
}

static bool check(struct errand *errand, const json_t *config) {
    return ask(errand, json_pack("{ss sO}", "op", "check", "config", config), NULL);
}

/* Launches each config once, and adds the times that can be trusted. */
static bool sample(struct errand *errand, json_t *configs, struct samples *const *into,
                   size_t count) {
    AUTO_JSON json_t *reply = NULL;
    if (!ask(errand, json_pack("{ss so}", "op", "time", "configs", configs), &reply))
        return false;
    for (size_t i = 0; i < count; i++) {
        double time_ms = json_number_value(json_array_get(json_object_get(reply, "times_ms"), i));
        if (time_ms >= 0)
            samples_add(into[i], fmax(time_ms, 1e-6));
    }
    return true;
}

static json_t *summary_of(const struct samples *samples) {
    json_t *summary = json_pack("{si}", "samples", samples->count);
    json_set_real(summary, "time_ms", round(samples_time_ms(samples) * 1e6) / 1e6);
    json_set_real(summary, "error_ms", round(samples_error_ms(samples) * 1e6) / 1e6);
    return summary;
}

static bool run_trial(struct errand *errand, const json_t *request) {
    const json_t *config = json_object_get(json_object_get(request, "entry"), "config");
    struct samples samples = {0};
    enum sampling_verdict verdict = SAMPLE_MORE;
    if (!check(errand, config))
        return false;
    for (double start_ms = clock_ms(); verdict == SAMPLE_MORE;) {
        if (!sample(errand, json_pack("[O]", config), (struct samples *[]){&samples}, 1))
            return false;
        verdict =
            samples_judge(&samples, json_get_real(request, "best_ms", INFINITY),
                          (clock_ms() - start_ms) / OVERHEAD_FACTOR, sampling_rules_for(false));
    }
    errand->outcome.reply = summary_of(&samples);
    json_set_bool(errand->outcome.reply, "pruned", verdict == SAMPLE_TOO_SLOW);
    return true;
}

static bool run_rounds(struct errand *errand, const json_t *entries, struct race *race) {
    size_t order[MAX_ENTRANTS], count = 0;
    for (double start_ms = clock_ms();
         (count = race_next_round(race, clock_ms() - start_ms, order));) {
        struct samples *into[MAX_ENTRANTS];
        json_t *configs = json_array();
        for (size_t i = 0; i < count; i++) {
            json_array_append_new(configs, json_share(config_at(entries, order[i])));
            into[i] = &race->entrants[order[i]].samples;
        }
        if (!sample(errand, configs, into, count)) {
            errand->outcome.entrant = order[MIN(errand->launched, count - 1)];
            return false;
        }
    }
    return true;
}

/* The race's times come last, and so overrule the sweep's. */
static void list_times(struct call *call, const json_t *entries, const struct race *race) {
    const struct entries *all = &call->tuning.entries;
    json_array_clear(call->times);
    for (size_t i = 0; i < all->count && !problem_is_open(call->problem); i++)
        if (entry_has_time(all->all[i]))
            json_array_append_new(
                call->times,
                json_pack("[of]", config_to_json(call->problem, &all->all[i]->trial.config),
                          all->all[i]->trial.time_ms));
    for (size_t i = 0; i < race->count; i++)
        json_array_append_new(call->times, json_pack("[Of]", config_at(entries, i),
                                                     samples_time_ms(&race->entrants[i].samples)));
}

static bool crown(struct errand *errand, const json_t *entries, const struct race *race) {
    struct call *call = errand->program->call;
    size_t winner = errand->outcome.entrant = race_leader(race);
    const json_t *config = config_at(entries, winner);
    AUTO_JSON json_t *files = NULL;
    if (!check(errand, config) ||
        !ask(errand,
             json_pack("{ss sO sf}", "op", "native", "config", config, "time_ms",
                       samples_time_ms(&race->entrants[winner].samples)),
             &files))
        return false;
    json_set_shared(call->extras, "native", json_object_get(files, "native"));
    json_t *entrants = json_array();
    for (size_t i = 0; i < race->count; i++)
        json_array_append_new(entrants, summary_of(&race->entrants[i].samples));
    errand->outcome.reply = json_pack("{so sI sO}", "entrants", entrants, "winner",
                                      (json_int_t)winner, "extras", call->extras);
    json_decref(call->choice);
    call->choice = json_share(config);
    list_times(call, entries, race);
    return true;
}

static bool run_race(struct errand *errand, const json_t *request) {
    const json_t *entries = json_object_get(request, "entries");
    AUTO_FREE struct race *race = xcalloc(1, sizeof *race);
    race->count = MIN(json_array_size(entries), MAX_ENTRANTS);
    race->budget_ms = OVERHEAD_FACTOR * json_get_real(request, "budget_ms", 0);
    for (size_t i = 0; i < race->count; i++) {
        errand->outcome.entrant = i;
        race->entrants[i].may_win = json_get_bool(json_array_get(entries, i), "may_win");
        if (!check(errand, config_at(entries, i)))
            return false;
    }
    return run_rounds(errand, entries, race) && crown(errand, entries, race);
}

static bool cannot_run(const struct entry *entry) {
    enum trial_status status = entry->trial.status;
    return entry->state == ENTRY_DONE && status != TRIAL_OK && status != TRIAL_WRONG_RESULT;
}

static void adopt_reference(struct call *call, const json_t *config, const json_t *reply) {
    const char *verified = json_get_text(reply, "verified", "off");
    if (text_equal(verified, "off") && call->problem->verify.kind != REFERENCE_OFF &&
        !json_object_get(call->extras, "verified")) {
        AUTO_FREE char *message =
            xprintf("'%s' is not verified: it changes none of the tensors that it is given, or "
                    "turns its own check off",
                    call->problem->name);
        tuning_note(&call->tuning, "warning", message);
    }
    json_set_text(call->extras, "verified", verified);
    call->has_reference = true;
    if (!call->choice)
        call->choice = json_share(config);
}

/* The reference is the first config of the list that runs. Tries one. */
static void try_reference(struct program *program, struct call *call) {
    struct tuning *tuning = &call->tuning;
    const struct config_table *rows = &call->problem->python->rows;
    bool is_last = call->reference_row + 1 == rows->count;
    struct config config = config_table_get(rows, call->reference_row);
    struct entry *entry = sweep_entry(tuning, &config);
    if (entry->state == ENTRY_DONE && entry->trial.status == TRIAL_TIMEOUT && !call->slow)
        call->slow = config_to_json(call->problem, &config);
    if (cannot_run(entry) && !is_last) {
        call->reference_row++;
        return;
    }
    struct errand errand = {program, tuning_timeout_s(tuning) * 1e3 + FIRST_LAUNCH_MS};
    AUTO_JSON json_t *json = config_to_json(call->problem, &config), *reply = NULL;
    bool ran = ask(&errand, json_pack("{ss sO}", "op", "reference", "config", json), &reply);
    if (program->end || tuning->state != TUNING_ACTIVE)
        return;
    struct error *err = &errand.outcome.error;
    if (ran) {
        adopt_reference(call, json, reply);
        return;
    }
    if (errand.outcome.status == TRIAL_TIMEOUT && !call->slow)
        call->slow = json_incref(json);
    if (errand.outcome.status != TRIAL_HOST_FAULT && entry->state != ENTRY_RUNNING)
        sweep_fail_entry(tuning, entry, errand.outcome.status, err->message);
    if (!is_last && errand.outcome.status != TRIAL_HOST_FAULT) {
        call->reference_row++;
        return;
    }
    error_format_context(err, "no config can serve as the reference; the last one tried gave %s",
                         trial_status_name(errand.outcome.status));
    json_decref(TAKE(call->choice));
    tuning_fail(tuning, err, NULL);
}

/* The first config is taken for right, so say when it stands nearly alone. */
static void doubt_reference(struct call *call) {
    const struct entries *entries = &call->tuning.entries;
    size_t right = 0, wrong = 0;
    for (size_t i = 0; i < entries->count; i++) {
        right += entry_has_time(entries->all[i]);
        wrong += entries->all[i]->state == ENTRY_DONE &&
                 entries->all[i]->trial.status == TRIAL_WRONG_RESULT;
    }
    AUTO_FREE char *message =
        xprintf("%zu configs of '%s' disagree with the first that runs, and only %zu agree; put a "
                "config that you trust first, or see --verify",
                wrong, call->problem->name, right);
    if (wrong > right)
        tuning_note(&call->tuning, "warning", message);
}

static void carry_out(struct program *program, struct call *call) {
    bool is_race = text_equal(json_get_text(call->request, "op", ""), "race"), used = call->used;
    struct errand errand = {program, json_get_real(call->request, "limit_ms", 0),
                            .outcome = {.request = call->request, .stage = STAGE_KERNEL}};
    double start_ms = clock_ms();
    (is_race ? run_race : run_trial)(&errand, call->request);
    AUTO_JSON json_t *reply = errand.outcome.reply;
    claim_count_work(program->claim, clock_ms() - start_ms);
    profile_add(program->job->profile, is_race ? "the final race" : "launches",
                clock_ms() - start_ms);
    call->used = call->attached;
    enum trial_status status = errand.outcome.status;
    bool repeats = status == TRIAL_HOST_FAULT ? !call->faulted : status == TRIAL_CRASH && used;
    call->faulted = repeats && (call->faulted || status == TRIAL_HOST_FAULT);
    if (repeats || program->end || call->tuning.state != TUNING_ACTIVE)
        return;
    if (is_race && reply)
        doubt_reference(call);
    tuning_take_outcome(&call->tuning, &errand.outcome);
    json_decref(TAKE(call->request));
}

bool measure_next(struct program *program) {
    struct call *call = program->call;
    if (!call->attached || call->tuning.state != TUNING_ACTIVE ||
        (!call->request && !tuning_has_work(&call->tuning)))
        return false;
    if (!call->has_reference) {
        double start_ms = clock_ms();
        try_reference(program, call);
        profile_add(program->job->profile, "the reference", clock_ms() - start_ms);
        return true;
    }
    call->request = call->request ? call->request : tuning_next_request(&call->tuning);
    if (call->request)
        carry_out(program, call);
    return call->request == NULL;
}
