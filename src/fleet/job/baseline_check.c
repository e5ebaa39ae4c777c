/* Whether a baseline's winner has held, as a `baseline` event. */
#include "fleet/job/job_driver.h"

#include "base/text.h"
#include "protocol/result.h"
#include "protocol/time_limit.h"

#include <math.h>
#include <string.h>

enum baseline_status {
    BASELINE_OK,
    BASELINE_SLOWER, /* from here, regressions */
    BASELINE_CHANGED,
    BASELINE_FAILED,
    BASELINE_NOT_IN_SPACE,
    BASELINE_INCOMPARABLE, /* from here, what cannot be told */
    BASELINE_UNDECIDED,
    BASELINE_UNMEASURED,
    BASELINE_MISSING,
};
static const char *const status_names[] = {"ok",        "slower",       "changed",
                                           "failed",    "not_in_space", "incomparable",
                                           "undecided", "unmeasured",   "missing"};

struct config_lookup {
    const struct problem *problem;
    struct config config;
    json_t *failure; /* its latest trial, if that is not ok */
};

static bool is_sought(const struct config_lookup *lookup, const json_t *json) {
    struct config config;
    return config_from_json(lookup->problem, json, &config) &&
           memcmp(&config, &lookup->config, sizeof config) == 0;
}

static bool read_failure(void *context, json_t *trial) {
    struct config_lookup *lookup = context;
    if (trial_status_named(json_get_text(trial, "status", "")) != TRIAL_OK &&
        is_sought(lookup, json_object_get(trial, "config")))
        json_replace(&lookup->failure, trial);
    return true;
}

/* Which side's noise leaves a time undecided: today's, unless it would be so without that too. */
static const char *noisy_side(const struct time_limit *limit, double time_ms, double error_ms) {
    bool in_baseline = time_limit_judge(limit, time_ms, 0) == TIME_UNDECIDED;
    return in_baseline && fmax(limit->below_ms, limit->above_ms) > error_ms ? "baseline" : "today";
}

/* What is known to be worse goes before what cannot be told. */
static enum baseline_status compare(struct job *job, const struct problem *problem,
                                    const struct baseline_winner *winner,
                                    const struct raced_config *raced, json_t *event) {
    struct time_limit limit = time_limit_of(winner->document, job->baseline.fail_slower);
    double error_ms = isnan(raced->error_ms) ? INFINITY : raced->error_ms;
    enum time_verdict verdict = time_limit_judge(&limit, raced->time_ms, error_ms);
    enum answer_status answer = raced->answer_status ? raced->answer_status : ANSWER_INCOMPARABLE;
    if (!winner->answer)
        answer = text_equal(problem_verified(problem), "reference") ? ANSWER_SAME : ANSWER_UNKNOWN;
    json_set_real(event, "time_ms", raced->time_ms);
    json_set_real(event, "error_ms", error_ms);
    json_set_real(event, "change", raced->time_ms / limit.time_ms - 1);
    json_set_int(event, "samples", raced->samples);
    json_set_text(event, "answer_status", answer ? answer_status_names[answer] : "unknown");
    json_set_text(event, "message", raced->message);
    if (answer == ANSWER_UNKNOWN && problem->verify.kind == REFERENCE_DEFAULT)
        job_note(job, NULL, NOTE_WARNING,
                 "the baseline has no fingerprint of the answer of '%s', so only times were "
                 "compared; export it again to get one",
                 problem->name);
    if (answer == ANSWER_CHANGED)
        return BASELINE_CHANGED;
    if (verdict == TIME_SLOWER)
        return BASELINE_SLOWER;
    if (answer == ANSWER_INCOMPARABLE)
        return BASELINE_INCOMPARABLE;
    if (verdict == TIME_HOLDS)
        return BASELINE_OK;
    json_set_text(event, "noise", noisy_side(&limit, raced->time_ms, error_ms));
    return BASELINE_UNDECIDED;
}

