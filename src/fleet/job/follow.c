/* The life of an order on its link: submitted, followed, brought home, released. */
#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/text.h"
#include "fleet/job/job_store.h"
#include "fleet/link/launcher.h"

#include <string.h>

enum { MAX_LOSSES = 3 }; /* of supervisors, before a host gets no more work */

static void stop_following(struct job *job, struct assignment *order, const char *cause) {
    order->follow = FOLLOW_OVER;
    job->record_stamp = 0; /* if another process drives, its record has the rest */
    free(order->loss);
    order->loss = xstrdup(cause);
}

/* An order that never reached its host has no folder either, and has lost nothing. */
static void miss_folder(struct job *job, struct assignment *order) {
    order->folder_lost = order->state == ORDER_RUNNING;
    stop_following(job, order,
                   order->folder_lost
                       ? "its job folder is gone, and any trials that were not fetched are lost"
                       : "its job folder is not there");
}

static void hear_event(struct job *job, struct assignment *order, json_t *event) {
    /* A link may still bring what another job's hold on this stream asked for. */
    if (order->follow != FOLLOW_ON || json_get_int(event, "seq", 0) != order->seq + 1)
        return;
    if (!order->seq++)
        assignment_take_queued(job, order, NULL);
    job->reconsider |= order->seq == order->horizon || order->seq == order->stored_seq;
    struct error err;
    if (assignment_take_event(job, order, event, &err))
        return;
    order->seq--;
    fleet_hang_up(job->fleet, order->member->remote, &err);
    job->reconsider = true;
}

static void hear_status(struct job *job, struct assignment *order, const json_t *news) {
    const char *state = json_get_text(news, "state", "");
    if (order->follow != FOLLOW_ASKED)
        return;
    if (text_equal(state, "missing")) {
        miss_folder(job, order);
        return;
    }
    /* The journal tells it all again, and only what is past `stored_seq` is stored. */
    for (size_t i = 0; !order->seq && i < order->part_count; i++) {
        memset(order->parts[i]->counts, 0, sizeof order->parts[i]->counts);
        order->parts[i]->disturbed = 0;
    }
    order->horizon = text_equal(state, "lost") ? INT64_MAX : json_get_int(news, "seq", 0);
    order->state = MAX(order->state, ORDER_RUNNING);
    order->follow = FOLLOW_ON;
    job->changed = true;
    if (!order->seq)
        assignment_take_queued(job, order, json_get_text(news, "queued", NULL));
    assignment_request(order, "follow", json_pack("{sI}", "after", (json_int_t)order->seq));
}

static void tell_profile(struct job *job, struct assignment *order) {
    if (!order->profile)
        return;
    json_t *event =
        json_pack("{ss so}", "event", "profile", "host", json_text(order->member->host.name));
    json_object_update_missing(event, order->profile);
    json_object_del(event, "stream");
    json_object_del(event, "seq");
    json_set_real(event, "connect_ms", order->member->remote->connect_ms);
    json_set_real(event, "push_ms", order->push_ms);
    json_set_real(event, "finish_ms", clock_ms() - order->ended_at_ms);
    json_decref(TAKE(order->profile));
    job_tell(job, event);
}

static void hear_refusal(struct job *job, struct assignment *order, const json_t *news) {
    const char *request = json_get_text(news, "request", "");
    struct error err;
    json_get_error(news, &err);
    if (text_equal(request, "submit")) {
        order->follow = FOLLOW_OVER;
        order->state = ORDER_HOME;
        member_fail(job, order->member, &err);
    } else if (text_equal(request, "release")) {
        order->state = ORDER_RELEASED;
        job_note(job, order->member, "warning", "%s", err.message);
    } else if (text_equal(request, "post")) {
        job_note(job, order->member, "detail", "%s", err.message);
    } else if (order->follow == FOLLOW_OVER) {
        return;
    } else if (err.kind == ERROR_MISSING) {
        miss_folder(job, order);
    } else {
        /* The journal may be whole, so it stays on the host for another attempt. */
        fleet_hang_up(job->fleet, order->member->remote, &err);
    }
}

