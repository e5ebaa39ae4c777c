/* The supervisor's side of a job folder: events out, messages in. See docs/protocol.md. */
#pragma once

#include "protocol/event.h"

struct journal;

/* Makes this process the supervisor of the job in `dir`, and starts to catch SIGTERM. Fails if the
 * job has had one. */
MUST_USE bool journal_open(const char *dir, const char *stream, struct journal **out,
                           struct error *err);
/* From now on, the closing of the pipe `fd` at its other end reads as a `cancel`. */
void journal_tie(struct journal *journal, int fd);
/* Waits a while for room if events are still in memory. Gives false if some never reached disk. */
bool journal_close(struct journal *journal);

/* Adds `stream`, `seq` and `at`, writes the event as one line, and takes the reference. If the
 * disk is full the event waits in memory, and journal_is_stalled() says to stop making more. */
void journal_append(struct journal *journal, json_t *event);
static inline void journal_tell(struct journal *journal, const struct event *event) {
    journal_append(journal, event_to_json(event));
}

bool journal_is_stalled(const struct journal *journal);

/* Call at least every 100 ms: beats the heartbeat, syncs now and then, and retries what waits. */
void journal_tick(struct journal *journal);
/* The inbox's next message, which is the caller's, or NULL. SIGTERM reads as a `cancel`, and so
 * does the removal of the job's folder. */
json_t *journal_next_message(struct journal *journal);