/* Gives the event's `status`, and adds the fields that go with it. */
static enum baseline_status examine(struct job *job, struct job_tuning *tuning,
                                    const struct baseline_winner *winner, json_t *event) {
    struct config_lookup lookup = {tuning->problem};
    if (!tuning->problem->kind->has_plan) {
        job_note(job, NULL, NOTE_WARNING, "--baseline cannot race the kernels of a Python program");
        return BASELINE_UNMEASURED;
    }
    if (!baseline_entrant(winner, tuning, &lookup.config))
        return BASELINE_NOT_IN_SPACE;
    SCOPED(history) *history = NULL;
    if (!tuning_history(job, tuning, &history))
        return BASELINE_UNMEASURED;
    tuning_visit_known(job, tuning, history, read_failure, &lookup);
    AUTO_JSON json_t *failure = lookup.failure;
    if (failure) {
        json_set_text(event, "trial_status", json_get_text(failure, "status", ""));
        json_set_text(event, "message", json_get_text(failure, "message", ""));
        return BASELINE_FAILED;
    }
    /* Only a race of this job counts: another says nothing of today's machine, or this baseline. */
    struct winner best = {0};
    bool is_ours = history_winner(history, &best) && job_made(job, best.result);
    struct result result = result_from_json(is_ours ? best.result : NULL);
    for (size_t i = 0; i < result.entrant_count; i++) {
        if (is_sought(&lookup, result.entrants[i].config) && result.entrants[i].time_ms > 0) {
            json_set_bool(event, "disturbed", result.disturbed);
            return compare(job, tuning->problem, winner, &result.entrants[i], event);
        }
    }
    json_set_bool(event, "disturbed", false);
    return BASELINE_UNMEASURED;
}

/* Says what the baseline has instead, since a new name is the usual cause. */
static enum baseline_status explain_missing(const struct baseline *baseline,
                                            const struct job_tuning *tuning, json_t *event) {
    enum { MOST_LISTED = 4 };
    enum winner_key { KERNEL, DEVICE, SHAPE } depth = KERNEL; /* where the nearest ones differ */
    static const char *const keys[] = {"kernel", "device", "shape"};
    AUTO_STRINGS struct strings others = {0};
    for (size_t i = 0; i < baseline->count; i++) {
        const struct baseline_winner *winner = &baseline->winners[i];
        enum winner_key at = KERNEL;
        if (text_equal(winner->kernel, tuning->problem->name))
            at = text_equal(winner->device, tuning->device.name) ? SHAPE : DEVICE;
        if (at > depth) {
            strings_release(&others);
            depth = at;
        }
        AUTO_BUF struct buf other = {0};
        buf_printf(&other, "'%s", (const char *[]){winner->kernel, winner->device, ""}[at]);
        if (at == SHAPE)
            assignments_format(&other, winner->shape);
        buf_putc(&other, '\'');
        if (at == SHAPE && json_equal(winner->shape, tuning->shape))
            buf_printf(&other, " with %d SMs", (int)winner->sm_count);
        if (at == depth && others.count <= MOST_LISTED && !strings_contain(&others, other.data))
            strings_add(&others, others.count < MOST_LISTED ? other.data : "...");
    }
    AUTO_FREE char *list = strings_join(&others, ", ");
    AUTO_FREE char *message = xprintf("the baseline lacks this %s, and has %s", keys[depth], list);
    json_set_text(event, "message", message);
    return BASELINE_MISSING;
}

void baseline_judge(struct job *job, struct job_tuning *tuning) {
    const struct baseline_winner *winner = baseline_winner_of(&job->baseline, tuning);
    if (!job->baseline.count || tuning->problem->kind->discovers_kernels ||
        (!winner && tuning->finish.end == END_SKIPPED))
        return;
    json_t *event = tuning_new_event(tuning, "baseline");
    json_set_shared(event, "config", winner ? winner->config : NULL);
    json_set_real(event, "baseline_ms", winner ? winner->time_ms : NAN);
    json_set_real(event, "baseline_error_ms", winner ? winner->error_ms : NAN);
    json_set_real(event, "fail_slower", job->baseline.fail_slower);
    json_object_update_new(event, json_pack("{sn sn sn}", "time_ms", "error_ms", "change"));
    enum baseline_status status = winner ? examine(job, tuning, winner, event)
                                         : explain_missing(&job->baseline, tuning, event);
    json_set_text(event, "status", status_names[status]);
    job->regressions += status >= BASELINE_SLOWER && status < BASELINE_INCOMPARABLE;
    job->unmeasured += status >= BASELINE_INCOMPARABLE;
    job_tell(job, event);
}

void baseline_note_unchecked(struct job *job) {
    const struct baseline *baseline = &job->baseline;
    size_t unchecked = 0;
    for (size_t i = 0; i < baseline->count; i++) {
        bool checked = false;
        for (size_t k = 0; k < job->state.tuning_count && !checked; k++)
            checked = baseline_winner_is_for(&baseline->winners[i], job->state.tunings[k]);
        unchecked += !checked;
    }
    if (unchecked && job->state.all_surveyed)
        job_note(job, NULL, unchecked == baseline->count ? NOTE_WARNING : NOTE_NOTICE,
                 "%zu of the baseline's %zu winners are for other kernels, devices or shapes, and "
                 "were not checked",
                 unchecked, baseline->count);
}
