#include "fleet/gate.h"

#include "cache/winners_file.h"
#include "common/problem_python.h"
#include "common/text.h"
#include "fleet/job_state.h"

#include <math.h>
#include <string.h>

#define DEFAULT_FAIL_SLOWER "5%"

static bool read_percent(const char *text, double *fraction, struct error *err) {
    AUTO_FREE char *number = xstrndup(text, strcspn(text, "%"));
    double percent = 0;
    if (text_equal(text + strlen(number), "%") && text_to_real(number, &percent) &&
        isfinite(percent) && percent >= 0) {
        *fraction = percent / 100;
        return true;
    }
    error_set(err, ERROR_USAGE, "--fail-slower: '%s' is not a percentage", text);
    return error_hint(err, "write it with its sign, such as 5%%");
}

bool gate_load(const struct strings *paths, const char *fail_slower, json_t **out,
               struct error *err) {
    if (fail_slower && !paths->count) {
        error_set(err, ERROR_USAGE, "--fail-slower has nothing to compare with");
        return error_hint(err, "add --baseline WINNERS.json");
    }
    AUTO_JSON json_t *winners = json_array();
    double fraction = 0;
    if (!read_percent(fail_slower ? fail_slower : DEFAULT_FAIL_SLOWER, &fraction, err))
        return false;
    for (size_t i = 0; i < paths->count; i++)
        if (!winners_file_read(paths->items[i], winners, err))
            return error_wrap(err, "--baseline");
    *out = paths->count ? json_pack("{sO sf}", "winners", winners, "fail_slower", fraction) : NULL;
    return true;
}

/* By more than `fraction` and the error bars. */
static bool is_slower(const json_t *baseline, const json_t *today, double fraction) {
    double before_ms = json_get_real(baseline, "time_ms", 0);
    double doubt_ms =
        hypot(json_get_real(baseline, "error_ms", 0), json_get_real(today, "error_ms", 0));
    return json_get_real(today, "time_ms", 0) - before_ms > fraction * before_ms + doubt_ms;
}

static const json_t *baseline_of(const struct job *job) {
    return json_object_get(job->settings, "baseline");
}

/* Slices of one GPU may share a name, and differ in their SMs. */
static bool is_for(const json_t *winner, const struct tuning *tuning) {
    int64_t sm_count = json_get_int(tuning->device, "sm_count", 0);
    return text_equal(json_get_text(winner, "kernel", ""), tuning->task->problem->name) &&
           json_equal(json_object_get(winner, "device"), json_object_get(tuning->device, "name")) &&
           json_get_int(winner, "sm_count", sm_count) == sm_count &&
           json_equal(json_object_get(winner, "shape"), tuning->shape);
}

static const json_t *winner_for(const struct job *job, const struct tuning *tuning) {
    const json_t *winners = json_object_get(baseline_of(job), "winners");
    for (size_t i = 0; i < json_array_size(winners); i++)
        if (is_for(json_array_get(winners, i), tuning))
            return json_array_get(winners, i);
    return NULL;
}

/* The default counts, though it may lie outside the searched values. */
static bool is_in_space(const struct tuning *tuning, const json_t *json, struct config *out) {
    const struct problem *problem = tuning->task->problem;
    SCOPED(space) *space = NULL;
    struct error ignored;
    struct config standard;
    return config_like_json(problem, json, out) &&
           space_new(problem, tuning->shape, device_traits_of(tuning->device), &space, &ignored) &&
           (space_contains(space, out) ||
            (space_default(space, &standard) && memcmp(&standard, out, sizeof *out) == 0));
}

json_t *gate_entrants(const struct job *job, const struct tuning *tuning) {
    const json_t *winner = winner_for(job, tuning);
    struct config config;
    if (!winner || tuning->task->problem->python ||
        !is_in_space(tuning, json_object_get(winner, "config"), &config))
        return NULL;
    return json_pack("[o]", config_to_json(tuning->task->problem, &config));
}

void gate_reopen(const struct job *job, struct tuning *tuning, const struct history *history) {
    AUTO_JSON json_t *entrants = gate_entrants(job, tuning);
    struct winner winner;
    tuning->only_race[0] = '\0';
    json_decref(TAKE(tuning->searched));
    if (!tuning->cached || !entrants || !history_winner(history, &winner))
        return;
    tuning->cached = false;
    tuning->searched = json_share(json_object_get(winner.result, "effort"));
    snprintf(tuning->only_race, sizeof tuning->only_race, "%s",
             json_get_text(tuning->searched, "end", "converged"));
}

struct inquiry {
    const struct problem *problem;
    struct config config;
    json_t *failure; /* its latest trial, if that is not ok */
};

static bool is_about(const struct inquiry *inquiry, const json_t *record) {
    struct config config;
    return config_from_json(inquiry->problem, json_object_get(record, "config"), &config) &&
           memcmp(&config, &inquiry->config, sizeof config) == 0;
}

