/* A job as the live display and `tunectl jobs` show it. */
#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "fleet/job/job_store.h"

#include <math.h>

static const struct part *current_part(const struct assignment *assignment) {
    const struct part *current = NULL;
    for (size_t i = 0; assignment && i < assignment->part_count; i++) {
        const struct part *part = assignment->parts[i];
        if (part_is_live(part) && part->started &&
            (!current || part->heard_at_ms > current->heard_at_ms))
            current = part;
    }
    return current;
}

static enum host_activity activity_of(const struct job *job, const struct job_host *host,
                                      const struct part *part) {
    if (job->views[host->index].failed)
        return HOST_FAILED;
    if (!host_is_up(job, host))
        return job->hosts[host->index].remote->facts ? HOST_RECONNECTING : HOST_CONNECTING;
    if (host->latest && assignment_waits(host->latest))
        return HOST_WAITING;
    if (part)
        return part->racing || part->kind == PART_RACE ? HOST_RACING : HOST_SEARCHING;
    if (host->latest && assignment_is_live(host->latest))
        return HOST_STARTING;
    if (!host->latest && job->hosts[host->index].reported)
        return HOST_FAILED;
    return host->surveyed ? HOST_IDLE : HOST_CONNECTING;
}

static void add_counts(const struct assignment *assignment, double *done, double *total) {
    for (size_t i = 0; i < assignment->part_count; i++) {
        double evaluated = (double)part_evaluated(assignment->parts[i]);
        *done += evaluated;
        *total += evaluated + part_left(assignment->parts[i]);
    }
}

static void describe_activity(const struct job *job, const struct job_host *host,
                              struct host_progress *row) {
    const struct part *part = current_part(host->latest);
    row->host = host->host.name;
    row->activity = activity_of(job, host, part);
    row->best_ms = part ? part->tuning->best_ms : INFINITY;
    row->left_s = NAN;
    if (row->activity == HOST_WAITING)
        row->wait = host->latest->wait.message;
    if (!part)
        return;
    row->kernel = part->tuning->problem->name;
    row->shape = part->tuning->shape;
    if (part_evaluated(part) < 2 || row->total <= row->done)
        return;
    row->left_s = (row->total - row->done) * part_pace_s(part, clock_ms());
    double budget_s = job->state.settings.options.budget_s;
    if (budget_s > 0)
        row->left_s = fmin(row->left_s, fmax(budget_s - host->latest->seconds, 0));
}

struct host_progress *job_progress(const struct job *job, size_t *count) {
    const struct job_state *state = &job->state;
    struct host_progress *rows = xcalloc(state->host_count + 1, sizeof *rows);
    for (size_t i = 0; i < state->assignment_count; i++) {
        struct host_progress *row = &rows[state->assignments[i]->host->index];
        add_counts(state->assignments[i], &row->done, &row->total);
    }
    *count = 0;
    for (size_t i = 0; i < state->host_count; i++) {
        if (!job->hosts[i].remote || state->hosts[i].unselected)
            continue;
        describe_activity(job, &state->hosts[i], &rows[i]);
        rows[(*count)++] = rows[i];
    }
    return rows;
}

static const char *status_when_over(const struct job_state *state) {
    size_t won = 0;
    bool flawed = json_array_size(state->rejected) > 0;
    for (size_t i = 0; i < state->tuning_count; i++) {
        enum search_end end = state->tunings[i]->finish.end;
        bool failed = end == END_NONE || end == END_FAILED || end == END_UNREACHED;
        flawed |= failed;
        won += !failed && end != END_SKIPPED;
    }
    for (size_t i = 0; i < state->host_count; i++)
        flawed |= state->hosts[i].failure.kind != ERROR_NONE;
    return !won ? "failed" : flawed ? "partial" : "done";
}

static const char *status_of(const struct job *job) {
    bool running = false, working = false, lost = false, unreachable = false;
    for (size_t i = 0; i < job->state.assignment_count; i++) {
        const struct assignment *assignment = job->state.assignments[i];
        if (!assignment_is_live(assignment))
            continue;
        bool followed = assignment->follow == FOLLOW_ON && host_link(job, assignment->host);
        running |= followed;
        working |= followed && !assignment_waits(assignment);
        lost |= assignment->follow == FOLLOW_OVER;
        unreachable |= !host_is_up(job, assignment->host);
    }
    if (job->cancelled)
        return running ? "cancelling" : "cancelled";
    if (job->state.over)
        return status_when_over(&job->state);
    if (running && !working)
        return "waiting";
    if (running || job_store_has_driver(job->state.id))
        return "running";
    if (unreachable)
        return "unreachable";
    return lost || !job->state.assignment_count ? "lost" : "ready";
}

json_t *job_describe(const struct job *job) {
    const struct job_state *state = &job->state;
    json_t *hosts = json_array(), *kernels = json_array(), *waits = json_array();
    for (size_t i = 0; i < state->host_count; i++)
        if (!state->hosts[i].unselected)
            json_array_append_new(hosts, json_text(state->hosts[i].host.name));
    for (size_t i = 0; i < state->task_count; i++)
        json_array_append_new(kernels, json_text(state->tasks[i].problem->name));
    double done = 0, total = 0;
    for (size_t i = 0; i < state->assignment_count; i++) {
        add_counts(state->assignments[i], &done, &total);
        if (!assignment_waits(state->assignments[i]))
            continue;
        json_t *wait = assignment_wait_event(state->assignments[i]);
        json_object_del(wait, "event");
        json_array_append_new(waits, wait);
    }
    json_t *event = json_pack("{ss ss ss so so}", "event", "job", "job", state->id, "state",
                              status_of(job), "hosts", hosts, "kernels", kernels);
    json_set_text(event, "name", state->settings.name);
    json_set_real(event, "created", state->settings.created);
    json_object_set_new(event, "waiting", waits);
    json_set_shared(event, "position", json_object_get(json_array_get(waits, 0), "position"));
    json_set_int(event, "priority", state->settings.options.priority);
    json_set_int(event, "evaluated", (int64_t)done);
    json_set_int(event, "planned", (int64_t)fmin(total, 0x1p53));
    return event;
}
