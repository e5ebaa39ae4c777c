/* A tuning's dealings with the cache. */
#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/text.h"
#include "cache/history/narrowing.h"
#include "model/python/python_problem.h"

#include <math.h>
#include <string.h>

struct tuning *tuning_add(struct job *job, const struct task *task, const json_t *shape,
                          const json_t *device, const json_t *toolchain) {
    struct tuning *tuning = xcalloc(1, sizeof *tuning);
    *tuning = (struct tuning){
        .index = job->tuning_count,
        .place = job->planned_count,
        .task = task,
        .shape = json_share(shape),
        .device = json_share(device),
        .toolchain = json_share(toolchain),
        .best_cost = INFINITY,
        .best_ms = INFINITY,
    };
    if (!task->problem->kind->is_discovered)
        *APPEND(job->planned, job->planned_count) = tuning;
    return *APPEND(job->tunings, job->tuning_count) = tuning;
}

void tuning_free(struct tuning *tuning) {
    cache_writer_free(tuning->writer);
    backlog_free(tuning->backlog);
    map_release(&tuning->seen);
    json_decref(tuning->shape);
    json_decref(tuning->device);
    json_decref(tuning->toolchain);
    json_decref(tuning->conditions);
    json_decref(tuning->host_files);
    json_decref(tuning->adopter);
    json_decref(tuning->searched);
    json_decref(tuning->finish);
    json_decref(tuning->to_pass_on);
    json_decref(tuning->best);
    if (tuning->found)
        problem_free(tuning->found->problem);
    free(tuning->found);
    free(tuning->parts);
    free(tuning);
}

struct cache_key tuning_key(const struct job *job, const struct tuning *tuning) {
    return (struct cache_key){tuning->task->problem, tuning->device, tuning->toolchain,
                              json_get_text(job->settings, "tag", NULL), tuning->host_files};
}

/* It depends on the command alone, so that a repeat asks for no more, whatever hosts answer. */
double job_shape_budget_s(const struct job *job) {
    size_t shapes = 0;
    for (size_t i = 0; i < job->task_count; i++)
        shapes += json_array_size(job->tasks[i].problem->shapes);
    return json_get_real(job_options(job), "budget_s", 0) / (double)MAX(shapes, 1);
}

/* Ages count from the job's start, or a long job would outlive its own trials. */
static double max_age_s(const struct job *job) {
    double limit_s = json_get_real(job->settings, "max_age_s", 0);
    double elapsed_s = clock_unix_s() - json_get_real(job->settings, "created", 0);
    return limit_s > 0 ? limit_s + fmax(elapsed_s, 0) : 0;
}

struct goal tuning_goal(const struct job *job, const struct tuning *tuning) {
    const json_t *options = job_options(job);
    return (struct goal){
        .strategy = json_get_text(options, "strategy", NULL),
        .trials = json_get_int(options, "trials", 0),
        .budget_s = job_shape_budget_s(job),
        .timeout_s = json_get_real(options, "timeout_s", 0),
        .max_age_s = max_age_s(job),
        .conditions = tuning->conditions,
    };
}

static void tuning_give_up(struct tuning *tuning, const struct error *err) {
    json_decref(tuning->finish);
    tuning->finish = json_pack("{ss}", "end", "failed");
    json_set_error(tuning->finish, err);
}

bool tuning_history(struct job *job, struct tuning *tuning, struct history **out) {
    struct goal goal = tuning_goal(job, tuning);
    struct cache_key key = tuning_key(job, tuning);
    struct error err;
    if (!tuning_publish(job, tuning))
        return false;
    if (history_load(job->cache, &key, tuning->shape, &goal, out, &err))
        return true;
    if (err.kind == ERROR_SPEC)
        tuning_give_up(tuning, &err);
    else
        job_break(job, &err);
    return false;
}

static bool tuning_space(struct tuning *tuning, struct space **out) {
    struct error err;
    if (space_new(tuning->task->problem, tuning->shape, device_of(tuning->device).traits, out,
                  &err))
        return true;
    tuning_give_up(tuning, &err);
    json_set_text(tuning->finish, "key", "require");
    return false;
}

bool tuning_offer_best(struct tuning *tuning, const struct config *config, double time_ms,
                       const struct figures *figures) {
    struct point point = {tuning->task->problem, tuning->shape, device_of(tuning->device).traits,
                          *config};
    double cost = objective_cost(&point, time_ms, figures);
    if (!objective_precedes(cost, time_ms, tuning->best_cost, tuning->best_ms))
        return false;
    tuning->best_cost = cost;
    tuning->best_ms = time_ms;
    return true;
}

static bool has_rival(const struct job *job, const struct tuning *tuning) {
    for (size_t i = 0; i < job->tuning_count; i++) {
        const struct tuning *other = job->tunings[i];
        if (other != tuning && other->task == tuning->task && other->shape == tuning->shape &&
            json_equal(other->device, tuning->device))
            return true;
    }
    return false;
}

