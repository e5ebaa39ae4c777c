/* What each event of a host's journal does to the job. Hosts are not trusted. */
#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/python/python_problem.h"

#include <math.h>
#include <stdio.h>

enum { MAX_PASSED_ON = 1024, FREE_REPEATS = 1000, REPEATS_PER_TRIAL = 8, ASIDES_PER_SECOND = 50 };

static bool refuse(struct error *err, const char *what) {
    error_set(err, ERROR_HOST, "its journal holds %s", what);
    return error_hint(err, "`tunectl clean` removes tunectl's files from the host");
}

/* A journal that begins before its job did is on a clock that is behind by at least that much. */
static json_t *dated_copy(const struct job *job, const struct assignment *order, json_t *record) {
    double behind_s = json_get_real(job->settings, "created", 0) - order->first_at;
    json_t *dated = json_copy(record);
    if (behind_s > 0)
        json_set_real(dated, "at", json_get_real(record, "at", 0) + behind_s);
    json_set_real(dated, "not_before", order->not_before);
    return dated;
}

/* What a driver has stored may still be in its log, which others cannot read. */
static bool store(struct job *job, const struct part *part, json_t *record, struct error *err) {
    if (job->mode == JOB_PEEK || (job_drives(job) && part->order->seq <= part->order->stored_seq))
        return true;
    AUTO_JSON json_t *dated = dated_copy(job, part->order, record);
    if (part->tuning->found) /* see programs.c */
        json_set_shared(dated, "env",
                        json_object_get(job->planned[part->tuning->place]->toolchain, "env"));
    return tuning_store(job, part->tuning, dated, err);
}

static bool take_start(struct job *job, struct part *part, json_t *event, struct error *err) {
    struct tuning *tuning = part->tuning;
    const json_t *toolchain = json_object_get(event, "toolchain");
    if (!json_is_object(toolchain))
        return refuse(err, "a start without a toolchain");
    if (!json_equal(toolchain, tuning->toolchain)) {
        if (!tuning->any_compiler && part->kind != PART_WHOLE)
            return refuse(err, "another toolchain than the one that this search uses");
        tuning_stop_storing(job, tuning);
        json_decref(tuning->toolchain);
        tuning->toolchain = json_share(toolchain);
    }
    tuning->any_compiler = false;
    part->started = true;
    if (tuning->task->problem->kind->discovers_kernels)
        part->planned = 0; /* its kernels will say */
    part->started_at = part->last_at;
    return true;
}

static void take_progress(struct part *part, const json_t *event) {
    struct tuning *tuning = part->tuning;
    part->racing = text_equal(json_get_text(event, "phase", ""), "race");
    if (part->racing || part->kind == PART_RACE)
        return;
    tuning->adaptive = json_get_bool(event, "adaptive");
    snprintf(tuning->strategy, sizeof tuning->strategy, "%s", json_get_text(event, "strategy", ""));
    /* A host can only guess how many configs its share holds, and here they were counted. */
    if (part->kind == PART_SHARED && tuning->backlog && !tuning->adaptive &&
        !assignment_is_replaying(part->order))
        return;
    part->done = json_get_real(event, "done", 0);
    part->planned = json_get_real(event, "planned", 0);
}

static void tell_trial(struct job *job, const struct part *part, const struct trial *trial,
                       const json_t *record) {
    json_t *event = tuning_new_event(part->tuning, "trial");
    json_set_text(event, "host", part->order->member->host.name);
    json_object_set_new(event, "config",
                        config_to_json(part->tuning->task->problem, &trial->config));
    json_set_text(event, "status", trial_status_name(trial->status));
    json_set_real(event, "time_ms", trial->time_ms);
    figures_to_json(&trial->figures, event);
    json_set_int(event, "samples", trial->samples);
    json_set_bool(event, "pruned", trial->pruned);
    json_set_real(event, "at", json_get_real(record, "at", NAN));
    json_set_text(event, "message", json_get_text(record, "message", ""));
    job_tell(job, event);
}

