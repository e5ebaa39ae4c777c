/* The first trials, before there is anything to learn from. */
#pragma once

#include "search/logbook.h"

/* The first open config of `favourites` that is not next to one already chosen. */
MUST_USE bool opening_favourite(const struct logbook *logbook,
                                const struct config_table *favourites, struct config *out);
/* A random open config that is far from those already chosen, and has round sizes if it can. */
MUST_USE bool opening_scatter(const struct logbook *logbook, int variant, struct rng *rng,
                              struct config *out);
