/* A job as a guest on its host: the queue for each device, windows, the cap on load, and making
 * way for foreign work. Whoever uses a device has a turn, and does as it advises:
 *
 *     switch (turn_step(turn)) {              at least every 100 ms
 *     case TURN_GO:    start work; break;
 *     case TURN_LEAVE: once the work in hand has ended, free the device, then turn_leave(turn);
 *     }
 *
 * While all its turns wait, the guest says why in the journal. */
#pragma once

#include "job/journal.h"

struct guest;

/* From an order's `options` and `limits`, which it borrows. */
struct guest *guest_new(const json_t *options, const json_t *limits, struct journal *journal);
void guest_free(struct guest *guest); /* after its turns */
/* Why the job cannot be on this host, such as windows that never meet; or NULL. */
const struct error *guest_error(const struct guest *guest);
bool guest_window_is_open(const struct guest *guest); /* compiling must heed it too */
double guest_max_load(const struct guest *guest);     /* above 0, and 1 for no cap */
void guest_report(struct guest *guest);               /* call after the turns have stepped */

enum turn_advice {
    TURN_WAIT, /* the device is not ours */
    TURN_GO,
    TURN_REST,  /* it is ours, but has been busy for its share of the time */
    TURN_LEAVE, /* start nothing more */
};

struct turn;
/* `device_id` is a GPU's UUID, or "cpu". It joins the queue at its first step. */
struct turn *turn_new(struct guest *guest, const char *device_id);
void turn_free(struct turn *turn); /* gives up the device, which must be free; NULL is fine */

enum turn_advice turn_step(struct turn *turn);
void turn_leave(struct turn *turn);                      /* it keeps its place in the queue */
void turn_count_work(struct turn *turn, double busy_ms); /* that has just ended; for the cap */
/* Measuring without foreign work earns back as much patience. */
void turn_count_peace(struct turn *turn, double peace_ms);
/* There is foreign work. True if the turn will leave and come back later; false once the job's
 * patience is spent, and it must measure beside that work. */
bool turn_step_aside(struct turn *turn);
