/* The digests that decide what the cache may reuse. None needs a compiler. See docs/cache.md. */
#pragma once

#include "model/problem/problem.h"

/* Raised when a change to the fill generator, or to how times are taken, outdates old records. */
enum { FILL_VERSION = 1, TIMING_VERSION = 1 };

/* All that can change a config's time. Its json_digest() is the problem hash. */
static inline json_t *identity_problem(const struct problem *problem) {
    return problem->kind->identity(problem);
}

/* False if the flags name only sm_NNa targets, and none for this architecture. Records of that hash
 * and device were then built for another target. */
bool identity_covers_device(const struct problem *problem, int arch);
/* The searched values, `require`, the default, and the formula of a metric that is the objective.
 */
static inline struct digest identity_space(const struct problem *problem) {
    return problem->kind->space(problem);
}

/* The reference and tolerances, and the data files that the shape selects. `default_point` holds
 * the default config, which counts only where it is the reference. */
static inline struct digest identity_verdict(const struct point *default_point) {
    return default_point->problem->kind->verdict(default_point);
}
