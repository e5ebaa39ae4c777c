/* What is known of a call after its tuning, for as long as its program runs.
 *
 * A later call under the same tuning key may yet show that the winner is wrong (size_check.h). So a
 * record hears the call's events, and holds back its result and its finish until the program ends.
 */
#pragma once

#include "tuning/tuning.h"

struct call_record {
    struct digest id;
    int64_t tuning_id;
    struct order_context context;        /* for its tunings */
    const struct order_context *outside; /* where their events go on to */
    json_t *known;                       /* what the controller's cache held of it, or NULL */
    json_t *trials;                      /* the latest of each config, by the config's digest */
    json_t *winner; /* the config, while it is to be checked on other sizes; else NULL */
    json_t *result;
    struct finish finish;  /* END_NONE unless it is held back */
    enum search_end ended; /* how its search did, once a winner has been withdrawn */
    size_t sizes_passed, sizes_untried;
    struct call_record *next;
};

/* Takes the reference to `known`. */
struct call_record *call_record_new(struct digest id, int64_t tuning_id,
                                    const struct order_context *outside, json_t *known);
void call_record_close(struct call_record *record); /* tells what it has held back, and frees it */

void call_record_add_trial(struct call_record *record, const json_t *trial);
json_t *call_record_trials(const struct call_record *record); /* an array */
/* Takes note of the result that stands, be it the cache's. */
void call_record_crown(struct call_record *record, const json_t *json);
/* Tells that trial in place of its config's last one. The call must then be tuned again. */
void call_record_revise(struct call_record *record, const json_t *trial);
void call_record_note(const struct call_record *record, enum note_level level, const char *message);
