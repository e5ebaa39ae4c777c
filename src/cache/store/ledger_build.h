/* Filling a ledger from segments. */
#pragma once

#include "cache/store/ledger.h"

/* Adds the segment that `note` describes under `name`. A damaged one adds nothing. */
MUST_USE bool ledger_add_segment(struct ledger *ledger, struct map *text_ids, const char *name,
                                 struct segment_note note, struct error *err);
/* Sorts the rows and drops repeats, after segments were added. */
void ledger_settle(struct ledger *ledger);
/* The map that ledger_add_segment() needs, for a ledger that already holds something. */
void ledger_map_texts(const struct ledger *ledger, struct map *text_ids);