void tuning_restate(struct job *job, struct tuning *tuning) {
    SCOPED(history) *history = NULL;
    if (!tuning->is_hidden || job->mode == JOB_PLAN || has_rival(job, tuning) ||
        !tuning_history(job, tuning, &history))
        return;
    struct cache_key key = tuning_key(job, tuning);
    AUTO_FREE char *stream = xprintf("restated.%s.%zu", job->id.text, tuning->index);
    narrowing_restate(history, &key, stream);
}

void tuning_consult(struct job *job, struct tuning *tuning) {
    SCOPED(history) *history = NULL;
    struct winner winner;
    if (!json_get_bool(job->settings, "retune") && tuning->task->problem->kind->has_spec) {
        if (!tuning_history(job, tuning, &history))
            return;
        tuning->reused = (int64_t)history_reusable_count(history);
        tuning->cached = history_is_complete(history);
        if (!tuning->cached)
            job_note(job, NULL, "detail", "%s needs tuning on %s: %s", tuning->task->problem->name,
                     json_get_text(tuning->device, "name", ""), history_why_incomplete(history));
        if (history_winner(history, &winner) && isfinite(winner.time_ms))
            tuning_offer_best(tuning, &winner.config, winner.time_ms, &winner.figures);
        baseline_reopen(job, tuning, history);
    }
    if (tuning->cached) {
        tuning->finish = json_pack("{ss}", "end", "cached");
        tuning->best = history_best_event(history, true);
        struct cache_key key = tuning_key(job, tuning);
        tuning->is_hidden = narrowing_hides_result(history, &key);
        return;
    }
    SCOPED(space) *space = NULL;
    if (!tuning_space(tuning, &space))
        return;
    tuning->size = space_size(space, NULL);
    if (space_why_empty(space))
        tuning->finish =
            json_pack("{ss so}", "end", "skipped", "message", json_text(space_why_empty(space)));
}

void tuning_adopt(struct job *job, struct tuning *tuning, const json_t *toolchain,
                  double unchanged_s) {
    AUTO_JSON json_t *plain = json_copy((json_t *)toolchain);
    json_object_del(plain, "libraries");
    json_object_del(plain, "macro_headers");
    /* A gate's race would have to join those records, and its own must say what they were built of.
     */
    if (tuning->finish || tuning->reused || json_equal(plain, toolchain) ||
        json_get_bool(job->settings, "retune") || json_object_get(job->settings, "baseline"))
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

bool job_may_reuse(const struct job *job, const json_t *trial) {
    return !json_get_bool(job->settings, "retune") ||
           text_starts(json_get_text(trial, "stream", ""), job->id.text);
}

struct known_walk {
    const struct job *job;
    struct tuning *tuning;
    trial_visitor *visit;
    void *context;
};

static bool take_known(void *context, json_t *trial) {
    const struct known_walk *walk = context;
    if (!job_may_reuse(walk->job, trial))
        return true;
    struct config config;
    if (walk->tuning->backlog &&
        config_from_json(walk->tuning->task->problem, json_object_get(trial, "config"), &config))
        backlog_strike(walk->tuning->backlog, &config);
    return !walk->visit || walk->visit(walk->context, trial);
}

void tuning_visit_known(struct job *job, struct tuning *tuning, const struct history *history,
                        trial_visitor *visit, void *context) {
    struct error err;
    if (!history_visit_trials(history, take_known,
                              &(struct known_walk){job, tuning, visit, context}, &err))
        job_note(job, NULL, "warning", "%s; some cached trials will be repeated", err.message);
}

struct backlog *tuning_backlog(struct job *job, struct tuning *tuning) {
    if (tuning->backlog)
        return tuning->backlog;
    SCOPED(space) *space = NULL;
    SCOPED(history) *history = NULL;
    if (!tuning_space(tuning, &space) || !tuning_history(job, tuning, &history))
        return NULL;
    tuning->backlog = backlog_new(space);
    tuning_visit_known(job, tuning, history, NULL, NULL);
    return tuning->backlog;
}

bool tuning_store(struct job *job, struct tuning *tuning, json_t *record, struct error *err) {
    struct cache_key key = tuning_key(job, tuning);
    if ((tuning->writer || cache_writer_new(job->cache, &key, &tuning->writer, err)) &&
        cache_writer_append(tuning->writer, tuning->shape, record, err))
        return true;
    if (err->kind == ERROR_HOST)
        return false;
    job_break(job, err);
    return true;
}

bool tuning_publish(struct job *job, struct tuning *tuning) {
    struct error err;
    if (tuning->writer && !cache_writer_publish(tuning->writer, &err))
        job_break(job, &err);
    return !job->error.kind;
}

bool tuning_stop_storing(struct job *job, struct tuning *tuning) {
    bool published = tuning_publish(job, tuning);
    cache_writer_free(TAKE(tuning->writer));
    return published;
}

double tuning_searched_s(const struct tuning *tuning) {
    double longest_s = 0;
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct assignment *order = tuning->parts[i]->order;
        if (tuning->parts[i]->kind != PART_RACE)
            longest_s = fmax(longest_s, order->seconds / (double)order->part_count);
    }
    return longest_s;
}

int64_t tuning_evaluated(const struct tuning *tuning) {
    int64_t count = 0;
    for (size_t i = 0; i < tuning->part_count; i++)
        count += part_evaluated(tuning->parts[i]);
    return count;
}
