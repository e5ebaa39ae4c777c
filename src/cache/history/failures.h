/* What a shape's failed trials have to say, beyond their number. */
#pragma once

#include "cache/history/history.h"

/* Adds the configs that were wrong, crashed, timed out or could not be launched; those that are
 * barred; and any winner, also an earlier one, that failed its audit on a nearby size. */
void history_add_failed(const struct history *history, struct config_set *into);
/* The trial that left a search without a winner, with `effort` as its `searched`. To store that
 * spares the next run the search. NULL if there is no such trial. */
json_t *history_refusal_record(const struct history *history, const struct effort *effort);
/* Adds to a `search` event the `remedy` of the fastest refused config that has one, and
 * `wrong_when` if the values of just one parameter tell the wrong configs from the right ones. */
void history_explain_wrong(const struct history *history, json_t *event);
