/* Carries out what the scheduler decides. */
#include "fleet/job/job_driver.h"

#include "base/clock.h"

static void find_winner(struct job *job, struct job_tuning *tuning, const struct part *failed) {
    SCOPED(history) *history = NULL;
    struct winner winner;
    if (!tuning_history(job, tuning, &history))
        return;
    tuning->has_winner = history_winner(history, &winner);
    if (!tuning->has_winner)
        tuning->finish = failed->finish;
}

/* Assignments from `first_new` on have not been sent. */
static void assign(struct job *job, const struct action *action, size_t first_new) {
    struct job_host *host = &job->state.hosts[action->host->index];
    if (!host->latest || host->latest->index < first_new)
        state_add_assignment(&job->state, host, NULL);
    job_track(job);
    struct part *part = assignment_add_part(host->latest, job->state.tunings[action->tuning->index],
                                            action->part_kind);
    part->share = share_copy(&action->share);
    part->quota = action->quota;
    part->planned = action->planned;
    part->search_end = action->search_end;
}

static void abandon(struct job *job, struct assignment *assignment) {
    assignment->abandoned = job->changed = job->reconsider = true;
    if (job->views[assignment->host->index].failed) {
        job_note(job, assignment->host, NOTE_NOTICE, "its work goes to other hosts");
        return;
    }
    struct error err;
    error_set(&err, ERROR_TRANSIENT, "does not answer, so its work goes to other hosts");
    error_hint(&err, "once it is back, `tunectl fetch %s` stops it and keeps what it found",
               job->state.id);
    host_report(job, assignment->host, &err);
}

static void shrink(struct job *job, const struct action *action) {
    struct part *part = action->part->assignment->parts[action->part->id];
    struct allotment kept = {true, action->share, action->quota ? action->quota : NO_QUOTA};
    part->asked_at_ms = clock_ms();
    assignment_post(job, part->assignment,
                    (struct message){MESSAGE_SHARE, (int64_t)part->id, .allotment = kept});
}

static void carry_out(struct job *job, const struct action *action, size_t first_new) {
    struct job_state *state = &job->state;
    switch (action->kind) {
    case ACTION_LOAD_BACKLOG:
        tuning_load_backlog(job, state->tunings[action->tuning->index]);
        break;
    case ACTION_FIND_WINNER:
        find_winner(job, state->tunings[action->tuning->index], action->part);
        break;
    case ACTION_ASSIGN:
        assign(job, action, first_new);
        break;
    case ACTION_GIVE_UP:
        state->tunings[action->tuning->index]->finish = finish_of(END_UNREACHED, NULL);
        job->changed = true;
        break;
    case ACTION_ABANDON:
        abandon(job, state->assignments[action->assignment->index]);
        break;
    case ACTION_SHRINK:
        shrink(job, action);
        break;
    case ACTION_AWAIT:
        state->hosts[action->host->index].awaits = action->part;
        break;
    case ACTION_NOTE:
        job_note(job, action->host, NOTE_DETAIL, "%s", action->text);
        break;
    }
}

static void follow_scheduler(struct job *job,
                             struct action_list (*schedule)(const struct situation *)) {
    size_t first_new = job->state.assignment_count;
    for (bool again = true; again && !job->error.kind;) {
        AUTO_ACTIONS struct action_list actions =
            schedule(&(struct situation){&job->state, job->views, clock_ms(), job->duties.waits});
        for (size_t i = 0; i < actions.count; i++)
            carry_out(job, &actions.items[i], first_new);
        again = actions.has_questions;
    }
    if (job->state.assignment_count > first_new)
        assignments_send(job, first_new);
}

void job_schedule(struct job *job) {
    follow_scheduler(job, schedule_placement);
    follow_scheduler(job, schedule_balancing);
}
