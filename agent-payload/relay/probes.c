#include "relay/probes.h"

#include "base/clock.h"
#include "base/process/process.h"

#include <math.h>
#include <string.h>

enum { PROBE_MS = 120000 };

struct relay_probe {
    const struct probe_kind *kind;
    void *context;
    json_t *question;
    struct child child;
    double deadline_ms;
    bool heard;
};

void probes_add(struct probes *probes, const struct probe_kind *kind, void *context,
                const json_t *question) {
    *APPEND(probes->items, probes->count) =
        (struct relay_probe){.kind = kind, .context = context, .question = json_share(question)};
}

static void drop(struct probes *probes, size_t index) {
    struct relay_probe *probe = &probes->items[index];
    child_stop(&probe->child);
    json_decref(probe->question);
    memmove(probe, probe + 1, (--probes->count - index) * sizeof *probe);
}

void probes_release(struct probes *probes) {
    while (probes->count)
        drop(probes, probes->count - 1);
    free(TAKE(probes->items));
}

static void run(struct channel *channel, void *context) {
    const struct relay_probe *probe = context;
    channel_send(channel, probe->kind->ask(probe->context, probe->question));
}

/* Gives false once the probe is over. A child that has answered is left to end by itself, because
 * letting go of a GPU driver can take longer than the question did. */
static bool advance(struct relay_probe *probe) {
    struct error err = {0};
    if (!probe->child.pid) {
        probe->deadline_ms = probe->kind->queues ? INFINITY : clock_ms() + PROBE_MS;
        if (child_start(&probe->child, run, probe, &err))
            return true;
    } else {
        AUTO_JSON json_t *answer = child_receive(&probe->child);
        if (answer && !probe->heard)
            probe->kind->hear(probe->context, probe->question, answer, NULL);
        probe->heard = probe->heard || answer;
        if (probe->child.ended)
            error_set(&err, ERROR_HOST, "the probe ended with %s",
                      process_describe(child_stop(&probe->child)).text);
        else if (clock_ms() >= probe->deadline_ms)
            error_set(&err, ERROR_HOST, "no answer within %s",
                      text_of_seconds(PROBE_MS / 1e3).text);
        else
            return true;
    }
    if (!probe->heard)
        probe->kind->hear(probe->context, probe->question, NULL, &err);
    return false;
}

static size_t count_started(const struct probes *probes) {
    size_t count = 0;
    while (count < MIN(probes->count, PROBES_AT_ONCE))
        if (probes->items[count++].kind->queues)
            break;
    return count;
}

void probes_step(struct probes *probes) {
    for (size_t i = 0; i < count_started(probes);) {
        if (advance(&probes->items[i]))
            i++;
        else
            drop(probes, i);
    }
}

size_t probes_watch(const struct probes *probes, struct pollfd fds[PROBES_AT_ONCE]) {
    size_t count = count_started(probes);
    for (size_t i = 0; i < count; i++)
        fds[i] = child_watch(&probes->items[i].child);
    return count;
}
