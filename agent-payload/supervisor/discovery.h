/* Runs a program, and makes a tuning of each autotuned kernel that it calls while that call waits.
 *
 * Each device runs a *copy* of the program, as the child of its runner. The first copy starts at
 * once, and the others when there is something to tune. A copy that reaches the call at hand waits
 * in it, and its slot then takes requests like any other. One of those copies, the *leader*, also
 * compiles, and runs the framework's own search. When the tuning ends, every copy that makes that
 * call, now or later, is told the config to go on with. So a config that faults or hangs costs one
 * restart: the new copy runs up to the same call with the winners so far.
 *
 * Each copy has a socket to the supervisor, which is served here. docs/python.md has the messages.
 */
#pragma once

#include "supervisor/device_slot.h"
#include "supervisor/supervision.h"

struct discovery;
/* `own` stands for the program in the order. It never begins, and is finished when the program is.
 * Borrows `start->slot_count` slots. */
struct discovery *discovery_new(struct supervision *shared, size_t task,
                                const struct ordered_tuning *ordered, struct tuning *own,
                                const struct tuning_start *start, struct device_slot *slots);
void discovery_free(struct discovery *discovery); /* once its slots are vacated; NULL is fine */

struct tuning *
discovery_tuning(const struct discovery *discovery);              /* of the call at hand, or NULL */
int discovery_fd(const struct discovery *discovery, size_t slot); /* to poll; may be -1 */
/* False while that slot's copy only compiles or waits for compiles, or has no reason to run. */
bool discovery_wants_device(const struct discovery *discovery, size_t slot);

/* Call these before and after each step of its tuning. True if anything moved. */
bool discovery_listen(struct discovery *discovery, double deadline_ms);
bool discovery_act(struct discovery *discovery, double deadline_ms);

void discovery_take_message(struct discovery *discovery, const struct message *message);
void discovery_fail(struct discovery *discovery, const struct error *err);
void discovery_cancel(struct discovery *discovery);
