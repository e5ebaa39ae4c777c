#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/text.h"
#include "fleet/job/job_store.h"
#include "model/python/python_problem.h"

#define TICK_MS 250.0
#define FIRST_CHECKPOINT_MS 2000.0
#define LAST_CHECKPOINT_GAP_MS 30000.0 /* each one adds a file to the cache */
#define CANCEL_PATIENCE_MS 10000.0     /* for a journal that cannot be followed */

static void reach(struct job *job, struct member *member) {
    if (!member->remote)
        member->remote = job->only_reached ? fleet_find(job->fleet, &member->host)
                                           : fleet_reach(job->fleet, &member->host);
}

void job_reach(struct job *job) {
    for (size_t i = 0; i < job->order_count; i++)
        if (job->orders[i]->state != ORDER_RELEASED)
            reach(job, job->orders[i]->member);
}

static void notice_cancellation(struct job *job) {
    if (job->cancelled || job->mode == JOB_PLAN || !job_store_has_mark(job->id.text, "cancelled"))
        return;
    job->cancelled = true;
    job->cancelled_at_ms = clock_ms();
}

/* Reads what the driver has recorded, and becomes the driver if there is none. */
static void watch_driver(struct job *job) {
    if (job_drives(job) || job->mode == JOB_PEEK || job->mode == JOB_PLAN)
        return;
    int lock_fd = job_store_try_lock(job->id.text);
    struct error err;
    if (!job_load(job, &err))
        job_break(job, &err);
    job->lock_fd = lock_fd;
    if (!job_drives(job))
        return;
    if (job->cache)
        cache_recover_logs(job->cache); /* the record counts what the last driver had only logged */
    for (size_t i = 0; i < job->order_count; i++)
        if (job->orders[i]->follow == FOLLOW_OVER && !job->orders[i]->ended)
            job->orders[i]->follow = FOLLOW_NOT;
    if (json_get_bool(job->settings, "tied") && !job->over)
        job_cancel(job);
}

/* A host that failed before it was ever enrolled stays out. Others get another chance. */
static void welcome(struct job *job, struct member *member) {
    if (member->failure && (job->over || !member->enrolled) && job->listener.hear) {
        member->blamed = true;
        member->failed = !member->enrolled;
        job_tell(job, json_share(member->failure));
    }
    if (job_places_work(job) || job->mode == JOB_PLAN) {
        if (member->failed || member->unselected)
            return;
        if (!member->blamed)
            json_decref(TAKE(member->failure));
        reach(job, member);
    }
}

void job_begin(struct job *job, enum job_mode mode, const struct job_listener *listener) {
    job->mode = mode;
    job->listener = *listener;
    job->first_describe_id = fleet_claim_ids(job->fleet, job->task_count);
    job->tick_at_ms = 0;
    job->checkpoint_gap_ms = FIRST_CHECKPOINT_MS;
    job->checkpoint_at_ms = clock_ms() + FIRST_CHECKPOINT_MS;
    job->cancelled_at_ms = clock_ms();
    watch_driver(job);
    if (mode == JOB_ATTACH && !job_drives(job) && job->follower_fd < 0)
        job->follower_fd = job_store_follow(job->id.text);
    struct error err;
    if (!job->cache && mode != JOB_PEEK &&
        !cache_open(json_get_text(job->settings, "cache", NULL), &job->cache, &err))
        job_break(job, &err);
    job->bad_inputs = json_array_size(job->rejected);
    for (size_t i = 0; i < json_array_size(job->rejected); i++)
        job_tell(job, json_share(json_array_get(job->rejected, i)));
    for (size_t i = 0; i < job->member_count; i++)
        welcome(job, &job->members[i]);
}

static void hear(struct job *job, struct member *member, json_t *news) {
    const char *kind = json_get_text(news, "news", "");
    size_t index = 0;
    if (!text_equal(kind, "event"))
        job->reconsider = true;
    if (text_equal(kind, "note"))
        job_note(job, member, json_get_text(news, "level", "detail"), "%s",
                 json_get_text(news, "message", ""));
    else if (json_object_get(news, "id"))
        member_hear_toolchains(job, member, news);
    else if (map_get_text(&job->streams, json_get_text(news, "stream", ""), &index) &&
             job->orders[index]->member == member)
        assignment_hear(job, job->orders[index], kind, news);
}

