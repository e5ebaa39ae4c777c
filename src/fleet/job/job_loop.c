#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "cache/writer.h"
#include "fleet/job/job_store.h"

#define TICK_MS 250.0
#define FIRST_CHECKPOINT_MS 2000.0
#define LAST_CHECKPOINT_GAP_MS 30000.0 /* each one adds a file to the cache */
#define CANCEL_PATIENCE_MS 10000.0     /* for a journal that cannot be followed */

static const struct job_duties duties_by_mode[] = {
    [JOB_ATTACH] = {.places = true, .stores = true, .waits = true},
    [JOB_DETACH] = {.places = true, .stores = true},
    [JOB_FETCH] = {.stores = true},
    [JOB_PEEK] = {0},
    [JOB_PLAN] = {.plans = true},
};

static void reach(struct job *job, const struct job_host *host) {
    struct host_session *session = &job->hosts[host->index];
    if (!session->remote)
        session->remote = job->only_reached ? fleet_find(job->fleet, &host->host)
                                            : fleet_reach(job->fleet, &host->host);
}

void job_reach(struct job *job) {
    for (size_t i = 0; i < job->state.assignment_count; i++)
        if (job->state.assignments[i]->stage != ASSIGNMENT_RELEASED)
            reach(job, job->state.assignments[i]->host);
}

/* Reads what the driving process has recorded, and takes its place if there is none. */
static void watch_driver(struct job *job) {
    if (job_drives(job) || !job->duties.stores)
        return;
    int lock_fd = job_store_try_lock(job->state.id);
    struct error err;
    if (!job_load(job, &err))
        job_break(job, &err);
    job->lock_fd = lock_fd;
    if (!job_drives(job))
        return;
    if (job->cache)
        cache_recover_logs(job->cache); /* the record counts what the last driver had only logged */
    for (size_t i = 0; i < job->state.assignment_count; i++) {
        struct assignment *assignment = job->state.assignments[i];
        if (assignment->follow == FOLLOW_OVER && !assignment->ended)
            assignment->follow = FOLLOW_NOT;
    }
    if (job->state.settings.tied)
        job_cancel(job);
}

/* A host that failed before it was ever surveyed stays out. Others get another chance. */
static void begin_host(struct job *job, struct job_host *host) {
    struct host_session *session = &job->hosts[host->index];
    struct host_view *view = &job->views[host->index];
    if (host->failure.kind && (job->state.over || !host->surveyed) && job->listener.hear) {
        session->reported = true;
        view->failed = !host->surveyed;
        job_tell(job, host_error_event(host->host.name, &host->failure));
    }
    if (view->failed || host->unselected || !(job_has_work_to_place(job) || job->duties.plans))
        return;
    if (!session->reported)
        host->failure.kind = ERROR_NONE;
    reach(job, host);
}

void job_begin(struct job *job, enum job_mode mode, const struct job_listener *listener) {
    struct job_state *state = &job->state;
    job->duties = duties_by_mode[mode];
    job->listener = *listener;
    job->first_describe_id = fleet_claim_ids(job->fleet, state->task_count);
    job->tick_at_ms = 0;
    job->checkpoint_gap_ms = FIRST_CHECKPOINT_MS;
    job->checkpoint_at_ms = clock_ms() + FIRST_CHECKPOINT_MS;
    job->cancelled_at_ms = clock_ms();
    watch_driver(job);
    if (job->duties.waits && !job_drives(job) && job->follower_fd < 0)
        job->follower_fd = job_store_follow(state->id);
    struct error err;
    if (!job->cache && job->duties.stores && !cache_open(state->settings.cache, &job->cache, &err))
        job_break(job, &err);
    job->bad_inputs = json_array_size(state->rejected);
    for (size_t i = 0; i < json_array_size(state->rejected); i++)
        job_tell(job, json_share(json_array_get(state->rejected, i)));
    for (size_t i = 0; i < state->host_count; i++)
        begin_host(job, &state->hosts[i]);
}

