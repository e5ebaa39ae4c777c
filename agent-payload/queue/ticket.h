/* A place in the queue for one device, shared by all users of a host without a daemon.
 *
 * The queue is a sticky folder. Whoever has flock() on DEVICE.lock has the device. Each job that
 * has or wants it keeps an empty file there, whose name says where it stands; see docs/sharing.md.
 * The kernel drops both locks when a job dies. Nothing here blocks. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* A job that others of another priority have kept waiting so long goes first for a while. */
#define OVERDUE_AFTER_MS 300e3
#define OVERDUE_TURN_MS 30e3

/* Creates the folder if need be, open to all users, and gives a descriptor of it. */
MUST_USE bool queue_folder_open(const char *path, bool may_be_link, int *out, struct error *err);

struct ticket;
/* Borrows `folder`. Among equal priorities the lower `since_ms`, from clock_ms(), goes first. */
MUST_USE bool ticket_new(int folder, const char *device_id, int64_t priority, double since_ms,
                         struct ticket **out, struct error *err);
void ticket_free(struct ticket *ticket); /* leaves the queue, and the device */
DEFINE_SCOPED(ticket);

struct standing {
    size_t ahead; /* live tickets that go before this one; if any, a holder should let go */
    size_t place; /* among those that wait, from 1 */
    uid_t holder; /* whose job has the device, if another's; else -1 */
};

/* Reads the queue. Call at least once a second, or others take the ticket for a stopped job's. */
struct standing ticket_look(struct ticket *ticket, double now_ms);
/* Takes the device if it is free; for when nobody is ahead. */
bool ticket_seize(struct ticket *ticket);
bool ticket_holds(const struct ticket *ticket);
void ticket_let_go(struct ticket *ticket); /* of the device; it keeps its place */
