/* Counts and samples the configs of one variant, for the space*.c files alone. Parameters that no
 * rule ties together are counted apart and multiplied, so most spaces are never listed. */
#pragma once

#include "model/space/space_walk.h"

struct census {
    double size;
    bool exact;
    struct cluster *clusters;
    size_t cluster_count;
};

/* Borrows `rules`. `effort` is the share, up to 1, of the work that one space may take. */
struct census *census_new(struct ruleset *rules, double effort);
void census_free(struct census *census);

/* Leaves an allowed config in the ruleset's env. The size must be above 0. */
void census_draw(const struct census *census, struct rng *rng);
