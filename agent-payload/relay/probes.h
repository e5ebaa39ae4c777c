/* The relay's slow questions. Each is asked in a child, so that a driver or a compiler that hangs
 * stops no heartbeat, and a few run side by side. {0} is an empty set. */
#pragma once

#include "base/process/child.h"

enum { PROBES_AT_ONCE = 4 };

struct probes {
    struct relay_probe *items; /* the first PROBES_AT_ONCE run */
    size_t count;
};

/* `ask` runs in the child. `hear` runs here, with the answer, or with NULL and the cause. */
struct probe_kind {
    json_t *(*ask)(void *context, const json_t *question);
    void (*hear)(void *context, const json_t *question, json_t *answer, const struct error *err);
    bool queues; /* it waits for a scheduler: it has no deadline, and later questions wait for it */
};

/* Keeps a reference to `question`. */
void probes_add(struct probes *probes, const struct probe_kind *kind, void *context,
                const json_t *question);
void probes_release(struct probes *probes);

/* Starts what there is room for, and calls `hear` for what has ended. */
void probes_step(struct probes *probes);
size_t probes_watch(const struct probes *probes, struct pollfd fds[PROBES_AT_ONCE]);
