#include "fleet/job/baseline.h"

#include "base/text.h"
#include "cache/catalog/winners_file.h"
#include "fleet/job/job_state.h"
#include "model/python/python_problem.h"
#include "protocol/time_limit.h"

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

/* Slices of one GPU may share a name, and differ in their SMs. */
static char *subject_of(const json_t *winner) {
    AUTO_JSON json_t *subject =
        json_pack("[OOO?O]", json_object_get(winner, "kernel"), json_object_get(winner, "device"),
                  json_object_get(winner, "sm_count"), json_object_get(winner, "shape"));
    return json_canonical(subject);
}

/* Of two winners for one subject, the slower one could excuse a regression. */
static bool check_distinct(const json_t *winners, struct error *err) {
    AUTO_JSON json_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(winners); i++) {
        json_t *winner = json_array_get(winners, i);
        AUTO_FREE char *subject = subject_of(winner);
        const json_t *other = json_object_get(seen, subject);
        if (other && !json_equal(other, winner)) {
            error_set(err, ERROR_USAGE,
                      "--baseline: '%s' has two different winners for one shape on %s",
                      json_get_text(winner, "kernel", ""), json_get_text(winner, "device", ""));
            return error_hint(err, "keep one of them; gate files whose kernels share a name in "
                                   "runs of their own");
        }
        json_object_set(seen, subject, winner);
    }
    return true;
}

bool baseline_load(const struct strings *paths, const char *fail_slower, json_t **out,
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
    if (!check_distinct(winners, err))
        return false;
    *out = paths->count ? json_pack("{sO sf}", "winners", winners, "fail_slower", fraction) : NULL;
    return true;
}

static const json_t *baseline_of(const struct job *job) {
    return json_object_get(job->settings, "baseline");
}

static double fail_slower_of(const struct job *job) {
    return json_get_real(baseline_of(job), "fail_slower", 0);
}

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
           space_new(problem, tuning->shape, device_of(tuning->device).traits, &space, &ignored) &&
           (space_contains(space, out) ||
            (space_default(space, &standard) && memcmp(&standard, out, sizeof *out) == 0));
}

/* The baseline's winner, if it can race in this tuning. */
static const json_t *entrant_for(const struct job *job, const struct tuning *tuning,
                                 struct config *config) {
    const json_t *winner = winner_for(job, tuning);
    return winner && tuning->task->problem->kind->has_plan &&
                   is_in_space(tuning, json_object_get(winner, "config"), config)
               ? winner
               : NULL;
}

static bool lacks_fingerprint(const struct job *job, const struct tuning *tuning,
                              const json_t *result) {
    return !json_object_get(result, "answer") && job->mode != JOB_PLAN &&
           tuning->task->problem->verify.kind == REFERENCE_DEFAULT;
}

/* What is kept of the cached result, if the tuning races only for a fingerprint; else NULL. */
static json_t *kept_result(const struct tuning *tuning) {
    return json_object_get(tuning->searched, "result");
}

static json_t *winning_config(const json_t *result) {
    return json_object_get(json_array_get(json_object_get(result, "finalists"), 0), "config");
}

void baseline_reopen(const struct job *job, struct tuning *tuning, const struct history *history) {
    struct config config;
    struct winner winner;
    tuning->only_race[0] = '\0';
    json_decref(TAKE(tuning->searched));
    if (!tuning->cached || !history_winner(history, &winner))
        return;
    bool gated = entrant_for(job, tuning, &config);
    if (!gated && !lacks_fingerprint(job, tuning, winner.result))
        return;
    tuning->cached = false;
    tuning->searched = json_object();
    json_object_update(tuning->searched, json_object_get(winner.result, "effort"));
    json_object_del(tuning->searched, "result");
    snprintf(tuning->only_race, sizeof tuning->only_race, "%s",
             json_get_text(tuning->searched, "end", "converged"));
    if (gated)
        return;
    static const char *const kept[] = {"finalists", "default", "at"};
    json_object_set_new(tuning->searched, "result", json_object());
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_set_shared(kept_result(tuning), kept[i], json_object_get(winner.result, kept[i]));
}

