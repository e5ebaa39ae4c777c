/* Everything that the cache knows, for `best`, exports and reports. It runs nothing from a spec.
 *
 * With a problem, records are judged by today's space, verification and objective, and configs and
 * metrics come from the spec. Without one, each shape is judged by its latest result, and all that
 * is given is as some host wrote it: escape it. A program stands for its kernels, which are
 * given as if without a problem. */
#pragma once

#include "cache/history/history.h"

/* A NULL field takes any, but for `tag`, where with a problem it takes "default". */
struct catalog_query {
    const struct problem *problem;
    const char *device;    /* an architecture, "gpu", "cpu", or part of a name */
    const char *toolchain; /* a name, a version, or both */
    const char *tag;
    bool only_discovered;    /* without a problem: only kernels that programs call */
    const struct goal *goal; /* what its histories ask for */
    bool only_spec_shapes;   /* leave out the shapes that the problem does not list */
    bool quiet;              /* warn of nothing that is left out, since another walk does */
};

/* The records of one problem, device, toolchain, tag and shape. */
struct catalog_item {
    const char *folder; /* from the cache's root */
    const char *kernel, *hash, *tag;
    const json_t *device, *toolchain, *shape;
    const json_t *identity; /* its problem.json, where only discovered kernels were asked for */
    /* Gives its winner and, through history_visit_trials(), its trials. */
    const struct history *history;
};

/* The item lasts only for the call. Returning false ends the walk, which then fails with `err`. */
typedef bool catalog_visitor(void *context, const struct catalog_item *item, struct error *err);
/* By device, then toolchain, then problem; the spec's shapes come in its order, then others by
 * size. Only one folder is in memory at a time. */
MUST_USE bool catalog_visit(struct cache *cache, const struct catalog_query *query,
                            catalog_visitor *visit, void *context, struct error *err);

/* The configs that may not serve a shape that they were not tuned on: those that failed on any
 * shape of their problem and device, under whatever toolchain. */
struct unfit_configs {
    struct map places;       /* by problem, tag and device */
    struct config_set *sets; /* by place */
    size_t count;
};

#define AUTO_UNFIT_CONFIGS __attribute__((cleanup(unfit_configs_release)))

MUST_USE bool unfit_configs_find(struct cache *cache, const struct catalog_query *query,
                                 struct unfit_configs *into, struct error *err);
const struct config_set *unfit_configs_of(const struct unfit_configs *unfit,
                                          const struct catalog_item *item);       /* may be NULL */
bool unfit_configs_hold(const struct unfit_configs *unfit, const json_t *config); /* anywhere */
void unfit_configs_release(struct unfit_configs *unfit);

/* The winner that goes before those of other toolchains. It outlives its history. */
struct ranked_winner {
    char *kernel;
    struct device device;
    json_t *toolchain, *shape;
    struct winner winner;
    json_t *event;      /* its `best` event, to be printed */
    size_t passed_over; /* winners of other toolchains */
    /* If it may not serve other shapes: the config that may, or NULL. See ranked_for_others(). */
    bool is_unfit;
    struct ranked_winner *stand_in;
};

/* What its shape offers to other shapes, or NULL. It needs winners that were ranked with `unfit`.
 */
static inline const struct ranked_winner *ranked_for_others(const struct ranked_winner *ranked) {
    return ranked->is_unfit ? ranked->stand_in : ranked;
}

struct ranked_winners {
    struct ranked_winner *items;
    size_t count;
    size_t without_winner; /* shapes that have records, but none that can win today */
};

#define AUTO_RANKED_WINNERS __attribute__((cleanup(ranked_winners_release)))

/* One winner for each problem, tag, device and shape. Among toolchains, a final result goes before
 * a provisional one, and then the latest. `unfit` may be NULL. */
MUST_USE bool catalog_rank_winners(struct cache *cache, const struct catalog_query *query,
                                   const struct unfit_configs *unfit, struct ranked_winners *into,
                                   struct error *err);
void ranked_winners_release(struct ranked_winners *winners);
/* What the device's shape nearest to `shape` offers to others, among those that `require` allows on
 * `shape`; or NULL. cache/history/shape.h has the measure. */
const struct ranked_winner *ranked_winners_nearest(const struct ranked_winners *winners,
                                                   const struct problem *problem,
                                                   const struct device *device,
                                                   const json_t *shape);
