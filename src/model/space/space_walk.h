/* Backtracking over parameters under `require`, for the space*.c files alone.
 *
 * A config is allowed if every clause is true, so clauses may be checked in any order, each as soon
 * as its names are bound. One that cannot be evaluated counts as false: either an earlier clause
 * guards it, or it is a fault of the spec, which space_new() looks for. */
#pragma once

#include "base/rng.h"
#include "model/problem/problem_parts.h"
#include "model/space/space_bounds.h"
#include "model/space/space_residual.h"

/* A rule, or one side of an `and` at its top. */
struct clause {
    const struct expr *expr;
    const struct rule *rule;
    uint8_t *outcomes; /* remembered by the values that it reads; NULL if those are too many */
};

/* The rules of one variant, on one shape and device. */
struct ruleset {
    const struct problem *problem;
    struct expr_env env; /* its config is where walks work, and leave what they find */
    uint16_t variant;
    uint64_t params; /* the active ones, without the variant itself */
    struct clause *clauses;
    size_t clause_count;
};

void ruleset_init(struct ruleset *rules, const struct point *point, uint16_t variant);
void ruleset_release(struct ruleset *rules);
/* Checks env.config against the clauses that read any of `params`. */
bool ruleset_allows(struct ruleset *rules, uint64_t params);
/* The parameters that clauses tie to `param`, directly or not, and itself. */
uint64_t ruleset_tied_to(const struct ruleset *rules, size_t param);

/* The values to try for a parameter: indexes into its own, or 0..count where `indexes` is NULL. */
struct domain {
    const uint16_t *indexes;
    size_t count;
};

struct walk_request {
    uint64_t params;              /* to choose; clauses that read others are left out */
    size_t clause_count;          /* only the first so many count */
    bool last_must_fail;          /* seeks a config on which the last cannot be evaluated */
    bool written_order;           /* else the order that binds clauses soonest */
    const struct domain *domains; /* by parameter; NULL for the searched values */
};

/* A clause, at a level whose parameter it reads. */
struct walk_check {
    struct clause *clause;
    uint64_t reads;
    bool is_bound;             /* else only its bounds can be checked here */
    struct residual *residual; /* for a bound one that is not remembered; may be NULL */
    const struct expr *expr;   /* to evaluate instead of the clause's own */
    int64_t steps;             /* what checking it costs */
};

struct walk_level {
    size_t param;
    struct domain domain;
    uint64_t unbound; /* once this level has chosen */
    struct walk_check *checks;
    size_t check_count;
};

struct space_walk {
    struct ruleset *rules;
    struct walk_level levels[MAX_PARAMS];
    size_t depth;
    struct bounds open[MAX_PARAMS];
    const struct clause *must_fail;
    bool hopeless; /* a clause that reads no parameter is against it */

    /* The caller may set these before each use. */
    int64_t steps_left;           /* a step is some tens of ns; below 0, the walk gave up */
    struct rng *shuffle;          /* NULL tries values in order */
    bool (*visit)(void *context); /* at each find; true goes on. NULL stops at the first. */
    void *context;
};

struct space_walk *space_walk_new(struct ruleset *rules, struct walk_request request);
void space_walk_free(struct space_walk *walk);
DEFINE_SCOPED(space_walk);

/* Each is true if it stopped at a config. */
bool space_walk_find(struct space_walk *walk);
bool walk_find_next(struct space_walk *walk); /* after env.config; needs the searched values */

/* Goes down one random path, and gives the product of its branchings, or 0 at a dead end. The mean
 * of these is the number of configs (Knuth's estimator). */
double space_walk_probe(struct space_walk *walk, struct rng *rng);

static inline uint64_t param_bit(size_t param) {
    return UINT64_C(1) << param;
}

#define FOR_EACH_PARAM(param, mask)                                                                \
    for (uint64_t rest_ = (mask), (param) = 0; rest_ && ((param) = __builtin_ctzll(rest_), true);  \
         rest_ &= rest_ - 1)
