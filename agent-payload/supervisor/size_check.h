/* Checks a winner on the arguments of a later call under its tuning key.
 *
 * That takes a tuning of its own, whose configs are named from here a batch at a time, and whose
 * events go nowhere: its times are of other sizes. The winner is tried with a few others. Only if
 * they disagree are the rest tried, and if the winner is then wrong, all that are get a revised
 * trial in the call's record. */
#pragma once

#include "supervisor/call_record.h"

struct size_check;
/* `first` is the problem of the call that was tuned, and `sizes` describes this one. */
struct size_check *size_check_new(struct call_record *record, const struct problem *first,
                                  const char *sizes);
/* What its tuning is made of. */
json_t *size_check_document(const struct size_check *check);
struct order_context *size_check_context(struct size_check *check);

/* Names the next batch when it is time, and in the end finishes the tuning. True if it did either.
 */
bool size_check_step(struct size_check *check, const struct problem *problem,
                     struct tuning *tuning);
/* Once the tuning has finished: tells the record what came of it, and frees it. Each revised trial
 * gets the fields of `annotations`. */
void size_check_close(struct size_check *check, const json_t *annotations);
