/* A job as the live display and `tunectl jobs` show it. */
#include "fleet/job/job_state.h"

#include "base/text.h"
#include "fleet/job/job_store.h"

#include <math.h>

static const struct part *current_part(const struct assignment *order) {
    const struct part *current = NULL;
    for (size_t i = 0; order && i < order->part_count; i++) {
        const struct part *part = order->parts[i];
        if (part_is_live(part) && part->started &&
            (!current || part->heard_at_ms > current->heard_at_ms))
            current = part;
    }
    return current;
}

static enum host_activity activity_of(const struct member *member, const struct part *part) {
    if (member->failed)
        return HOST_FAILED;
    if (!member_is_up(member))
        return member->remote->facts ? HOST_RECONNECTING : HOST_CONNECTING;
    if (member->order && assignment_wait(member->order))
        return HOST_WAITING;
    if (part)
        return part->racing || part->kind == PART_RACE ? HOST_RACING : HOST_SEARCHING;
    if (member->order && assignment_is_live(member->order))
        return HOST_STARTING;
    if (!member->order && member->blamed)
        return HOST_FAILED;
    return member->enrolled ? HOST_IDLE : HOST_CONNECTING;
}

static void add_counts(const struct assignment *order, double *done, double *total) {
    for (size_t i = 0; i < order->part_count; i++) {
        double evaluated = (double)part_evaluated(order->parts[i]);
        *done += evaluated;
        *total += evaluated + part_left(order->parts[i]);
    }
}

static void describe_activity(const struct job *job, const struct member *member,
                              struct host_progress *row) {
    const struct part *part = current_part(member->order);
    row->host = member->host.name;
    row->activity = activity_of(member, part);
    row->best_ms = part ? part->tuning->best_ms : INFINITY;
    row->left_s = NAN;
    if (row->activity == HOST_WAITING)
        row->wait = json_get_text(assignment_wait(member->order), "message", NULL);
    if (!part)
        return;
    row->kernel = part->tuning->task->problem->name;
    row->shape = part->tuning->shape;
    if (part_evaluated(part) < 2 || row->total <= row->done)
        return;
    row->left_s = (row->total - row->done) * part_pace_s(part);
    double budget_s = json_get_real(job_options(job), "budget_s", 0);
    if (budget_s > 0)
        row->left_s = fmin(row->left_s, fmax(budget_s - member->order->seconds, 0));
}

struct host_progress *job_progress(const struct job *job, size_t *count) {
    struct host_progress *rows = xcalloc(job->member_count + 1, sizeof *rows);
    for (size_t i = 0; i < job->order_count; i++) {
        struct host_progress *row = &rows[job->orders[i]->member - job->members];
        add_counts(job->orders[i], &row->done, &row->total);
    }
    *count = 0;
    for (size_t i = 0; i < job->member_count; i++) {
        if (!job->members[i].remote || job->members[i].unselected)
            continue;
        describe_activity(job, &job->members[i], &rows[i]);
        rows[(*count)++] = rows[i];
    }
    return rows;
}

static const char *state_of_closed(const struct job *job) {
    size_t won = 0;
    bool flawed = json_array_size(job->rejected) > 0;
    for (size_t i = 0; i < job->tuning_count; i++) {
        const char *end = json_get_text(job->tunings[i]->finish, "end", "failed");
        bool failed = text_equal(end, "failed") || text_equal(end, "unreached");
        flawed |= failed;
        won += !failed && !text_equal(end, "skipped");
    }
    for (size_t i = 0; i < job->member_count; i++)
        flawed |= job->members[i].failure != NULL;
    return !won ? "failed" : flawed ? "partial" : "done";
}

static const char *state_of(const struct job *job) {
    bool running = false, working = false, lost = false, unreachable = false;
    for (size_t i = 0; i < job->order_count; i++) {
        const struct assignment *order = job->orders[i];
        bool followed =
            assignment_is_live(order) && order->follow == FOLLOW_ON && member_link(order->member);
        running |= followed;
        working |= followed && !assignment_wait(order);
        lost |= assignment_is_live(order) && order->follow == FOLLOW_OVER;
        unreachable |= assignment_is_live(order) && !member_is_up(order->member);
    }
    if (job->cancelled)
        return running ? "cancelling" : "cancelled";
    if (job->over)
        return state_of_closed(job);
    if (running && !working)
        return "waiting";
    if (running || job_store_has_driver(job->id.text))
        return "running";
    if (unreachable)
        return "unreachable";
    return lost || !job->order_count ? "lost" : "ready";
}

json_t *job_describe(const struct job *job) {
    json_t *hosts = json_array(), *kernels = json_array();
    for (size_t i = 0; i < job->member_count; i++)
        if (!job->members[i].unselected)
            json_array_append_new(hosts, json_text(job->members[i].host.name));
    for (size_t i = 0; i < job->task_count; i++)
        json_array_append_new(kernels, json_text(job->tasks[i].problem->name));
    double done = 0, total = 0;
    AUTO_JSON json_t *waits = json_array();
    for (size_t i = 0; i < job->order_count; i++) {
        add_counts(job->orders[i], &done, &total);
        if (assignment_wait(job->orders[i]))
            json_array_append_new(waits, json_deep_copy(assignment_wait(job->orders[i])));
        json_object_del(json_array_get(waits, json_array_size(waits) - 1), "event");
    }
    json_t *event = json_pack("{ss ss ss so so}", "event", "job", "job", job->id.text, "state",
                              state_of(job), "hosts", hosts, "kernels", kernels);
    json_set_shared(event, "name", json_object_get(job->settings, "name"));
    json_set_shared(event, "created", json_object_get(job->settings, "created"));
    json_set_shared(event, "waiting", waits);
    json_set_shared(event, "position", json_object_get(json_array_get(waits, 0), "position"));
    json_set_int(event, "priority", json_get_int(job_options(job), "priority", 0));
    json_set_int(event, "evaluated", (int64_t)done);
    json_set_int(event, "planned", (int64_t)fmin(total, 0x1p53));
    return event;
}
