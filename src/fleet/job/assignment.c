#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

struct assignment *assignment_add(struct job *job, struct member *member, const char *stream) {
    struct assignment *order = xcalloc(1, sizeof *order);
    order->stream = stream ? xstrdup(stream) : xprintf("%s.%zu", job->id.text, job->order_count);
    order->member = member;
    member->order = order;
    map_put_text(&job->streams, order->stream, job->order_count);
    return *APPEND(job->orders, job->order_count) = order;
}

struct part *assignment_add_part(struct assignment *order, struct tuning *tuning,
                                 enum part_kind kind) {
    struct part *part = xcalloc(1, sizeof *part);
    *part = (struct part){.order = order, .id = order->part_count, .tuning = tuning, .kind = kind};
    *APPEND(tuning->parts, tuning->part_count) = part;
    return *APPEND(order->parts, order->part_count) = part;
}

void assignment_free(struct assignment *order) {
    for (size_t i = 0; i < order->part_count; i++) {
        share_release(&order->parts[i]->share);
        json_decref(order->parts[i]->finish);
        free(order->parts[i]);
    }
    json_decref(order->profile);
    json_decref(order->wait);
    free(order->parts);
    free(order->stream);
    free(order->loss);
    free(order);
}

void assignment_request(const struct assignment *order, const char *request, json_t *fields) {
    json_t *message = json_pack("{ss ss}", "request", request, "stream", order->stream);
    if (fields)
        json_object_update_new(message, fields);
    link_request(member_link(order->member), message);
}

void assignment_post(const struct assignment *order, json_t *message) {
    assignment_request(order, "post", json_pack("{so}", "message", message));
}

bool assignment_is_live(const struct assignment *order) {
    return order->state < ORDER_HOME && !order->abandoned;
}

bool assignment_is_replaying(const struct assignment *order) {
    return assignment_is_live(order) && member_link(order->member) &&
           order->follow != FOLLOW_OVER && order->seq < order->stored_seq;
}

bool part_is_live(const struct part *part) {
    return !part->finish && assignment_is_live(part->order);
}

bool part_covers(const struct part *part) {
    if (!part->finish)
        return assignment_is_live(part->order);
    return !text_equal(json_get_text(part->finish, "end", ""), "cancelled") &&
           !text_equal(json_get_text(part->finish, "kind", ""), "host");
}

int64_t part_evaluated(const struct part *part) {
    int64_t count = 0;
    for (int status = 0; status < STATUS_COUNT; status++)
        count += part->counts[status];
    return count;
}

double part_left(const struct part *part) {
    if (!part_is_live(part) || part->racing || part->kind == PART_RACE)
        return 0;
    return fmax(part->planned - part->done, 0);
}

double part_pace_s(const struct part *part) {
    if (!part->started)
        return NAN;
    double elapsed_s = part->last_at - part->started_at;
    if (!part->finish)
        elapsed_s += (clock_ms() - part->heard_at_ms) / 1000;
    return fmax(elapsed_s, 1e-6) / (double)MAX(part_evaluated(part), 1);
}
