/* How far the winner of a `best` event can be trusted, in words. The caller frees each text. The
 * first three take nothing but names from the event, so they are safe in a comment of C. */
#pragma once

#include "base/json.h"

char *
assurance_verified(const json_t *event); /* "default", "default, not audited", "no (disputed)" */
/* "passed inputs, sparse; waived bounds; did not judge parts". It is "" without an audit. */
char *assurance_audit(const json_t *event);
char *assurance_deviation(const json_t *event);  /* "0" or "2e-07"; "" if unknown */
bool assurance_lacks_audit(const json_t *event); /* it was verified, but as 0.1.0 did that */
/* Why it is not verified, where the user can mend that: a sentence. Else NULL. */
char *assurance_doubt(const json_t *event);
/* Removes from the array `events` those that a job's `withdrawn` event takes back. */
void assurance_drop_withdrawn(json_t *events, const json_t *withdrawal);
/* Takes out of the event all that holds only on the winner's own shape and device. */
void assurance_for_stand_in(json_t *event);