void assignment_hear(struct job *job, struct assignment *order, const char *kind, json_t *news) {
    if (text_equal(kind, "event")) {
        hear_event(job, order, json_object_get(news, "event"));
    } else if (text_equal(kind, "status")) {
        hear_status(job, order, news);
    } else if (text_equal(kind, "queued") && order->follow == FOLLOW_ON && !order->seq) {
        assignment_take_queued(job, order, json_get_text(news, "message", ""));
    } else if (text_equal(kind, "refused")) {
        hear_refusal(job, order, news);
    } else if (text_equal(kind, "lost") && order->follow == FOLLOW_ON) {
        stop_following(job, order, json_get_text(news, "message", "the supervisor is gone"));
    } else if (text_equal(kind, "submitted") && order->state == ORDER_SENT) {
        order->state = ORDER_RUNNING;
        order->push_ms = clock_ms() - order->sent_at_ms;
        job->changed = true;
    } else if (text_equal(kind, "released") && order->release_sent) {
        order->state = ORDER_RELEASED;
        job->changed = true;
        tell_profile(job, order);
    }
}

static bool left_work_undone(const struct assignment *order) {
    for (size_t i = 0; i < order->part_count; i++) {
        const json_t *finish = order->parts[i]->finish;
        if (!finish || text_equal(json_get_text(finish, "end", ""), "cancelled"))
            return true;
    }
    return false;
}

/* A time limit or a preemption is no fault, as long as each turn gets something done. */
static bool ran_out_of_turn(const struct assignment *order) {
    enum launcher launcher = LAUNCHER_DIRECT;
    struct error ignored;
    int64_t evaluated = 0;
    for (size_t i = 0; i < order->part_count; i++)
        evaluated += part_evaluated(order->parts[i]);
    return order->ended && evaluated && launcher_of(&order->member->host, &launcher, &ignored) &&
           launcher == LAUNCHER_SLURM;
}

/* What the order left undone is placed again, but not for ever on the same host. */
static void count_loss(struct job *job, struct assignment *order) {
    job->cancelled |= job_store_has_mark(job->id.text, "cancelled");
    if (job->cancelled || order->abandoned || !left_work_undone(order)) {
        if (order->folder_lost)
            job_note(job, order->member, "warning", "%s", order->loss);
        return;
    }
    if (ran_out_of_turn(order)) {
        job_note(job, order->member, "notice",
                 "Slurm ended the batch job; its trials are kept, and another does the rest");
        return;
    }
    const char *cause = order->loss ? order->loss : "its supervisor was told to stop";
    if (json_get_bool(job->settings, "tied") && order->ended)
        cause = "the connection broke, which under --cancel-on-exit stops the work";
    if (++order->member->losses < MAX_LOSSES) {
        job_note(job, order->member, "warning", "%s%s", cause,
                 order->seq && !order->folder_lost ? "; the trials read from its journal are kept"
                                                   : "");
        return;
    }
    struct error err;
    error_set(&err, ERROR_HOST, "the job stopped %d times, lastly because: %s", MAX_LOSSES, cause);
    error_hint(&err, "check the host's free disk and memory; the same command carries on");
    member_fail(job, order->member, &err);
}

/* Only the driver can tell a lost journal from one that the driver has released. */
static bool has_come_home(const struct job *job, const struct assignment *order) {
    return order->state < ORDER_HOME && order->follow == FOLLOW_OVER &&
           (order->ended || job_drives(job));
}

static void tend(struct job *job, struct assignment *order) {
    if (has_come_home(job, order)) {
        order->state = ORDER_HOME;
        job->changed = true;
        if (job->mode != JOB_PEEK)
            count_loss(job, order);
    }
    if (order->state >= ORDER_HOME || !member_link(order->member))
        return;
    /* To others the record may be behind, and the order not on its host yet. A peek risks nothing.
     */
    bool may_ask = job_drives(job) || order->state == ORDER_RUNNING || job->mode == JOB_PEEK;
    if (order->follow == FOLLOW_NOT && may_ask) {
        order->follow = FOLLOW_ASKED;
        assignment_request(order, "status", NULL);
    }
    bool unwanted = job->cancelled || (order->abandoned && job_drives(job));
    if (unwanted && !order->stop_sent && job->mode != JOB_PEEK) {
        order->stop_sent = true;
        assignment_post(order, json_pack("{ss}", "message", "cancel"));
    }
}

static bool is_due_for_release(const struct assignment *order) {
    return order->state == ORDER_HOME && !order->release_sent && member_link(order->member);
}

void assignments_tend(struct job *job) {
    bool any_due = false;
    for (size_t i = 0; i < job->order_count; i++) {
        tend(job, job->orders[i]);
        any_due |= is_due_for_release(job->orders[i]);
    }
    if (!any_due || !job_drives(job) || !job_checkpoint(job))
        return;
    for (size_t i = 0; i < job->order_count; i++) {
        struct assignment *order = job->orders[i];
        if (!is_due_for_release(order))
            continue;
        order->release_sent = true;
        assignment_request(order, "release", NULL);
    }
}
