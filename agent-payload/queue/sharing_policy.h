/* A job as a guest on its host: the queue for each device, windows, the cap on load, and making
 * way for foreign work. Whoever uses a device has a turn, and does as it advises:
 *
 *     switch (claim_step(turn)) {              at least every 100 ms
 *     case CLAIM_GO:    start work; break;
 *     case CLAIM_LEAVE: once the work in hand has ended, free the device, then claim_leave(turn);
 *     }
 *
 * While all its turns wait, the guest says why in the journal. */
#pragma once

#include "jobdir/journal.h"

struct sharing_policy;

/* From an order's `options` and `limits`, which it borrows. */
struct sharing_policy *sharing_new(const json_t *options, const json_t *limits,
                                   struct journal *journal);
void sharing_free(struct sharing_policy *policy); /* after its turns */
/* Why the job cannot be on this host, such as windows that never meet; or NULL. */
const struct error *sharing_error(const struct sharing_policy *policy);
bool sharing_window_is_open(const struct sharing_policy *policy); /* compiling must heed it too */
double sharing_max_load(const struct sharing_policy *policy);     /* above 0, and 1 for no cap */
void sharing_report(struct sharing_policy *policy); /* call after the turns have stepped */

enum claim_advice {
    CLAIM_WAIT, /* the device is not ours */
    CLAIM_GO,
    CLAIM_REST,  /* it is ours, but has been busy for its share of the time */
    CLAIM_LEAVE, /* start nothing more */
};

struct device_claim;
/* `device_id` is a GPU's UUID, or "cpu". It joins the queue at its first step. */
struct device_claim *claim_new(struct sharing_policy *policy, const char *device_id);
void claim_free(
    struct device_claim *claim); /* gives up the device, which must be free; NULL is fine */

enum claim_advice claim_step(struct device_claim *claim);
void claim_leave(struct device_claim *claim); /* it keeps its place in the queue */
void claim_count_work(struct device_claim *claim,
                      double busy_ms); /* that has just ended; for the cap */
/* Measuring without foreign work earns back as much patience. */
void claim_count_peace(struct device_claim *claim, double peace_ms);
/* There is foreign work. True if the turn will leave and come back later; false once the job's
 * patience is spent, and it must measure beside that work. */
bool claim_step_aside(struct device_claim *claim);
