/* The effects of each event of a host's journal: what is stored, told and passed on. */
#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "base/text.h"
#include "protocol/result.h"

#include <math.h>

enum { MAX_PASSED_ON = 1024 };

/* A host knows only its own order. Whether a repeat has anything to do depends on the whole job. */
static void complete_effort(const struct job_state *state, const struct part *part,
                            json_t *record) {
    const struct job_tuning *tuning = part->tuning;
    json_t *json = json_object_get(record, "effort");
    struct effort effort = effort_from_json(json);
    effort.budget_s = fmax(effort.budget_s, state_shape_budget_s(state));
    if (part->kind == PART_RACE) {
        for (size_t i = 0; i < tuning->part_count; i++)
            if (tuning->parts[i] != part)
                effort.faults +=
                    tuning->parts[i]->counts[TRIAL_HOST_FAULT] + tuning->parts[i]->disturbed;
        effort.faults = MAX(effort.faults, 0);
        effort.seconds += tuning_searched_s(tuning);
        effort.strategy = tuning->strategy[0] ? tuning->strategy : effort.strategy;
    }
    /* A race for a baseline's sake supersedes a search's result, and covers just what that did. */
    if (tuning->searched) {
        struct effort searched = effort_from_json(tuning->searched);
        effort.strategy = searched.strategy;
        effort.seconds = searched.seconds;
        effort.budget_s = searched.budget_s;
        if (effort.timeouts <= searched.timeouts)
            effort.timeout_s = searched.timeout_s;
    }
    json_object_update_new(json, effort_to_json(&effort));
}

/* The record is stored whole, with any fields that this version does not know. */
static bool store(struct job *job, const struct part *part, const struct event *event,
                  struct error *err) {
    const struct assignment *assignment = part->assignment;
    /* What the driving process has stored may still be in its log, which others cannot read. */
    if (!job->duties.stores || (job_drives(job) && event->seq <= assignment->stored_seq))
        return true;
    AUTO_JSON json_t *record = json_copy((json_t *)event->record);
    if (event->kind == EVENT_RESULT) {
        complete_effort(&job->state, part, record);
        baseline_keep_result(part->tuning, record);
    }
    /* A journal that begins before its job did is on a clock that is behind by at least as much. */
    double behind_s =
        job->state.settings.created - (assignment->seq ? assignment->first_at : event->at);
    if (behind_s > 0)
        json_set_real(record, "at", json_get_real(record, "at", 0) + behind_s);
    json_set_real(record, "not_before", assignment->not_before);
    if (part->tuning->found) /* see programs.c */
        json_set_shared(record, "env",
                        json_object_get(job->state.planned[part->tuning->place]->toolchain, "env"));
    return tuning_store(job, part->tuning, record, err);
}

/* The cache goes first, so that the state never counts what the cache lacks. */
static bool update_cache(struct job *job, const struct checked_event *checked, struct error *err) {
    const struct event *event = &checked->event;
    const struct part *part = checked->part;
    if (!part)
        return true;
    if (event->kind == EVENT_TRIAL || event->kind == EVENT_RESULT)
        return store(job, part, event, err);
    if (event->kind == EVENT_START && !json_equal(event->start.toolchain, part->tuning->toolchain))
        tuning_stop_storing(job, part->tuning);
    /* Once the record tells of this finish, other commands look for the winner in the cache. */
    if (event->kind == EVENT_FINISH && part->kind != PART_SHARED)
        tuning_publish(job, part->tuning);
    return true;
}

static void tell_trial(struct job *job, const struct checked_event *checked) {
    const struct part *part = checked->part;
    const struct trial *trial = &checked->trial;
    json_t *event = tuning_new_event(part->tuning, "trial");
    json_set_text(event, "host", part->assignment->host->host.name);
    json_object_set_new(event, "config", config_to_json(part->tuning->problem, &trial->config));
    json_set_text(event, "status", trial_status_name(trial->status));
    json_set_real(event, "time_ms", trial->time_ms);
    figures_to_json(&trial->figures, event);
    json_set_int(event, "samples", trial->samples);
    json_set_bool(event, "pruned", trial->pruned);
    json_set_real(event, "at", checked->event.at);
    json_set_text(event, "message", json_get_text(checked->event.record, "message", ""));
    job_tell(job, event);
}

