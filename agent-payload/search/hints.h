/* Trials from elsewhere, as a guess of how good each config is. Each of the nearest groups is a
 * source of its own, so that the model can find out which to believe. */
#pragma once

#include "model/space/space.h"
#include "search/gp.h"

enum { MAX_SOURCES = GP_MAX_TRENDS };

struct hints;

/* Borrows both. */
struct hints *hints_new(const struct space *space, const struct features *features);
void hints_free(struct hints *hints);

/* A `warm` line of docs/protocol.md. False if it says nothing about this space. */
bool hints_add(struct hints *hints, const json_t *record);
/* Needed between adding and all that follows. Gives the number of sources. */
size_t hints_digest(struct hints *hints, struct rng *rng);

/* Each source's guess of the config's speed, as a share of its own best. */
void hints_guess(const struct hints *hints, const struct config *config, const float *features,
                 float *out);
/* Configs of the space, the most promising first. */
const struct config_table *hints_favourites(const struct hints *hints);