static void take_news(struct job *job) {
    struct remote *from = NULL;
    for (json_t *news; !job->error.kind && (news = fleet_take_news(job->fleet, &from));) {
        if (from->user)
            hear(job, from->user, news);
        json_decref(news);
    }
}

static void tick(struct job *job) {
    double now_ms = clock_ms();
    job->tick_at_ms = now_ms + TICK_MS;
    job->reconsider = true;
    watch_driver(job);
    notice_cancellation(job);
    if (job_drives(job) && job_places_work(job))
        job_pass_on_results(job);
    if (now_ms >= job->checkpoint_at_ms) {
        for (size_t i = 0; i < job->tuning_count; i++)
            tuning_publish(job, job->tunings[i]);
        job->checkpoint_gap_ms = MIN(2 * job->checkpoint_gap_ms, LAST_CHECKPOINT_GAP_MS);
        job->checkpoint_at_ms = now_ms + job->checkpoint_gap_ms;
        job->changed = true;
    }
    if (job->changed)
        job_checkpoint(job);
}

static void review_tunings(struct job *job) {
    for (size_t i = 0; i < job->tuning_count && !job->error.kind; i++)
        tuning_review(job, job->tunings[i]);
}

/* Work is shared among the hosts at hand, so it pays to wait a moment for those on their way. */
static bool is_time_to_place(struct job *job) {
    double due_ms = job->arrived_at_ms + job->patience_ms;
    if (job->gathered || job->order_count || clock_ms() >= due_ms)
        return true;
    job->tick_at_ms = MIN(job->tick_at_ms, due_ms);
    return false;
}

static void reconsider(struct job *job) {
    job->reconsider = false;
    job_reach(job);
    members_review(job);
    assignments_tend(job);
    review_tunings(job);
    if (job_drives(job) && job_places_work(job) && !job->error.kind && is_time_to_place(job)) {
        job_place_work(job);
        job_balance(job);
        review_tunings(job);
    }
    job_tell_cache_warnings(job);
}

static bool has_open_tunings(const struct job *job) {
    for (size_t i = 0; i < job->tuning_count; i++)
        if (!job->tunings[i]->finish)
            return true;
    return false;
}

static bool awaits_order(const struct job *job, const struct assignment *order) {
    if (order->state == ORDER_RELEASED || !member_link(order->member))
        return false;
    bool up = member_is_up(order->member);
    bool cut_off = !up && order->member->remote->facts;
    if (order->state == ORDER_HOME)
        return job_drives(job) && !cut_off;
    if (order->abandoned && cut_off)
        return false;
    if (job->mode == JOB_FETCH || job->mode == JOB_PEEK)
        return order->follow == FOLLOW_ASKED ||
               (order->follow == FOLLOW_ON && order->seq < order->horizon);
    if (job->cancelled)
        return (up && order->follow == FOLLOW_ON) ||
               clock_ms() < job->cancelled_at_ms + CANCEL_PATIENCE_MS;
    return job->mode != JOB_DETACH || order->state == ORDER_SENT;
}

static bool awaits_member(const struct job *job, const struct member *member) {
    if (member->failed || member->unselected)
        return false;
    if (!member->enrolled || member->awaits)
        return true;
    return (!member->ready || !member_is_up(member)) && has_open_tunings(job);
}

static bool has_more_to_do(const struct job *job) {
    if (job->error.kind)
        return false;
    if (job->reconsider)
        return true;
    for (size_t i = 0; i < job->order_count; i++)
        if (awaits_order(job, job->orders[i]))
            return true;
    if (job->mode == JOB_PLAN)
        return !job->gathered && !job->cancelled;
    if (!job_places_work(job))
        return false;
    if (!job_drives(job))
        return job->mode == JOB_ATTACH && (!job->gathered || has_open_tunings(job));
    for (size_t i = 0; i < job->member_count; i++)
        if (awaits_member(job, &job->members[i]))
            return true;
    return false;
}

