/* What each event of a host's journal does to the state. Hosts are not trusted. */
#include "fleet/state/state.h"

#include "base/text.h"
#include "protocol/result.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { FREE_REPEATS = 1000, REPEATS_PER_TRIAL = 8, NON_TRIALS_PER_SECOND = 50, MAX_FOUND = 100000 };

/* Trials have a limit of their own. Other events come a few to a part, a trial and a second. */
static bool has_too_many_events(const struct assignment *assignment, bool is_trial, double age_s) {
    int64_t non_trials = assignment->non_trials + !is_trial;
    int64_t trials = assignment->seq + 1 - non_trials;
    int64_t allowed = FREE_REPEATS * (int64_t)assignment->part_count + REPEATS_PER_TRIAL * trials;
    return (double)(non_trials - allowed) > NON_TRIALS_PER_SECOND * fmax(age_s, 0);
}

/* These two give what is wrong with the event, or NULL. */
static const char *check_for_part(const struct part *part, struct checked_event *checked) {
    const struct event *event = &checked->event;
    const struct job_tuning *tuning = part->tuning;
    bool repeats = part->repeats > FREE_REPEATS + REPEATS_PER_TRIAL * part_evaluated(part);
    switch (event->kind) {
    case EVENT_START:
        if (tuning->any_compiler || part->kind == PART_WHOLE ||
            json_equal(event->start.toolchain, tuning->toolchain))
            return NULL;
        return "another toolchain than the one that this search uses";
    case EVENT_TRIAL:
        if (!trial_from_json(tuning->problem, event->record, &checked->trial))
            return "a trial that does not fit the problem";
        checked->revised = json_get_bool(event->record, "revised");
        return repeats ? "the same configs over and over" : NULL;
    case EVENT_RESULT:
        if (part->kind == PART_SHARED)
            return "a result for a search of which it has only a share";
        return repeats ? "results over and over" : NULL;
    case EVENT_SHARE:
        return part->kind == PART_RACE ? "a share that it was not given" : NULL;
    default:
        return NULL;
    }
}

static const char *check(const struct assignment *assignment, double age_s,
                         struct checked_event *checked) {
    const struct event *event = &checked->event;
    if (!text_equal(event->stream, assignment->stream))
        return "another job's event";
    if (has_too_many_events(assignment, event->kind == EVENT_TRIAL, age_s))
        return "events without end, and no trials to show for them";
    if (!event_is_about_tuning(event))
        return NULL;
    if ((size_t)event->tuning >= assignment->part_count)
        return "an event of a search that it was not given";
    checked->part = assignment->parts[event->tuning];
    return check_for_part(checked->part, checked);
}

bool state_check_event(const struct job_state *state, const struct assignment *assignment,
                       const json_t *line, double now_unix_s, struct checked_event *out,
                       struct error *err) {
    *out = (struct checked_event){0};
    if (event_from_json(line, &out->event, err)) {
        const char *flaw = check(assignment, now_unix_s - state->settings.created, out);
        if (!flaw)
            return true;
        error_set(err, ERROR_HOST, "its journal holds %s", flaw);
    }
    return error_hint(err, "`tunectl clean` removes tunectl's files from the host");
}

static void apply_start(struct part *part, const struct event_start *start) {
    if (!json_equal(start->toolchain, part->tuning->toolchain))
        json_replace(&part->tuning->toolchain, start->toolchain);
    part->tuning->any_compiler = false;
    part->started = true;
    part->started_at = part->last_at;
    if (part->tuning->problem->kind->discovers_kernels)
        part->planned = 0; /* its kernels will say */
}

static void apply_progress(struct part *part, const struct event_progress *progress) {
    struct job_tuning *tuning = part->tuning;
    part->racing = progress->phase == TUNING_RACES;
    if (part->racing || part->kind == PART_RACE)
        return;
    tuning->adaptive = progress->adaptive;
    snprintf(tuning->strategy, sizeof tuning->strategy, "%s", progress->strategy);
    /* A host can only guess how many configs its share holds, and here they were counted. */
    if (part->kind == PART_SHARED && tuning->backlog && !tuning->adaptive &&
        !assignment_is_replaying(part->assignment))
        return;
    part->done = (double)progress->done;
    part->planned = (double)progress->planned;
}

static void apply_trial(struct part *part, struct checked_event *checked) {
    struct job_tuning *tuning = part->tuning;
    const struct trial *trial = &checked->trial;
    if (tuning->backlog)
        backlog_strike(tuning->backlog, &trial->config);
    checked->is_best = !trial->pruned && !trial->disturbed &&
                       tuning_offer_best(tuning, &trial->config, trial->time_ms, &trial->figures);
    size_t key_bytes = MAX(tuning->problem->param_count, 1) * sizeof *trial->config.index;
    size_t before = 0;
    bool seen = map_get(&tuning->seen, &trial->config, key_bytes, &before);
    part->repeats += seen || checked->revised;
    if (seen ? before == trial->status : checked->revised && trial->status == TRIAL_OK)
        return;
    if (seen)
        part->counts[before]--;
    else
        part->done++;
    part->counts[trial->status]++;
    part->disturbed += trial->disturbed;
    map_put(&tuning->seen, &trial->config, key_bytes, trial->status);
    checked->is_news = true;
}

