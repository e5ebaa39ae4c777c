/* A job's dealings with the cache. */
#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "base/text.h"
#include "cache/history/failures.h"
#include "cache/store/layout.h"
#include "cache/writer.h"

#include <math.h>

struct cache_key tuning_key(const struct job *job, const struct job_tuning *tuning) {
    return (struct cache_key){tuning->problem, tuning->device.description, tuning->toolchain,
                              job->state.settings.tag, tuning->host_files};
}

struct goal tuning_goal(const struct job *job, const struct job_tuning *tuning) {
    const struct job_settings *settings = &job->state.settings;
    /* Ages count from the job's start, or a long job would outlive its own trials. */
    double elapsed_s = fmax(clock_unix_s() - settings->created, 0);
    return (struct goal){
        .strategy = settings->options.strategy,
        .trials = settings->options.trials,
        .budget_s = state_shape_budget_s(&job->state),
        .timeout_s = settings->options.timeout_s,
        .max_age_s = settings->max_age_s > 0 ? settings->max_age_s + elapsed_s : 0,
        .conditions = tuning->conditions,
    };
}

bool tuning_history(struct job *job, struct job_tuning *tuning, struct history **out) {
    struct goal goal = tuning_goal(job, tuning);
    struct cache_key key = tuning_key(job, tuning);
    struct error err;
    if (!tuning_publish(job, tuning))
        return false;
    if (history_load(job->cache, &key, tuning->shape, &goal, out, &err))
        return true;
    if (err.kind == ERROR_SPEC)
        tuning->finish = finish_of_error(&err, NULL);
    else
        job_break(job, &err);
    return false;
}

static bool tuning_space(struct job_tuning *tuning, struct space **out) {
    struct error err;
    if (space_new(tuning->problem, tuning->shape, tuning->device.traits, out, &err))
        return true;
    tuning->finish = finish_of_error(&err, "require");
    return false;
}

static bool has_rival(const struct job_state *state, const struct job_tuning *tuning) {
    for (size_t i = 0; i < state->tuning_count; i++) {
        const struct job_tuning *other = state->tunings[i];
        if (other != tuning && other->problem == tuning->problem && other->shape == tuning->shape &&
            device_equal(&other->device, &tuning->device))
            return true;
    }
    return false;
}

void tuning_restate(struct job *job, struct job_tuning *tuning) {
    SCOPED(history) *history = NULL;
    if (!job->tunings[tuning->index].is_hidden || !job->duties.stores ||
        has_rival(&job->state, tuning) || !tuning_history(job, tuning, &history))
        return;
    struct cache_key key = tuning_key(job, tuning);
    AUTO_FREE char *stream = xprintf("restated.%s.%zu", job->state.id, tuning->index);
    cache_restate_result(history, &key, stream);
}

void tuning_consult(struct job *job, struct job_tuning *tuning) {
    SCOPED(history) *history = NULL;
    if (!job->state.settings.retune && tuning->problem->kind->has_spec) {
        if (!tuning_history(job, tuning, &history))
            return;
        tuning->reused = (int64_t)history_reusable_count(history);
        tuning->cached = history_is_complete(history);
        if (!tuning->cached)
            job_note(job, NULL, NOTE_DETAIL, "%s needs tuning on %s: %s", tuning->problem->name,
                     tuning->device.name, history_why_incomplete(history));
        struct winner winner;
        bool has_winner = history_winner(history, &winner);
        if (has_winner && isfinite(winner.time_ms))
            tuning_offer_best(tuning, &winner.config, winner.time_ms, &winner.figures);
        tuning->only_race = END_NONE;
        json_replace(&tuning->searched, NULL);
        json_replace(&tuning->kept_result, NULL);
        if (has_winner && tuning->cached)
            baseline_reopen(&job->baseline, tuning, winner.result, !job->duties.plans);
        if (history_lacks_only_race(history))
            tuning_race_only(tuning, history_effort(history));
    }
    if (tuning->cached) {
        struct cache_key key = tuning_key(job, tuning);
        tuning->finish = finish_of(END_CACHED, NULL);
        job->tunings[tuning->index].best = history_best_event(history, true);
        job->tunings[tuning->index].is_hidden = history_result_is_hidden(history, &key);
        return;
    }
    SCOPED(space) *space = NULL;
    if (!tuning_space(tuning, &space))
        return;
    tuning->size = space_size(space, NULL);
    if (space_why_empty(space))
        tuning->finish = finish_of(END_SKIPPED, space_why_empty(space));
}

void tuning_keep_refusal(struct job *job, struct job_tuning *tuning) {
    SCOPED(history) *history = NULL;
    if (tuning->finish.cause.kind != ERROR_KERNEL || !tuning->problem->kind->has_spec ||
        !tuning->part_count || !job->duties.stores || !tuning_history(job, tuning, &history) ||
        history_lacks_only_race(history))
        return;
    struct goal goal = tuning_goal(job, tuning);
    struct effort effort = {.strategy = tuning->strategy,
                            .end = goal.budget_s > 0 ? END_BUDGET : END_CONVERGED,
                            .trials = (int64_t)history_reusable_count(history),
                            .budget_s = goal.budget_s};
    if (goal.trials && effort.trials >= goal.trials)
        effort.end = END_TRIALS;
    if ((double)effort.trials >= tuning->size)
        return; /* nothing is left to search */
    AUTO_JSON json_t *record = history_refusal_record(history, &effort);
    AUTO_FREE char *stream = xprintf("refused.%s.%zu", job->state.id, tuning->index);
    struct error ignored;
    json_set_text(record, "stream", stream);
    if (record)
        (void)!tuning_store(job, tuning, record, &ignored);
}

