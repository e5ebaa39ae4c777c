/* The supervisor's side of a job folder: events out, messages in. See docs/protocol.md. */
#pragma once

#include "common/json.h"

struct journal;

/* Adds `stream`, `seq` and `at`, writes the event as one line, and takes the reference. If the
 * disk is full the event waits in memory, and journal_is_stalled() says to stop making more. */
void journal_append(struct journal *journal, json_t *event);
bool journal_is_stalled(const struct journal *journal);

/* Call at least every 100 ms: beats the heartbeat, syncs now and then, and retries what waits. */
void journal_tick(struct journal *journal);
/* The inbox's next message, which is the caller's, or NULL. SIGTERM reads as a `cancel`. */
json_t *journal_next_message(struct journal *journal);