static void apply_share(struct part *part, const struct allotment *allotment) {
    const struct backlog *backlog = part->tuning->backlog;
    share_release(&part->share);
    part->share = share_copy(&allotment->share);
    part->kind = PART_SHARED;
    part->quota = allotment->quota == NO_QUOTA ? part->quota : allotment->quota;
    part->asked_at_ms = 0;
    double left = backlog ? backlog_count(backlog, &part->share) : INFINITY;
    if (part->quota)
        left = fmin(left, (double)(part->quota - part_evaluated(part)));
    part->planned = fmin(part->planned, part->done + left);
}

static bool apply_found(struct job_state *state, struct checked_event *checked, struct error *err) {
    const struct event_found *found = &checked->event.found;
    const struct part *program = checked->part;
    size_t id = (size_t)found->id;
    if (id < program->assignment->part_count)
        return true; /* the record had it */
    if (id > program->assignment->part_count || id > MAX_FOUND)
        return error_set(err, ERROR_HOST, "its journal holds a kernel out of turn, or over %d",
                         MAX_FOUND);
    struct job_tuning *tuning = state_find_tuning(state, program->tuning, found->problem);
    if (!tuning)
        return error_set(err, ERROR_HOST, "its journal holds a kernel that is malformed");
    if (!tuning->part_count)
        tuning->reused = found->reused;
    checked->added = assignment_add_part(program->assignment, tuning,
                                         program->kind == PART_SHARED ? PART_SHARED : PART_WHOLE);
    return true;
}

static char *describe_wait(const struct event_waiting *wait) {
    if (wait->cause == WAIT_WINDOW)
        return xprintf("the window at %.32s", wait->until_local ? wait->until_local : "?");
    if (wait->cause != WAIT_QUEUE)
        return xstrdup("foreign work on the GPU to end");
    return xprintf("the device, at position %" PRId64 " in the queue%s%.32s", wait->position,
                   wait->holder ? " behind " : "", wait->holder ? wait->holder : "");
}

static void set_wait(struct assignment *assignment, struct assignment_wait wait) {
    free(assignment->wait.holder);
    free(assignment->wait.message);
    assignment->wait = wait;
}

bool assignment_set_queued(struct assignment *assignment, const char *reason) {
    char *message = reason ? xprintf("%.160s", reason) : NULL;
    bool is_change = !text_equal(message, assignment->wait.message);
    set_wait(assignment,
             (struct assignment_wait){reason ? WAIT_SCHEDULER : WAIT_NONE, .message = message});
    return is_change;
}

static void apply_waiting(struct assignment *assignment, const struct event_waiting *wait) {
    double waited_s = fmax(wait->waited_s, assignment->waited_s);
    for (size_t i = 0; i < assignment->part_count; i++)
        if (!assignment->parts[i]->finish.end)
            assignment->parts[i]->started_at += waited_s - assignment->waited_s; /* for its pace */
    assignment->waited_s = waited_s;
    set_wait(assignment,
             (struct assignment_wait){wait->cause, wait->position, wait->until,
                                      xstrdup_or_null(wait->holder), describe_wait(wait)});
}

bool state_apply_event(struct job_state *state, struct assignment *assignment,
                       struct checked_event *checked, double now_ms, struct error *err) {
    const struct event *event = &checked->event;
    struct part *part = checked->part;
    if (event->kind == EVENT_FOUND && !apply_found(state, checked, err))
        return false;
    if (!assignment->seq++) {
        assignment->first_at = event->at;
        assignment_set_queued(assignment, NULL);
    }
    assignment->non_trials += event->kind != EVENT_TRIAL;
    if (event->kind == EVENT_WAITING)
        apply_waiting(assignment, &event->waiting);
    if (!assignment->wait.cause)
        assignment->seconds =
            fmax(assignment->seconds, event->at - assignment->first_at - assignment->waited_s);
    if (event->kind == EVENT_END) {
        assignment->ended = true;
        assignment->follow = FOLLOW_OVER;
    }
    if (!part)
        return true;
    part->last_at = event->at;
    part->heard_at_ms = now_ms;
    if (event->kind == EVENT_START) {
        apply_start(part, &event->start);
    } else if (event->kind == EVENT_PROGRESS) {
        apply_progress(part, &event->progress);
    } else if (event->kind == EVENT_TRIAL) {
        apply_trial(part, checked);
    } else if (event->kind == EVENT_SHARE) {
        apply_share(part, &event->share);
    } else if (event->kind == EVENT_FINISH) {
        part->finish = event->finish;
    } else if (event->kind == EVENT_RESULT) {
        part->repeats++;
        json_replace(&part->tuning->conditions, result_from_json(event->record).conditions);
    }
    return true;
}