void tuning_adopt(struct job *job, struct job_tuning *tuning, const json_t *toolchain,
                  double unchanged_s) {
    AUTO_JSON json_t *plain = json_copy((json_t *)toolchain);
    json_object_del(plain, "libraries");
    json_object_del(plain, "macro_headers");
    /* A baseline's race would join those records, and its own must say what they were built of. */
    if (tuning->finish.end || tuning->reused || json_equal(plain, toolchain) ||
        job->state.settings.retune || job->baseline.count)
        return;
    struct cache_key key = tuning_key(job, tuning);
    key.toolchain = plain;
    struct goal goal = tuning_goal(job, tuning);
    SCOPED(history) *history = NULL;
    struct error ignored; /* then it is tuned */
    if (cache_folder_age_s(job->cache, &key) >= unchanged_s ||
        !history_load(job->cache, &key, tuning->shape, &goal, &history, &ignored) ||
        !history_is_complete(history))
        return;
    tuning->adopter = tuning->toolchain;
    tuning->toolchain = TAKE(plain);
    tuning->any_compiler = false;
    tuning_consult(job, tuning);
}

bool job_made(const struct job *job, const json_t *record) {
    return text_starts(json_get_text(record, "stream", ""), job->state.id);
}

bool job_may_reuse(const struct job *job, const json_t *trial) {
    struct trial_record record = trial_record_from_json(trial);
    return job_made(job, trial) ||
           (!job->state.settings.retune && !trial_record_awaits_judging(&record));
}

struct known_walk {
    const struct job *job;
    struct job_tuning *tuning;
    trial_visitor *visit;
    void *context;
};

static bool read_known(void *context, json_t *trial) {
    const struct known_walk *walk = context;
    if (!job_may_reuse(walk->job, trial))
        return true;
    struct config config;
    if (walk->tuning->backlog &&
        config_from_json(walk->tuning->problem, json_object_get(trial, "config"), &config))
        backlog_strike(walk->tuning->backlog, &config);
    return !walk->visit || walk->visit(walk->context, trial);
}

void tuning_visit_known(struct job *job, struct job_tuning *tuning, const struct history *history,
                        trial_visitor *visit, void *context) {
    struct error err;
    if (!history_visit_trials(history, read_known,
                              &(struct known_walk){job, tuning, visit, context}, &err))
        job_note(job, NULL, NOTE_WARNING, "%s; some cached trials will be repeated", err.message);
}

void tuning_load_backlog(struct job *job, struct job_tuning *tuning) {
    SCOPED(space) *space = NULL;
    SCOPED(history) *history = NULL;
    if (tuning->backlog || !tuning_space(tuning, &space) || !tuning_history(job, tuning, &history))
        return;
    tuning->backlog = backlog_new(space);
    tuning_visit_known(job, tuning, history, NULL, NULL);
}

bool tuning_store(struct job *job, struct job_tuning *tuning, json_t *record, struct error *err) {
    struct cache_writer **writer = &job->tunings[tuning->index].writer;
    struct cache_key key = tuning_key(job, tuning);
    if ((*writer || cache_writer_new(job->cache, &key, writer, err)) &&
        cache_writer_append(*writer, tuning->shape, record, err))
        return true;
    if (err->kind == ERROR_HOST)
        return false;
    job_break(job, err);
    return true;
}

bool tuning_publish(struct job *job, const struct job_tuning *tuning) {
    struct cache_writer *writer = job->tunings[tuning->index].writer;
    struct error err;
    if (writer && !cache_writer_publish(writer, &err))
        job_break(job, &err);
    return !job->error.kind;
}

bool tuning_stop_storing(struct job *job, const struct job_tuning *tuning) {
    bool published = tuning_publish(job, tuning);
    cache_writer_free(TAKE(job->tunings[tuning->index].writer));
    return published;
}

void job_sync_remote(struct job *job, enum remote_direction direction, const char *url) {
    const struct job_state *state = &job->state;
    if (!url || !*url || !job->cache || !state->task_count)
        return;
    AUTO_STRINGS struct strings problems = {0};
    bool has_program = false;
    for (size_t i = 0; i < state->task_count; i++) {
        strings_add(&problems, name_of_problem(state->tasks[i].problem).text);
        has_program |= state->tasks[i].problem->kind->discovers_kernels;
    }
    for (size_t i = 0; i < state->tuning_count; i++)
        if (state->tunings[i]->found)
            strings_add(&problems, name_of_problem(state->tunings[i]->found).text);
    struct remote_request request = {.url = url,
                                     .tag = state->settings.tag ? state->settings.tag : "default"};
    /* Which kernels a program calls is known only once it has run, so its pull takes them all. */
    if (direction == REMOTE_PUSH || !has_program)
        request.problems = &problems;
    size_t copied = remote_sync_briefly(job->cache, direction, &request);
    AUTO_FREE char *label = remote_label(url);
    job_note(job, NULL, NOTE_DETAIL,
             direction == REMOTE_PULL ? "pulled %zu files from %s" : "pushed %zu files to %s",
             copied, label);
    job_tell_cache_warnings(job);
}
