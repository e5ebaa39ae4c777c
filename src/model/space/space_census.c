#include "model/space/space_census.h"

#include <math.h>

enum {
    ALWAYS_COUNTED = 20000000, /* raw configs up to which counting never gives up */
    COUNT_STEPS = 6000000,     /* beyond that, before it does */
    ESTIMATE_STEPS = 2500000,
    MAX_LISTED = 1 << 17,
    BLIND_DRAWS = 64,
    DRAW_STEPS = 8000,
    RARE_DRAWS = 32, /* where few paths lead to a config, one draw in so many looks for a new one */
    STIRS_PER_PARAM = 8,
};

/* Parameters that rules tie together. */
struct cluster {
    struct space_walk *walk;
    uint64_t params;
    double raw, size;
    bool exact, is_needle; /* the second: nearly all probes met a dead end */
    uint16_t *listed; /* rows of walk->depth values: all of them, if `listed_count` is `size` */
    size_t listed_count;
};

static double raw_size(const struct problem *problem, uint64_t params) {
    double size = 1;
    FOR_EACH_PARAM(param, params) {
        size *= problem->params[param].count;
    }
    return size;
}

static void list_config(struct cluster *cluster) {
    const struct space_walk *walk = cluster->walk;
    if (cluster->listed_count == MAX_LISTED)
        return;
    size_t row_bytes = walk->depth * sizeof *cluster->listed;
    cluster->listed = array_grow(cluster->listed, cluster->listed_count, row_bytes);
    uint16_t *row = cluster->listed + cluster->listed_count++ * walk->depth;
    for (size_t i = 0; i < walk->depth; i++)
        row[i] = walk->rules->env.config.index[walk->levels[i].param];
}

static bool count_config(void *context) {
    struct cluster *cluster = context;
    cluster->size++;
    list_config(cluster);
    return true;
}

static void count(struct cluster *cluster, int64_t steps) {
    struct space_walk *walk = cluster->walk;
    walk->steps_left = steps;
    walk->visit = count_config;
    walk->context = cluster;
    space_walk_find(walk);
    walk->visit = NULL;
    cluster->exact = walk->steps_left >= 0;
}

static void estimate(struct cluster *cluster, int64_t steps) {
    struct rng rng = {0};
    double sum = 0, probes = 0, finds = 0;
    cluster->walk->steps_left = steps;
    do {
        double paths = space_walk_probe(cluster->walk, &rng);
        if (paths > 0)
            list_config(cluster);
        sum += paths;
        probes++;
        finds += paths > 0;
    } while (cluster->walk->steps_left > 0);
    cluster->size = fmax(cluster->size, ceil(sum / probes));
    cluster->is_needle = finds * RARE_DRAWS < probes;
}

static void split(struct census *census, struct ruleset *rules) {
    for (uint64_t left = rules->params; left;) {
        struct cluster *cluster = APPEND(census->clusters, census->cluster_count);
        cluster->params = ruleset_tied_to(rules, __builtin_ctzll(left));
        cluster->raw = raw_size(rules->problem, cluster->params);
        cluster->walk =
            space_walk_new(rules, (struct walk_request){cluster->params, rules->clause_count});
        left &= ~cluster->params;
    }
}

struct census *census_new(struct ruleset *rules, double effort) {
    struct census *census = xcalloc(1, sizeof *census);
    split(census, rules);
    size_t large = 0;
    for (size_t i = 0; i < census->cluster_count; i++)
        large += census->clusters[i].raw > MAX_LISTED;
    effort /= MAX(large, 1);

    bool is_modest = raw_size(rules->problem, rules->params) <= ALWAYS_COUNTED;
    census->size = ruleset_allows(rules, 0);
    census->exact = true;
    for (size_t i = 0; i < census->cluster_count && census->size > 0; i++) {
        struct cluster *cluster = &census->clusters[i];
        bool is_quick = is_modest || cluster->raw <= MAX_LISTED;
        count(cluster, is_quick ? INT64_MAX : (int64_t)(COUNT_STEPS * effort));
        if (!cluster->exact)
            estimate(cluster, ESTIMATE_STEPS * effort);
        census->size *= cluster->size;
        census->exact = cluster->exact && (census->exact || cluster->size == 0);
    }
    return census;
}

void census_free(struct census *census) {
    if (!census)
        return;
    for (size_t i = 0; i < census->cluster_count; i++) {
        space_walk_free(census->clusters[i].walk);
        free(census->clusters[i].listed);
    }
    free(census->clusters);
    free(census);
}

static void draw_listed(const struct cluster *cluster, struct rng *rng) {
    const struct space_walk *walk = cluster->walk;
    const uint16_t *row = cluster->listed + rng_below(rng, cluster->listed_count) * walk->depth;
    for (size_t i = 0; i < walk->depth; i++)
        walk->rules->env.config.index[walk->levels[i].param] = row[i];
}

static void draw_value(const struct space_walk *walk, size_t depth, struct rng *rng) {
    const struct walk_level *level = &walk->levels[depth];
    walk->rules->env.config.index[level->param] = rng_below(rng, level->domain.count);
}

static bool draw_blind(const struct cluster *cluster, struct rng *rng) {
    const struct space_walk *walk = cluster->walk;
    for (int draw = 0; draw < BLIND_DRAWS && cluster->size * BLIND_DRAWS > cluster->raw; draw++) {
        for (size_t depth = 0; depth < walk->depth; depth++)
            draw_value(walk, depth, rng);
        if (ruleset_allows(walk->rules, cluster->params))
            return true;
    }
    return false;
}

/* Backtracking favours the parameters that it chooses first. A random walk evens that out. */
static void stir(const struct cluster *cluster, struct rng *rng) {
    const struct space_walk *walk = cluster->walk;
    for (size_t step = 0; step < STIRS_PER_PARAM * walk->depth; step++) {
        struct config before = walk->rules->env.config;
        draw_value(walk, rng_below(rng, walk->depth), rng);
        if (step % 2)
            draw_value(walk, rng_below(rng, walk->depth), rng);
        if (!ruleset_allows(walk->rules, cluster->params))
            walk->rules->env.config = before;
    }
}

static void draw_sparse(struct cluster *cluster, struct rng *rng) {
    if (cluster->is_needle && rng_below(rng, RARE_DRAWS)) {
        draw_listed(cluster, rng);
        return;
    }
    struct space_walk *walk = cluster->walk;
    walk->steps_left = DRAW_STEPS;
    walk->shuffle = rng;
    if (!space_walk_find(walk))
        draw_listed(cluster, rng);
    walk->shuffle = NULL;
    stir(cluster, rng);
    if (cluster->is_needle)
        list_config(cluster);
}

void census_draw(const struct census *census, struct rng *rng) {
    for (size_t i = 0; i < census->cluster_count; i++) {
        struct cluster *cluster = &census->clusters[i];
        if (cluster->exact && cluster->listed_count == cluster->size)
            draw_listed(cluster, rng);
        else if (!draw_blind(cluster, rng))
            draw_sparse(cluster, rng);
    }
}
