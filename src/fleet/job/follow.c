/* The life of an assignment on its link: submitted, followed, fetched, released. */
#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "base/text.h"
#include "fleet/job/job_store.h"
#include "fleet/link/launcher.h"

#include <string.h>

enum { MAX_LOSSES = 3 }; /* of supervisors, before a host gets no more work */

static void stop_following(struct job *job, struct assignment *assignment, const char *cause) {
    assignment->follow = FOLLOW_OVER;
    job->record_stamp = 0; /* if another process drives, its record has the rest */
    free(job->assignments[assignment->index].loss);
    job->assignments[assignment->index].loss = xstrdup(cause);
}

/* An assignment that never reached its host has no folder either, and has lost nothing. */
static void miss_folder(struct job *job, struct assignment *assignment) {
    bool is_lost = assignment->stage == ASSIGNMENT_RUNNING;
    job->assignments[assignment->index].folder_lost = is_lost;
    stop_following(job, assignment,
                   is_lost ? "its job folder is gone, and any trials that were not fetched are lost"
                           : "its job folder is not there");
}

static void hang_up(struct job *job, const struct assignment *assignment, const struct error *err) {
    fleet_hang_up(job->fleet, job->hosts[assignment->host->index].remote, err);
    job->reconsider = true;
}

static void hear_event(struct job *job, struct assignment *assignment, const json_t *line) {
    struct error err;
    /* A link may still bring what another job's hold on this stream asked for. */
    if (assignment->follow == FOLLOW_ON && json_get_int(line, "seq", 0) == assignment->seq + 1 &&
        !assignment_take_event(job, assignment, line, &err))
        hang_up(job, assignment, &err);
}

static void hear_queued(struct job *job, struct assignment *assignment, const char *reason) {
    if (!assignment->seq && assignment_set_queued(assignment, reason) && reason)
        job_tell(job, assignment_wait_event(assignment));
}

static void hear_status(struct job *job, struct assignment *assignment, const json_t *news) {
    const char *state = json_get_text(news, "state", "");
    if (text_equal(state, "missing")) {
        miss_folder(job, assignment);
        return;
    }
    /* The journal tells it all again, and only what is past `stored_seq` is stored. */
    for (size_t i = 0; !assignment->seq && i < assignment->part_count; i++) {
        memset(assignment->parts[i]->counts, 0, sizeof assignment->parts[i]->counts);
        assignment->parts[i]->disturbed = 0;
    }
    job->assignments[assignment->index].horizon =
        text_equal(state, "lost") ? INT64_MAX : json_get_int(news, "seq", 0);
    assignment->stage = MAX(assignment->stage, ASSIGNMENT_RUNNING);
    assignment->follow = FOLLOW_ON;
    job->changed = true;
    hear_queued(job, assignment, json_get_text(news, "queued", NULL));
    assignment_request(job, assignment, "follow",
                       json_pack("{sI}", "after", (json_int_t)assignment->seq));
}

static void tell_profile(struct job *job, const struct assignment *assignment) {
    struct assignment_session *session = &job->assignments[assignment->index];
    AUTO_JSON json_t *profile = TAKE(session->profile);
    if (!profile)
        return;
    json_t *event =
        json_pack("{ss so}", "event", "profile", "host", json_text(assignment->host->host.name));
    json_object_update_missing(event, profile);
    json_object_del(event, "stream");
    json_object_del(event, "seq");
    json_set_real(event, "connect_ms", job->hosts[assignment->host->index].remote->connect_ms);
    json_set_real(event, "push_ms", session->push_ms);
    json_set_real(event, "finish_ms", clock_ms() - session->ended_at_ms);
    job_tell(job, event);
}

static void hear_refusal(struct job *job, struct assignment *assignment, const json_t *news) {
    const char *request = json_get_text(news, "request", "");
    struct error err;
    json_get_error(news, &err);
    if (text_equal(request, "submit")) {
        assignment->follow = FOLLOW_OVER;
        assignment->stage = ASSIGNMENT_FETCHED;
        host_fail(job, assignment->host, &err);
    } else if (text_equal(request, "release")) {
        assignment->stage = ASSIGNMENT_RELEASED;
        job_note(job, assignment->host, NOTE_WARNING, "%s", err.message);
    } else if (text_equal(request, "post")) {
        job_note(job, assignment->host, NOTE_DETAIL, "%s", err.message);
    } else if (assignment->follow == FOLLOW_OVER) {
        return;
    } else if (err.kind == ERROR_MISSING) {
        miss_folder(job, assignment);
    } else {
        hang_up(job, assignment, &err); /* the journal may be whole, so it stays for another try */
    }
}