/* Gives whether the trial is news: a config's first, or one that changes its status. */
static bool count_trial(struct part *part, const struct trial *trial, bool revised) {
    struct tuning *tuning = part->tuning;
    size_t key_bytes = MAX(tuning->task->problem->param_count, 1) * sizeof *trial->config.index;
    size_t before = 0;
    bool seen = map_get(&tuning->seen, &trial->config, key_bytes, &before);
    part->repeats += seen || revised;
    if (seen ? before == trial->status : revised && trial->status == TRIAL_OK)
        return false;
    if (seen)
        part->counts[before]--;
    else
        part->done++;
    part->counts[trial->status]++;
    map_put(&tuning->seen, &trial->config, key_bytes, trial->status);
    return true;
}

/* Every result helps an adaptive search. Any other needs only the best, to prune by. */
static void queue_for_others(struct part *part, json_t *record, bool is_best) {
    struct tuning *tuning = part->tuning;
    if (part->kind != PART_SHARED || assignment_is_replaying(part->order))
        return;
    if (!tuning->to_pass_on)
        tuning->to_pass_on = json_array();
    bool wants_all = tuning->adaptive || tuning->task->problem->kind->searches_itself;
    if (is_best || (wants_all && json_array_size(tuning->to_pass_on) < MAX_PASSED_ON))
        json_array_append(tuning->to_pass_on, record);
}

static bool take_trial(struct job *job, struct part *part, json_t *record, struct error *err) {
    struct tuning *tuning = part->tuning;
    struct trial trial;
    if (!trial_from_json(tuning->task->problem, record, &trial))
        return refuse(err, "a trial that does not fit the problem");
    if (part->repeats > FREE_REPEATS + REPEATS_PER_TRIAL * part_evaluated(part))
        return refuse(err, "the same configs over and over");
    if (!store(job, part, record, err))
        return false;
    if (job->error.kind)
        return true;
    if (tuning->backlog)
        backlog_strike(tuning->backlog, &trial.config);
    bool is_best = !trial.pruned && !trial.disturbed &&
                   tuning_offer_best(tuning, &trial.config, trial.time_ms, &trial.figures);
    if (job_drives(job) && job_places_work(job))
        queue_for_others(part, record, is_best);
    if (count_trial(part, &trial, json_get_bool(record, "revised"))) {
        part->disturbed += trial.disturbed;
        tell_trial(job, part, &trial, record);
    }
    return true;
}

/* A host knows only its own order. Whether a repeat has anything to do depends on the whole job. */
static void amend_effort(const struct job *job, const struct part *part, json_t *effort) {
    const struct tuning *tuning = part->tuning;
    json_set_real(effort, "budget_s",
                  fmax(json_get_real(effort, "budget_s", 0), job_shape_budget_s(job)));
    if (part->kind != PART_RACE)
        return;
    int64_t faults = json_get_int(effort, "faults", 0);
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct part *other = tuning->parts[i];
        if (other != part)
            faults += other->counts[TRIAL_HOST_FAULT] + other->disturbed;
    }
    json_set_int(effort, "faults", MAX(faults, 0));
    json_set_real(effort, "seconds",
                  json_get_real(effort, "seconds", 0) + tuning_searched_s(tuning));
    json_set_text(effort, "strategy", tuning->strategy[0] ? tuning->strategy : NULL);
}

/* A race for a baseline's sake supersedes a search's result, and must cover just what that did. */
static void keep_effort(const json_t *searched, json_t *effort) {
    static const char *const kept[] = {"strategy", "seconds", "budget_s"};
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_set_shared(effort, kept[i], json_object_get(searched, kept[i]));
    if (json_get_int(effort, "timeouts", 0) <= json_get_int(searched, "timeouts", 0))
        json_set_shared(effort, "timeout_s", json_object_get(searched, "timeout_s"));
}

static bool take_result(struct job *job, struct part *part, json_t *record, struct error *err) {
    if (part->kind == PART_SHARED)
        return refuse(err, "a result for a search of which it has only a share");
    if (part->repeats++ > FREE_REPEATS + REPEATS_PER_TRIAL * part_evaluated(part))
        return refuse(err, "results over and over");
    amend_effort(job, part, json_object_get(record, "effort"));
    if (part->tuning->searched)
        keep_effort(part->tuning->searched, json_object_get(record, "effort"));
    baseline_keep_result(part->tuning, record);
    json_decref(part->tuning->conditions);
    part->tuning->conditions = json_share(json_object_get(record, "conditions"));
    return store(job, part, record, err);
}