static void hear(struct job *job, const struct job_host *host, const json_t *news) {
    const char *kind = json_get_text(news, "news", "");
    size_t index = 0;
    if (!text_equal(kind, "event"))
        job->reconsider = true;
    if (text_equal(kind, "note"))
        job_note(job, host,
                 name_index(note_level_names, json_get_text(news, "level", ""), NOTE_DETAIL), "%s",
                 json_get_text(news, "message", ""));
    else if (json_object_get(news, "id"))
        host_hear_description(job, host, news);
    else if (map_get_text(&job->state.streams, json_get_text(news, "stream", ""), &index) &&
             job->state.assignments[index]->host == host)
        assignment_hear(job, job->state.assignments[index], kind, news);
}

static void take_news(struct job *job) {
    struct connection *from = NULL;
    for (json_t *news; !job->error.kind && (news = fleet_take_news(job->fleet, &from));) {
        for (size_t i = 0; i < job->state.host_count; i++)
            if (job->hosts[i].remote == from)
                hear(job, &job->state.hosts[i], news);
        json_decref(news);
    }
}

static void tick(struct job *job) {
    double now_ms = clock_ms();
    job->tick_at_ms = now_ms + TICK_MS;
    job->reconsider = true;
    watch_driver(job);
    if (!job->cancelled && !job->duties.plans && job_store_has_mark(job->state.id, "cancelled")) {
        job->cancelled = true;
        job->cancelled_at_ms = now_ms;
    }
    if (job_places_work(job))
        job_pass_on_results(job);
    if (now_ms >= job->checkpoint_at_ms) {
        for (size_t i = 0; i < job->state.tuning_count; i++)
            tuning_publish(job, job->state.tunings[i]);
        job->checkpoint_gap_ms = MIN(2 * job->checkpoint_gap_ms, LAST_CHECKPOINT_GAP_MS);
        job->checkpoint_at_ms = now_ms + job->checkpoint_gap_ms;
        job->changed = true;
    }
    if (job->changed)
        job_checkpoint(job);
}

static void review_tunings(struct job *job) {
    for (size_t i = 0; i < job->state.tuning_count && !job->error.kind; i++)
        tuning_review(job, job->state.tunings[i]);
}

/* Work is shared among the hosts at hand, so it pays to wait a moment for those on their way. */
static bool is_time_to_place(struct job *job) {
    if (job->state.all_surveyed || job->state.assignment_count || clock_ms() >= job->place_at_ms)
        return true;
    job->tick_at_ms = MIN(job->tick_at_ms, job->place_at_ms);
    return false;
}

static void reconsider(struct job *job) {
    job->reconsider = false;
    job_reach(job);
    hosts_review(job);
    assignments_tend(job);
    review_tunings(job);
    if (job_places_work(job) && !job->error.kind && is_time_to_place(job)) {
        job_schedule(job);
        review_tunings(job);
    }
    job_tell_cache_warnings(job);
}

static bool awaits_assignment(const struct job *job, const struct assignment *assignment) {
    if (assignment->stage == ASSIGNMENT_RELEASED || !host_link(job, assignment->host))
        return false;
    bool up = host_is_up(job, assignment->host);
    bool cut_off = !up && job->hosts[assignment->host->index].remote->facts;
    if (assignment->stage == ASSIGNMENT_FETCHED)
        return job_drives(job) && !cut_off;
    if (assignment->abandoned && cut_off)
        return false;
    if (!job->duties.places)
        return assignment->follow == FOLLOW_ASKED ||
               (assignment->follow == FOLLOW_ON &&
                assignment->seq < job->assignments[assignment->index].horizon);
    if (job->cancelled)
        return (up && assignment->follow == FOLLOW_ON) ||
               clock_ms() < job->cancelled_at_ms + CANCEL_PATIENCE_MS;
    return job->duties.waits || assignment->stage == ASSIGNMENT_SENT;
}

static bool awaits_host(const struct job *job, const struct host_view *view) {
    if (view->failed || view->host->unselected)
        return false;
    if (!view->host->surveyed || view->host->awaits)
        return true;
    return (!view->ready || !view->up) && state_has_open_tunings(&job->state);
}