void assignment_hear(struct job *job, struct assignment *assignment, const char *kind,
                     const json_t *news) {
    struct assignment_session *session = &job->assignments[assignment->index];
    if (text_equal(kind, "event")) {
        hear_event(job, assignment, json_object_get(news, "event"));
    } else if (text_equal(kind, "status") && assignment->follow == FOLLOW_ASKED) {
        hear_status(job, assignment, news);
    } else if (text_equal(kind, "queued") && assignment->follow == FOLLOW_ON) {
        hear_queued(job, assignment, json_get_text(news, "message", ""));
    } else if (text_equal(kind, "refused")) {
        hear_refusal(job, assignment, news);
    } else if (text_equal(kind, "lost") && assignment->follow == FOLLOW_ON) {
        stop_following(job, assignment, json_get_text(news, "message", "the supervisor is gone"));
    } else if (text_equal(kind, "submitted") && assignment->stage == ASSIGNMENT_SENT) {
        assignment->stage = ASSIGNMENT_RUNNING;
        session->push_ms = clock_ms() - session->sent_at_ms;
        job->changed = true;
    } else if (text_equal(kind, "released") && session->release_sent) {
        assignment->stage = ASSIGNMENT_RELEASED;
        job->changed = true;
        tell_profile(job, assignment);
    }
}

static bool left_work_undone(const struct assignment *assignment) {
    for (size_t i = 0; i < assignment->part_count; i++) {
        enum search_end end = assignment->parts[i]->finish.end;
        if (end == END_NONE || end == END_CANCELLED)
            return true;
    }
    return false;
}

/* A time limit or a preemption is no fault, as long as each batch job gets something done. */
static bool was_ended_by_slurm(const struct assignment *assignment) {
    enum launcher launcher = LAUNCHER_DIRECT;
    struct error ignored;
    int64_t evaluated = 0;
    for (size_t i = 0; i < assignment->part_count; i++)
        evaluated += part_evaluated(assignment->parts[i]);
    return assignment->ended && evaluated &&
           launcher_of(&assignment->host->host, &launcher, &ignored) && launcher == LAUNCHER_SLURM;
}

/* What the assignment left undone is placed again, but not for ever on the same host. */
static void count_loss(struct job *job, struct assignment *assignment) {
    const struct assignment_session *session = &job->assignments[assignment->index];
    struct job_host *host = assignment->host;
    job->cancelled |= job_store_has_mark(job->state.id, "cancelled");
    if (job->cancelled || assignment->abandoned || !left_work_undone(assignment)) {
        if (session->folder_lost)
            job_note(job, host, NOTE_WARNING, "%s", session->loss);
        return;
    }
    if (was_ended_by_slurm(assignment)) {
        job_note(job, host, NOTE_NOTICE,
                 "Slurm ended the batch job; its trials are kept, and another does the rest");
        return;
    }
    const char *cause = session->loss ? session->loss : "its supervisor was told to stop";
    if (job->state.settings.tied && assignment->ended)
        cause = "the connection broke, which under --cancel-on-exit stops the work";
    if (++job->hosts[host->index].losses < MAX_LOSSES) {
        bool has_trials = assignment->seq && !session->folder_lost;
        job_note(job, host, NOTE_WARNING, "%s%s", cause,
                 has_trials ? "; the trials read from its journal are kept" : "");
        return;
    }
    struct error err;
    error_set(&err, ERROR_HOST, "the job stopped %d times, lastly because: %s", MAX_LOSSES, cause);
    error_hint(&err, "check the host's free disk and memory; the same command carries on");
    host_fail(job, host, &err);
}

static void tend(struct job *job, struct assignment *assignment) {
    /* Only the driving process can tell a lost journal from one that it has released. */
    if (assignment->stage < ASSIGNMENT_FETCHED && assignment->follow == FOLLOW_OVER &&
        (assignment->ended || job_drives(job))) {
        assignment->stage = ASSIGNMENT_FETCHED;
        job->changed = true;
        if (job->duties.stores)
            count_loss(job, assignment);
    }
    if (assignment->stage >= ASSIGNMENT_FETCHED || !host_link(job, assignment->host))
        return;
    /* To others the record may be ahead of the host. One that stores nothing risks nothing. */
    if (assignment->follow == FOLLOW_NOT &&
        (job_drives(job) || assignment->stage == ASSIGNMENT_RUNNING || !job->duties.stores)) {
        assignment->follow = FOLLOW_ASKED;
        assignment_request(job, assignment, "status", NULL);
    }
    bool unwanted = job->cancelled || (assignment->abandoned && job_drives(job));
    if (unwanted && !job->assignments[assignment->index].stop_sent && job->duties.stores) {
        job->assignments[assignment->index].stop_sent = true;
        assignment_post(job, assignment, (struct message){MESSAGE_CANCEL});
    }
}

static bool is_due_for_release(const struct job *job, const struct assignment *assignment) {
    return assignment->stage == ASSIGNMENT_FETCHED &&
           !job->assignments[assignment->index].release_sent && host_link(job, assignment->host);
}

void assignments_tend(struct job *job) {
    const struct job_state *state = &job->state;
    bool any_due = false;
    for (size_t i = 0; i < state->assignment_count; i++) {
        tend(job, state->assignments[i]);
        any_due |= is_due_for_release(job, state->assignments[i]);
    }
    if (!any_due || !job_drives(job) || !job_checkpoint(job))
        return;
    for (size_t i = 0; i < state->assignment_count; i++) {
        if (!is_due_for_release(job, state->assignments[i]))
            continue;
        job->assignments[i].release_sent = true;
        assignment_request(job, state->assignments[i], "release", NULL);
    }
}