bool job_step(struct job *job, int wake_fd) {
    if (job->error.kind)
        return false;
    fleet_poll(job->fleet, wake_fd, job->reconsider ? 0 : job->tick_at_ms);
    for (size_t i = 0; i < job->member_count; i++)
        if (job->members[i].remote)
            job->members[i].remote->user = &job->members[i];
    take_news(job);
    if (clock_ms() >= job->tick_at_ms)
        tick(job);
    if (!job->reconsider)
        return !job->error.kind;
    reconsider(job);
    if (has_more_to_do(job))
        return true;
    if (job->mode == JOB_ATTACH && job_drives(job) && !job->error.kind && !job_is_running(job))
        job->over = true;
    return false;
}

void job_cancel(struct job *job) {
    if (job->cancelled || job->over)
        return;
    if (job->mode != JOB_PLAN)
        job_store_mark(job->id.text, "cancelled");
    job->cancelled = job->reconsider = true;
    job->cancelled_at_ms = clock_ms();
}

void job_settle_record(struct job *job) {
    for (size_t i = 0; i < job->tuning_count; i++)
        tuning_stop_storing(job, job->tunings[i]);
    if (!job_drives(job))
        return;
    job->over |= job->cancelled || (job->gathered && !has_open_tunings(job));
    if (!job_checkpoint(job))
        return;
    for (size_t i = 0; i < job->order_count; i++)
        if (job->orders[i]->state != ORDER_RELEASED)
            return;
    if (job->over)
        job_store_close(job->id.text);
}

static void sum_up_tuning(struct job *job, struct tuning *tuning, struct job_summary *summary) {
    if (!tuning->told && !job->error.kind && job->mode != JOB_PEEK && job->mode != JOB_DETACH)
        tuning_tell_unfinished(job, tuning);
    tuning_restate(job, tuning);
    summary->evaluated += tuning_evaluated(tuning);
    summary->reused += tuning->reused;
    summary->results += tuning->won;
    summary->under_way += !tuning->finish && !job->over;
    const char *end = json_get_text(tuning->finish, "end", "");
    if (text_equal(end, "skipped"))
        summary->skipped++;
    else if (tuning->finish && tuning->task->problem->kind->discovers_kernels)
        summary->failures += text_equal(end, "failed") || text_equal(end, "unreached");
    else if (tuning->finish)
        summary->failures += tuning->told && !tuning->won;
    else
        summary->failures += job->mode == JOB_ATTACH || job->over;
}

/* Hosts on demand that did not come, through no mistake of the user's. */
static size_t count_absent_hosts(const struct job *job) {
    size_t count = 0;
    for (size_t i = 0; i < MIN(json_array_size(job->rejected), job->bad_inputs); i++) {
        const json_t *event = json_array_get(job->rejected, i);
        count += text_equal(json_get_text(event, "event", ""), "host_error") &&
                 error_kind_named(json_get_text(event, "kind", "")) != ERROR_USAGE;
    }
    return count;
}

void job_leave(struct job *job, struct job_summary *out) {
    job_settle_record(job);
    *out = (struct job_summary){.evaluated = -job->inherited, .reused = job->inherited};
    for (size_t i = 0; i < job->tuning_count; i++)
        sum_up_tuning(job, job->tunings[i], out);
    for (size_t i = 0; i < job->member_count; i++) {
        const struct member *member = &job->members[i];
        out->failed_hosts += member->blamed;
        out->running += member->order && assignment_is_live(member->order);
    }
    job_tell_cache_warnings(job);
    baseline_note_unchecked(job);
    out->regressions = job->regressions;
    out->failures += job->unmeasured;
    out->failed_hosts += count_absent_hosts(job);
    out->bad_inputs = job->bad_inputs - count_absent_hosts(job);
    out->driven = job_drives(job);
    out->cancelled = job->cancelled;
    out->error = job->error;
}