static bool take_share(struct part *part, const json_t *event, struct error *err) {
    struct share share;
    if (part->kind == PART_RACE || !share_from_json(json_object_get(event, "share"), &share))
        return refuse(err, "a share that it was not given");
    share_release(&part->share);
    part->share = share;
    part->kind = PART_SHARED;
    part->quota = json_get_int(event, "quota", part->quota);
    part->asked_at_ms = 0;
    double left = part->tuning->backlog ? backlog_count(part->tuning->backlog, &share) : INFINITY;
    if (part->quota)
        left = fmin(left, (double)(part->quota - part_evaluated(part)));
    part->planned = fmin(part->planned, part->done + left);
    return true;
}

static void take_finish(struct job *job, struct part *part, json_t *event) {
    /* Once the record tells of this finish, other commands look for the winner in the cache. */
    if (part->kind != PART_SHARED)
        tuning_publish(job, part->tuning);
    json_decref(part->finish);
    part->finish = json_object();
    static const char *const kept[] = {"end", "message", "hint", "kind", "key"};
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_set_text(part->finish, kept[i], json_get_text(event, kept[i], NULL));
    if (!text_equal(json_get_text(event, "end", ""), "failed"))
        return;
    struct error cause;
    json_get_error(event, &cause);
    if (cause.kind == ERROR_SPEC || cause.kind == ERROR_KERNEL)
        return;
    json_set_text(part->finish, "kind", "host");
    member_blame(job, part->order->member, &cause);
}

static bool take_part_event(struct job *job, struct part *part, const char *name, json_t *event,
                            struct error *err) {
    part->last_at = json_get_real(event, "at", 0);
    part->heard_at_ms = clock_ms();
    if (text_equal(name, "trial"))
        return take_trial(job, part, event, err);
    if (text_equal(name, "progress")) {
        take_progress(part, event);
        return true;
    }
    job->reconsider = job->changed = true;
    if (text_equal(name, "start"))
        return take_start(job, part, event, err);
    if (text_equal(name, "found"))
        return part_take_found(job, part, event, err);
    if (text_equal(name, "result"))
        return take_result(job, part, event, err);
    if (text_equal(name, "share"))
        return take_share(part, event, err);
    if (text_equal(name, "finish"))
        take_finish(job, part, event);
    return true;
}

/* Trials have a limit of their own. Other events come a few to a part, a trial and a second. */
static bool is_babbling(const struct job *job, const struct assignment *order) {
    double age_s = fmax(clock_unix_s() - json_get_real(job->settings, "created", 0), 0);
    int64_t trials = order->seq - order->asides;
    int64_t allowed = FREE_REPEATS * (int64_t)order->part_count + REPEATS_PER_TRIAL * trials;
    return (double)(order->asides - allowed) > ASIDES_PER_SECOND * age_s;
}

bool assignment_take_event(struct job *job, struct assignment *order, json_t *event,
                           struct error *err) {
    const char *name = json_get_text(event, "event", "");
    if (!text_equal(json_get_text(event, "stream", ""), order->stream))
        return refuse(err, "another job's event");
    order->asides += !text_equal(name, "trial");
    if (is_babbling(job, order))
        return refuse(err, "events without end, and no trials to show for them");
    double at = json_get_real(event, "at", 0);
    if (order->seq == 1)
        order->first_at = at;
    if (text_equal(name, "waiting"))
        assignment_take_waiting(job, order, event);
    if (!order->wait)
        order->seconds = fmax(order->seconds, at - order->first_at - order->waited_s);

    if (text_equal(name, "note")) {
        job_note(job, order->member, json_get_text(event, "level", "detail"), "%s",
                 json_get_text(event, "message", ""));
    } else if (text_equal(name, "profile")) {
        json_decref(order->profile);
        order->profile = json_share(event);
    } else if (text_equal(name, "end")) {
        order->ended = job->reconsider = true;
        order->follow = FOLLOW_OVER;
        order->ended_at_ms = clock_ms();
    } else if (json_object_get(event, "tuning")) {
        size_t id = (size_t)json_get_int(event, "tuning", -1);
        if (id >= order->part_count)
            return refuse(err, "an event of a search that it was not given");
        return take_part_event(job, order->parts[id], name, event, err);
    }
    return true;
}