void baseline_add_to_order(const struct job *job, const struct tuning *tuning, json_t *ordered) {
    struct config config;
    const json_t *winner = entrant_for(job, tuning, &config);
    if (winner) {
        json_t *baseline = json_copy((json_t *)winner);
        json_set_real(baseline, "fail_slower", fail_slower_of(job));
        json_object_set_new(ordered, "baseline", baseline);
        json_object_set_new(ordered, "entrants",
                            json_pack("[o]", config_to_json(tuning->task->problem, &config)));
    } else if (kept_result(tuning)) {
        json_set_bool(ordered, "alone", true);
        json_object_set_new(ordered, "entrants",
                            json_pack("[O]", winning_config(kept_result(tuning))));
    }
}

void baseline_keep_result(const struct tuning *tuning, json_t *record) {
    json_t *kept = kept_result(tuning);
    if (!kept || !json_equal(winning_config(kept), winning_config(record)))
        return;
    json_object_update(record, kept);
    json_set_bool(record, "disturbed", false); /* as a complete result was not */
    json_object_del(record, "entrants");
}

void baseline_keep_cached(struct tuning *tuning) {
    if (!kept_result(tuning) || !tuning->finish || tuning_evaluated(tuning))
        return;
    json_decref(tuning->finish);
    tuning->finish = json_pack("{ss}", "end", "cached");
    tuning->cached = true;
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

static const json_t *find_raced(const struct inquiry *inquiry, const json_t *result) {
    const json_t *entrants = json_object_get(result, "entrants");
    for (size_t i = 0; i < json_array_size(entrants); i++) {
        const json_t *entrant = json_array_get(entrants, i);
        if (is_about(inquiry, entrant) && json_get_real(entrant, "time_ms", 0) > 0)
            return entrant;
    }
    return NULL;
}

static const char *answer_status(const struct problem *problem, const json_t *winner,
                                 const json_t *raced) {
    if (!json_object_get(winner, "answer"))
        return text_equal(problem_verified(problem), "reference") ? "same" : "unknown";
    const char *status = json_get_text(raced, "answer_status", "");
    return text_is_any(status, "same changed") ? status : "incomparable";
}

/* Which side's noise leaves a time undecided: today's, unless it would be so without that too. */
static const char *noisy_side(const struct time_limit *limit, double time_ms, double error_ms) {
    bool in_baseline = time_limit_judge(limit, time_ms, 0) == TIME_UNDECIDED;
    return in_baseline && fmax(limit->below_ms, limit->above_ms) > error_ms ? "baseline" : "today";
}

/* What is known to be worse goes before what cannot be told. */
static const char *compare(const struct job *job, const struct problem *problem,
                           const json_t *winner, const json_t *raced, json_t *event) {
    struct time_limit limit = time_limit_of(winner, fail_slower_of(job));
    double time_ms = json_get_real(raced, "time_ms", NAN);
    double error_ms = json_get_real(raced, "error_ms", INFINITY);
    enum time_verdict verdict = time_limit_judge(&limit, time_ms, error_ms);
    const char *answer = answer_status(problem, winner, raced);
    json_set_real(event, "time_ms", time_ms);
    json_set_real(event, "error_ms", error_ms);
    json_set_real(event, "change", time_ms / limit.time_ms - 1);
    json_set_int(event, "samples", json_get_int(raced, "samples", 0));
    json_set_text(event, "answer_status", answer);
    json_set_text(event, "message", json_get_text(raced, "message", NULL));
    if (text_equal(answer, "changed"))
        return "changed";
    if (verdict == TIME_SLOWER)
        return "slower";
    if (text_equal(answer, "incomparable"))
        return "incomparable";
    if (verdict == TIME_HOLDS)
        return "ok";
    json_set_text(event, "noise", noisy_side(&limit, time_ms, error_ms));
    return "undecided";
}

/* Gives the event's `status`, and adds the fields that go with it. */
static const char *examine(struct job *job, struct tuning *tuning, const json_t *winner,
                           json_t *event) {
    struct inquiry inquiry = {tuning->task->problem};
    if (!inquiry.problem->kind->has_plan) {
        job_note(job, NULL, "warning", "--baseline cannot race the kernels of a Python program");
        return "unmeasured";
    }
    if (!is_in_space(tuning, json_object_get(winner, "config"), &inquiry.config))
        return "not_in_space";
    SCOPED(history) *history = NULL;
    if (!tuning_history(job, tuning, &history))
        return "unmeasured";
    tuning_visit_known(job, tuning, history, find_failure, &inquiry);
    AUTO_JSON json_t *failure = inquiry.failure;
    if (failure) {
        json_set_text(event, "trial_status", json_get_text(failure, "status", ""));
        json_set_text(event, "message", json_get_text(failure, "message", ""));
        return "failed";
    }
    /* Only a race of this job counts: another says nothing of today's machine, or this baseline. */
    struct winner best = {0};
    bool is_ours = history_winner(history, &best) &&
                   text_starts(json_get_text(best.result, "stream", ""), job->id.text);
    const json_t *result = is_ours ? best.result : NULL;
    const json_t *raced = find_raced(&inquiry, result);
    json_set_bool(event, "disturbed", raced && json_get_bool(result, "disturbed"));
    return raced ? compare(job, inquiry.problem, winner, raced, event) : "unmeasured";
}

/* Says what the baseline has instead, since a new name is the usual cause. */
static const char *explain_missing(const struct job *job, const struct tuning *tuning,
                                   json_t *event) {
    enum { MOST_LISTED = 4 };
    static const char *const keys[] = {"kernel", "device", "shape"};
    const char *names[] = {tuning->task->problem->name, json_get_text(tuning->device, "name", "")};
    const json_t *winners = json_object_get(baseline_of(job), "winners");
    AUTO_STRINGS struct strings others = {0};
    size_t depth = 0; /* of the first key in which even the nearest winners differ */
    for (size_t i = 0; i < json_array_size(winners); i++) {
        const json_t *winner = json_array_get(winners, i);
        size_t at = 0;
        while (at < ARRAY_LEN(names) && text_equal(json_get_text(winner, keys[at], ""), names[at]))
            at++;
        if (at > depth) {
            strings_release(&others);
            others = (struct strings){0};
            depth = at;
        }
        AUTO_BUF struct buf other = {0};
        buf_printf(&other, "'%s", json_get_text(winner, keys[at], ""));
        assignments_format(&other, json_object_get(winner, keys[at]));
        buf_putc(&other, '\'');
        if (at == ARRAY_LEN(names) && json_equal(json_object_get(winner, "shape"), tuning->shape))
            buf_printf(&other, " with %d SMs", (int)json_get_int(winner, "sm_count", 0));
        if (at == depth && others.count <= MOST_LISTED && !strings_contain(&others, other.data))
            strings_add(&others, others.count < MOST_LISTED ? other.data : "...");
    }
    AUTO_FREE char *list = strings_join(&others, ", ");
    AUTO_FREE char *message = xprintf("the baseline lacks this %s, and has %s", keys[depth], list);
    json_set_text(event, "message", message);
    return "missing";
}

void baseline_judge(struct job *job, struct tuning *tuning) {
    const json_t *winner = winner_for(job, tuning);
    if (!baseline_of(job) || tuning->task->problem->kind->discovers_kernels ||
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
    const char *status =
        winner ? examine(job, tuning, winner, event) : explain_missing(job, tuning, event);
    json_set_text(event, "status", status);
    if (text_is_any(status, "slower changed failed not_in_space"))
        job->regressions++;
    else if (!text_equal(status, "ok"))
        job->unmeasured++;
    if (text_equal(json_get_text(event, "answer_status", ""), "unknown") &&
        tuning->task->problem->verify.kind == REFERENCE_DEFAULT)
        job_note(job, NULL, "warning",
                 "the baseline has no fingerprint of the answer of '%s', so only times were "
                 "compared; export it again to get one",
                 tuning->task->problem->name);
    job_tell(job, event);
}

void baseline_note_unchecked(struct job *job) {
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
