/* The configs that `require` allows for one shape on one device. It may be too large to list.
 * A space counts itself only when asked for its size or a sample, and remembers what it has worked
 * out, so even a const one belongs to one thread. */
#pragma once

#include "base/rng.h"
#include "model/config.h"
#include "model/problem/problem.h"

struct space;

/* Borrows `problem` and `shape`. Fails with ERROR_SPEC if a rule cannot be evaluated. */
MUST_USE bool space_new(const struct problem *problem, const json_t *shape,
                        struct device_traits device, struct space **out, struct error *err);
/* A space of just these configs, in their order. Borrows both; `problem` needs only its params. */
struct space *space_of_table(const struct problem *problem, const struct config_table *table);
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
/* Whether `require` refuses the spec's own `default` here, so that the first allowed one serves. */
bool space_refuses_default(const struct space *space);

/* A problem without variants counts as one. With them, a config's variant is its index[0]. */
size_t space_variant_count(const struct space *space);
size_t space_variant_of(const struct space *space, const struct config *config);
double space_variant_size(const struct space *space, size_t variant);

/* A random config, uniform unless the space is both huge and sparse. False if there is none. */
enum { ANY_VARIANT = -1 };
MUST_USE bool space_draw(const struct space *space, int variant, struct rng *rng,
                         struct config *out);

/* Walks the space in the order written: for (bool ok = space_first(...); ok; ok = space_next(...)).
 * It ends early rather than search a gap of tens of millions of refused configs. */
bool space_first(const struct space *space, struct config *config);
bool space_next(const struct space *space, struct config *config);

/* Hosts that share a search split it by bucket. A config's bucket is the same on all of them. */
enum { SPACE_BUCKETS = 65536 };
unsigned space_bucket(const struct problem *problem, const struct config *config);