static bool has_more_to_do(const struct job *job) {
    const struct job_state *state = &job->state;
    if (job->error.kind)
        return false;
    if (job->reconsider)
        return true;
    for (size_t i = 0; i < state->assignment_count; i++)
        if (awaits_assignment(job, state->assignments[i]))
            return true;
    if (job->duties.plans)
        return !state->all_surveyed && !job->cancelled;
    if (!job_has_work_to_place(job))
        return false;
    if (!job_drives(job))
        return job->duties.waits && (!state->all_surveyed || state_has_open_tunings(state));
    for (size_t i = 0; i < state->host_count; i++)
        if (awaits_host(job, &job->views[i]))
            return true;
    return false;
}

bool job_step(struct job *job, int wake_fd) {
    if (job->error.kind)
        return false;
    fleet_poll(job->fleet, wake_fd, job->reconsider ? 0 : job->tick_at_ms);
    take_news(job);
    if (clock_ms() >= job->tick_at_ms)
        tick(job);
    if (!job->reconsider)
        return !job->error.kind;
    reconsider(job);
    if (has_more_to_do(job))
        return true;
    if (job->duties.waits && job_drives(job) && !job->error.kind && !state_is_running(&job->state))
        job->state.over = true;
    return false;
}

void job_cancel(struct job *job) {
    if (job->cancelled || job->state.over)
        return;
    if (!job->duties.plans)
        job_store_mark(job->state.id, "cancelled");
    job->cancelled = job->reconsider = true;
    job->cancelled_at_ms = clock_ms();
}

void job_settle_record(struct job *job) {
    struct job_state *state = &job->state;
    for (size_t i = 0; i < state->tuning_count; i++)
        tuning_stop_storing(job, state->tunings[i]);
    if (!job_drives(job))
        return;
    state->over |= job->cancelled || (state->all_surveyed && !state_has_open_tunings(state));
    if (!job_checkpoint(job))
        return;
    for (size_t i = 0; i < state->assignment_count; i++)
        if (state->assignments[i]->stage != ASSIGNMENT_RELEASED)
            return;
    if (state->over)
        job_store_close(state->id);
}

static void sum_up_tuning(struct job *job, struct job_tuning *tuning, struct job_summary *summary) {
    const struct tuning_session *session = &job->tunings[tuning->index];
    struct job_duties duties = job->duties;
    bool detaches = duties.places && !duties.waits;
    if (!session->told && !job->error.kind && (duties.plans || (duties.stores && !detaches)))
        tuning_tell_unfinished(job, tuning);
    tuning_restate(job, tuning);
    enum search_end end = tuning->finish.end;
    summary->evaluated += tuning_evaluated(tuning);
    summary->reused += tuning->reused;
    summary->results += session->won;
    summary->under_way += !end && !job->state.over;
    if (!end)
        summary->failures += duties.waits || job->state.over;
    else if (end == END_SKIPPED)
        summary->skipped++;
    else if (tuning->problem->kind->discovers_kernels)
        summary->failures += end == END_FAILED || end == END_UNREACHED;
    else
        summary->failures += session->told && !session->won;
}

/* Hosts on demand that did not come, through no mistake of the user's. */
static size_t count_absent_hosts(const struct job *job) {
    size_t count = 0;
    for (size_t i = 0; i < MIN(json_array_size(job->state.rejected), job->bad_inputs); i++) {
        const json_t *event = json_array_get(job->state.rejected, i);
        count += text_equal(json_get_text(event, "event", ""), "host_error") &&
                 error_kind_named(json_get_text(event, "kind", "")) != ERROR_USAGE;
    }
    return count;
}

void job_leave(struct job *job, struct job_summary *out) {
    const struct job_state *state = &job->state;
    job_settle_record(job);
    *out = (struct job_summary){.evaluated = -job->inherited, .reused = job->inherited};
    for (size_t i = 0; i < state->tuning_count; i++)
        sum_up_tuning(job, state->tunings[i], out);
    for (size_t i = 0; i < state->host_count; i++) {
        out->failed_hosts += job->hosts[i].reported;
        out->running += state->hosts[i].latest && assignment_is_live(state->hosts[i].latest);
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

json_t *job_peek(struct job *job, const struct job_listener *listener) {
    job_begin(job, JOB_PEEK, listener);
    while (job_step(job, -1))
        continue;
    return job_describe(job);
}
