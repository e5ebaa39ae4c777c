/* An order that waits on its host: in the queue, for a window, or for foreign work to end. */
#include "fleet/job/job_state.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* What follows "waiting for". */
static char *describe(const json_t *event) {
    const char *cause = json_get_text(event, "for", "");
    const char *holder = json_get_text(event, "holder", NULL);
    if (text_equal(cause, "window"))
        return xprintf("the window at %.32s", json_get_text(event, "until_local", "?"));
    if (text_equal(cause, "scheduler"))
        return xprintf("%.160s", json_get_text(event, "place", ""));
    if (!text_equal(cause, "queue"))
        return xstrdup("foreign work on the GPU to end");
    return xprintf("the device, at position %" PRId64 " in the queue%s%.32s",
                   json_get_int(event, "position", 0), holder ? " behind " : "",
                   holder ? holder : "");
}

static json_t *public_event(const struct assignment *order, const json_t *event) {
    AUTO_FREE char *message = describe(event);
    json_t *told =
        json_pack("{ss so}", "event", "waiting", "host", json_text(order->member->host.name));
    json_set_text(told, "for", json_get_text(event, "for", ""));
    json_set_text(told, "holder", json_get_text(event, "holder", NULL));
    static const char *const numbers[] = {"position", "until"};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        if (json_object_get(event, numbers[i]))
            json_set_int(told, numbers[i], json_get_int(event, numbers[i], 0));
    json_set_text(told, "message", message);
    return told;
}

void assignment_take_waiting(struct job *job, struct assignment *order, const json_t *event) {
    double waited_s = fmax(json_get_real(event, "waited_s", 0), order->waited_s);
    for (size_t i = 0; i < order->part_count; i++)
        if (!order->parts[i]->finish)
            order->parts[i]->started_at += waited_s - order->waited_s; /* for its pace */
    order->waited_s = waited_s;
    json_decref(order->wait);
    order->wait = json_object_get(event, "for") ? public_event(order, event) : NULL;
    job->reconsider = true;
    if (order->seq < order->horizon)
        return; /* old news */
    job_tell(job, order->wait ? json_incref(order->wait)
                              : json_pack("{ss so}", "event", "resumed", "host",
                                          json_text(order->member->host.name)));
}

void assignment_take_queued(struct job *job, struct assignment *order, const char *place) {
    AUTO_JSON json_t *before = TAKE(order->wait);
    if (!place)
        return;
    AUTO_JSON json_t *event = json_pack("{ss so}", "for", "scheduler", "place", json_text(place));
    order->wait = public_event(order, event);
    if (!json_equal(before, order->wait))
        job_tell(job, json_incref(order->wait));
}

const json_t *assignment_wait(const struct assignment *order) {
    return assignment_is_live(order) && !order->ended ? order->wait : NULL;
}

bool member_was_waiting(const struct member *member) {
    return member->order && member->order->wait;
}
