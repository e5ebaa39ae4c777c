/* One autotuned call that a program waits in: its problem, what the cache knew of it, its tuning,
 * and the builder that has the program compile its configs. */
#pragma once

#include "supervisor/call_record.h"
#include "supervisor/supervision.h"

/* What the calls of one program have in common. */
struct found_program {
    struct supervision *shared;
    size_t task;
    const struct ordered_tuning *ordered;
    struct tuning_start start;
    json_t *outlines;            /* of its files (model/python/python_source.h) */
    size_t tuned;                /* calls that the cache did not answer */
    struct call_record *records; /* a list, with one for each tuning key */
    int64_t size_checks;
};
/* Tells the results that wait for later calls, of which there will be none, and frees all. */
void found_program_close(struct found_program *program);

struct found_call;
/* These take the shim's `found`. With `sizes`, that is a later call under a key that has a winner.
 */
struct digest found_call_id(const struct found_program *program, const json_t *found);
/* Where the cache has the answer, its tuning is finished at once. With nothing to check, `*out` is
 * left alone. */
MUST_USE bool found_call_open(struct found_program *program, struct digest id, const json_t *found,
                              double deadline_ms, struct found_call **out, struct error *err);
/* Once its tuning has finished: frees it, and puts the order that answers it under its id. False if
 * it has shown a winner to be wrong, with which the program must not go on. */
bool found_call_close(struct found_call *call, json_t *decisions);
json_t *found_call_no_decision(void); /* the order that leaves a call to the framework */
bool found_call_may_hang(const json_t *decision); /* its config has timed out */

struct tuning *found_call_tuning(const struct found_call *call);
bool found_call_has_id(const struct found_call *call, struct digest id);
json_t *found_call_invitation(const struct found_call *call); /* makes a copy wait and serve */
void found_call_take_message(struct found_call *call, const struct message *message);

/* Sends the leader, if there is one, what is new for it. True if the tuning has heard anything. */
bool found_call_step(struct found_call *call, struct channel *leader);
void found_call_lose_leader(
    struct found_call *call); /* the next one is asked for all that is open */
/* The shim's messages of these names. */
void found_call_take_built(struct found_call *call, const json_t *built);
void found_call_take_batch(struct found_call *call, const json_t *configs);
void found_call_abandon(struct found_call *call, const char *why);
