/* Everything that the cache knows, for `best`, exports and reports. It runs nothing from a spec.
 *
 * With a problem, records are judged by today's space, verification and objective, and configs and
 * metrics come from the spec. Without one, each shape is judged by its latest result, and all that
 * is given is as some host wrote it: escape it. A Python program stands for its kernels, which are
 * given as if without a problem. */
#pragma once

#include "cache/history/history.h"

/* A NULL field takes any, but for `tag`, where with a problem it takes "default". */
struct catalog_query {
    const struct problem *problem;
    const char *device;    /* an architecture, "gpu", "cpu", or part of a name */
    const char *toolchain; /* a name, a version, or both */
    const char *tag;
    bool only_python;        /* without a problem: only Triton and Helion kernels */
    const struct goal *goal; /* without a problem: what history_is_complete() asks for */
    bool only_spec_shapes;   /* leave out the shapes that the problem does not list */
};

/* The records of one problem, device, toolchain, tag and shape. */
struct catalog_item {
    const char *folder; /* from the cache's root */
    const char *kernel, *hash, *tag;
    const json_t *device, *toolchain, *shape;
    const json_t *identity; /* its problem.json, where only Python kernels were asked for */
    /* Gives its winner and, through history_visit_trials(), its trials. */
    const struct history *history;
};

/* The item lasts only for the call. Returning false ends the walk, which then fails with `err`. */
typedef bool catalog_visitor(void *context, const struct catalog_item *item, struct error *err);
/* By device, then toolchain, then problem; the spec's shapes come in its order, then others by
 * size. Only one folder is in memory at a time. */
MUST_USE bool catalog_visit(struct cache *cache, const struct catalog_query *query,
                            catalog_visitor *visit, void *context, struct error *err);

struct champion {
    char *hash, *tag;
    json_t *device, *toolchain, *shape;
    struct config config; /* only with a problem */
    json_t *event;        /* its `best` event */
    json_t *build;        /* of its result, as some host wrote it; or NULL */
    size_t passed_over;   /* winners of other toolchains */
    double place_s;       /* of its result, in the order of records; 0 if it is provisional */
};

struct champions {
    struct champion *items;
    size_t count;
    size_t without_winner; /* shapes that have records, but none that can win today */
};

#define AUTO_CHAMPIONS __attribute__((cleanup(champions_release)))

/* One winner for each problem, tag, device and shape. Among toolchains, a final result goes before
 * a provisional one, and then the latest. */
MUST_USE bool catalog_champions(struct cache *cache, const struct catalog_query *query,
                                struct champions *into, struct error *err);
void champions_release(struct champions *champions);
/* The device's winner for the shape nearest to `shape`, among those that `require` allows on
 * `shape`; or NULL. cache/history/shape.h has the measure. */
const struct champion *champions_nearest(const struct champions *champions,
                                         const struct problem *problem, const json_t *device,
                                         const json_t *shape);