static bool find_failure(void *context, json_t *trial) {
    struct inquiry *inquiry = context;
    if (!text_equal(json_get_text(trial, "status", ""), "ok") && is_about(inquiry, trial)) {
        json_decref(inquiry->failure);
        inquiry->failure = json_incref(trial);
    }
    return true;
}

/* Only a race of this job counts: an earlier one says nothing of today's machine. */
static const json_t *find_raced(const struct job *job, const struct inquiry *inquiry,
                                const json_t *result) {
    const json_t *entrants = json_object_get(result, "entrants");
    if (!text_starts(json_get_text(result, "stream", ""), job->id.text))
        return NULL;
    for (size_t i = 0; i < json_array_size(entrants); i++) {
        const json_t *entrant = json_array_get(entrants, i);
        if (is_about(inquiry, entrant) && json_get_real(entrant, "time_ms", 0) > 0)
            return entrant;
    }
    return NULL;
}

static const char *compare(const struct job *job, const json_t *winner, const json_t *raced,
                           json_t *event) {
    double time_ms = json_get_real(raced, "time_ms", NAN);
    json_set_real(event, "time_ms", time_ms);
    json_set_real(event, "error_ms", json_get_real(raced, "error_ms", NAN));
    json_set_real(event, "change", time_ms / json_get_real(winner, "time_ms", NAN) - 1);
    double fraction = json_get_real(baseline_of(job), "fail_slower", 0);
    return is_slower(winner, raced, fraction) ? "slower" : "ok";
}

/* Gives the event's `status`, and adds the fields that go with it. */
static const char *examine(struct job *job, struct tuning *tuning, const json_t *winner,
                           json_t *event) {
    struct inquiry inquiry = {tuning->task->problem};
    if (inquiry.problem->python) {
        job_note(job, NULL, "warning", "--baseline cannot race the kernels of a Python program");
        return "unmeasured";
    }
    if (!is_in_space(tuning, json_object_get(winner, "config"), &inquiry.config))
        return "not_in_space";
    SCOPED(history) *history = NULL;
    struct winner best = {0};
    if (!tuning_history(job, tuning, &history))
        return "unmeasured";
    tuning_visit_known(job, tuning, history, find_failure, &inquiry);
    AUTO_JSON json_t *failure = inquiry.failure;
    if (failure) {
        json_set_text(event, "trial_status", json_get_text(failure, "status", ""));
        json_set_text(event, "message", json_get_text(failure, "message", ""));
        return "failed";
    }
    const json_t *raced =
        history_winner(history, &best) ? find_raced(job, &inquiry, best.result) : NULL;
    json_set_bool(event, "disturbed", raced && json_get_bool(best.result, "disturbed"));
    return raced ? compare(job, winner, raced, event) : "unmeasured";
}

void gate_judge(struct job *job, struct tuning *tuning) {
    const json_t *winner = winner_for(job, tuning);
    if (!baseline_of(job) || problem_is_program(tuning->task->problem) ||
        (!winner && text_equal(json_get_text(tuning->finish, "end", ""), "skipped")))
        return;
    json_t *event = tuning_new_event(tuning, "baseline");
    json_set_shared(event, "config", json_object_get(winner, "config"));
    json_set_real(event, "baseline_ms", json_get_real(winner, "time_ms", NAN));
    json_set_real(event, "baseline_error_ms", json_get_real(winner, "error_ms", NAN));
    json_set_shared(event, "fail_slower", json_object_get(baseline_of(job), "fail_slower"));
    static const char *const measured[] = {"time_ms", "error_ms", "change"};
    for (size_t i = 0; i < ARRAY_LEN(measured); i++)
        json_object_set_new(event, measured[i], json_null());
    const char *status = winner ? examine(job, tuning, winner, event) : "missing";
    json_set_text(event, "status", status);
    if (text_equal(status, "unmeasured"))
        job->unmeasured += tuning->won; /* one that has not won counts as a failure already */
    else
        job->regressions += winner && !text_equal(status, "ok");
    job_tell(job, event);
}

void gate_note_unchecked(struct job *job) {
    const json_t *winners = json_object_get(baseline_of(job), "winners");
    size_t unchecked = 0;
    for (size_t i = 0; i < json_array_size(winners); i++) {
        bool checked = false;
        for (size_t k = 0; k < job->tuning_count && !checked; k++)
            checked = is_for(json_array_get(winners, i), job->tunings[k]);
        unchecked += !checked;
    }
    if (unchecked && job->gathered)
        job_note(job, NULL, unchecked == json_array_size(winners) ? "warning" : "notice",
                 "%zu of the baseline's %zu winners are for other kernels, devices or shapes, and "
                 "were not checked",
                 unchecked, json_array_size(winners));
}