/* Every result helps an adaptive search. Any other needs only the best, to prune by. */
static void queue_for_others(struct job *job, const struct checked_event *checked) {
    const struct part *part = checked->part;
    json_t **queue = &job->tunings[part->tuning->index].to_pass_on;
    if (!job_places_work(job) || part->kind != PART_SHARED ||
        assignment_is_replaying(part->assignment))
        return;
    if (!*queue)
        *queue = json_array();
    bool wants_all = part->tuning->adaptive || part->tuning->problem->kind->searches_itself;
    if (checked->is_best || (wants_all && json_array_size(*queue) < MAX_PASSED_ON))
        json_array_append_new(*queue, json_share(checked->event.record));
}

static void pass_on(const struct job *job, const struct part *part, const json_t *trials) {
    AUTO_JSON json_t *others = json_array();
    for (size_t i = 0; i < json_array_size(trials); i++) {
        json_t *trial = json_array_get(trials, i);
        if (!text_equal(json_get_text(trial, "stream", ""), part->assignment->stream))
            json_array_append(others, trial);
    }
    if (json_array_size(others))
        assignment_post(job, part->assignment,
                        (struct message){MESSAGE_KNOWN, (int64_t)part->id, others});
}

void job_pass_on_results(struct job *job) {
    for (size_t i = 0; i < job->state.tuning_count; i++) {
        const struct job_tuning *tuning = job->state.tunings[i];
        AUTO_JSON json_t *trials = TAKE(job->tunings[i].to_pass_on);
        for (size_t j = 0; json_array_size(trials) && j < tuning->part_count; j++) {
            const struct part *part = tuning->parts[j];
            if (part->kind == PART_SHARED && part_is_live(part) &&
                part->assignment->stage == ASSIGNMENT_RUNNING &&
                host_is_up(job, part->assignment->host))
                pass_on(job, part, trials);
        }
    }
}

static void react(struct job *job, struct assignment *assignment,
                  const struct checked_event *checked, const json_t *line) {
    const struct event *event = &checked->event;
    struct assignment_session *session = &job->assignments[assignment->index];
    if (checked->part && event->kind != EVENT_TRIAL && event->kind != EVENT_PROGRESS)
        job->reconsider = job->changed = true;
    job->reconsider |= event->kind == EVENT_WAITING || event->kind == EVENT_END ||
                       event->seq == session->horizon || event->seq == assignment->stored_seq;
    if (checked->part && event->kind == EVENT_TRIAL) {
        queue_for_others(job, checked);
        if (checked->is_news)
            tell_trial(job, checked);
    }
    if (checked->added)
        program_catch_up(job, checked->added);
    else if (event->kind == EVENT_FINISH && event->finish.cause.kind == ERROR_HOST)
        host_report(job, assignment->host, &event->finish.cause);
    else if (event->kind == EVENT_NOTE)
        job_note(job, assignment->host, event->note.level, "%s", event->note.message);
    else if (event->kind == EVENT_WAITING && event->seq >= session->horizon) /* else it is past */
        job_tell(job, assignment_wait_event(assignment));
    else if (event->kind == EVENT_PROFILE)
        json_replace(&session->profile, line);
    else if (event->kind == EVENT_END)
        session->ended_at_ms = clock_ms();
}

bool assignment_take_event(struct job *job, struct assignment *assignment, const json_t *line,
                           struct error *err) {
    struct checked_event checked;
    bool ok =
        state_check_event(&job->state, assignment, line, clock_unix_s(), &checked, err) &&
        update_cache(job, &checked, err) &&
        (job->error.kind || state_apply_event(&job->state, assignment, &checked, clock_ms(), err));
    job_track(job);
    if (ok && !job->error.kind)
        react(job, assignment, &checked, line);
    event_release(&checked.event);
    return ok;
}
