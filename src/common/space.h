/* The configs that `require` allows for one shape on one device. It may be too large to list. */
#pragma once

#include "common/problem.h"

struct space;

/* Borrows `problem` and `shape`. Fails with ERROR_SPEC if a rule cannot be evaluated. */
MUST_USE bool space_new(const struct problem *problem, const json_t *shape,
                        struct device_traits device, struct space **out, struct error *err);
void space_free(struct space *space);
DEFINE_SCOPED(space);

const struct problem *space_problem(const struct space *space);
struct point space_point(const struct space *space, const struct config *config);

/* How many configs it holds; an estimate where `*exact` (which may be NULL) comes back false. */
double space_size(const struct space *space, bool *exact);
/* NULL unless it is empty; then a sentence that names the rule which emptied it. */
const char *space_why_empty(const struct space *space);
bool space_contains(const struct space *space, const struct config *config);

/* The config to beat. It may lie outside the searched values. False if `require` allows none. */
MUST_USE bool space_default(const struct space *space, struct config *out);

/* Walks the space in the order written: for (bool ok = space_first(...); ok; ok = space_next(...))
 */
bool space_first(const struct space *space, struct config *config);
bool space_next(const struct space *space, struct config *config);

/* Hosts that share a search split it by bucket. A config's bucket is the same on all of them. */
enum { SPACE_BUCKETS = 65536 };
unsigned space_bucket(const struct problem *problem, const struct config *config);
