/* How a job shares its host: the queue for each device, windows, the cap on load, and making way
 * for foreign work. Whoever uses a device has a claim on it, and does as that advises:
 *
 *     switch (claim_step(claim, wanted)) {    at least every 100 ms
 *     case CLAIM_GO:    start work; break;
 *     case CLAIM_LEAVE: once the work in hand has ended, free the device, then claim_leave(claim);
 *     }
 *
 * While all of a job's claims wait, the policy says why in the journal. */
#pragma once

#include "jobdir/journal.h"

struct sharing_policy;

struct sharing_policy *sharing_new(const struct order *order,
                                   struct journal *journal); /* borrows */
void sharing_free(struct sharing_policy *policy);            /* after its claims */
/* Why the job cannot be on this host, such as windows that never meet; or NULL. */
const struct error *sharing_error(const struct sharing_policy *policy);
bool sharing_window_is_open(const struct sharing_policy *policy); /* compiling must heed it too */
void sharing_report(struct sharing_policy *policy); /* call after the claims have stepped */

enum claim_advice {
    CLAIM_IDLE, /* the device is not wanted, and others may have it */
    CLAIM_WAIT, /* it is not ours */
    CLAIM_GO,
    CLAIM_REST,  /* it is ours, but has been busy for its share of the time */
    CLAIM_LEAVE, /* start nothing more */
};

struct device_claim;
/* `device_id` is a GPU's UUID, or "cpu". It joins the queue at its first step. */
struct device_claim *claim_new(struct sharing_policy *policy, const char *device_id);
void claim_free(struct device_claim *claim); /* the device must be free; NULL is fine */

/* Without `wanted`, no work may be running on the device. It then leaves the queue, and comes back
 * later in the place that the job's age gives it. */
enum claim_advice claim_step(struct device_claim *claim, bool wanted);
void claim_leave(struct device_claim *claim); /* it keeps its place in the queue */
/* Whether it waits for a window or behind another job, which should have the device's memory too.
 */
bool claim_is_outranked(const struct device_claim *claim);
void claim_count_work(struct device_claim *claim, double busy_ms); /* that has just ended */
/* Measuring without foreign work earns back as much patience. */
void claim_count_peace(struct device_claim *claim, double peace_ms);
/* There is foreign work. True if the claim will leave and come back later; false once the job's
 * patience is spent, and it must measure beside that work. */
bool claim_step_aside(struct device_claim *claim);
