/* Proposes the config that a cost model expects to improve most on the best so far. */
#pragma once

#include "search/logbook.h"

struct model;

/* Borrows `logbook`, and follows it by itself. */
struct model *model_new(const struct logbook *logbook, uint64_t seed);
void model_free(struct model *model);

bool model_hint(struct model *model, const json_t *record); /* false if it is of no use */
/* An open config. False if it found none, which does not prove that there is none. */
MUST_USE bool model_propose(struct model *model, struct config *out);
