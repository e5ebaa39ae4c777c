#include "search/candidates.h"

#include <math.h>

enum {
    VALUES_PER_PARAM = 32, /* of a longer list, a neighbour takes a choice */
    MAX_NEIGHBOURS = 160,
    TRIES_PER_MUTANT = 4,
    CLIMBS = 2,
};

void candidates_release(struct candidates *candidates) {
    for (size_t i = 0; i < ARRAY_LEN(candidates->probes); i++)
        free(candidates->probes[i].point);
    config_table_release(&candidates->configs);
}

void candidates_clear(struct candidates *candidates) {
    config_table_clear(&candidates->configs);
}

static const struct space *space_of(const struct candidates *candidates) {
    return candidates->forecast->logbook->space;
}

void candidates_add(struct candidates *candidates, const struct config *config) {
    const struct forecast *forecast = candidates->forecast;
    size_t number = 0;
    if (candidates->configs.count == MAX_CANDIDATES ||
        !logbook_is_open(forecast->logbook, config) ||
        !config_table_add(&candidates->configs, config, &number))
        return;
    float point[GP_MAX_WIDTH];
    candidates->items[number] = (struct search_candidate){
        .outlook = forecast_describe(forecast, config, point),
        .variant = space_variant_of(space_of(candidates), config),
    };
    gp_probe_set(forecast->gp, &candidates->probes[number / BATCH], number % BATCH, point);
}

static void add_if_allowed(struct candidates *candidates, const struct config *config) {
    if (space_contains(space_of(candidates), config))
        candidates_add(candidates, config);
}

/* The parameters that can change without leaving the config's variant, and how many they are. */
static size_t find_movable(const struct problem *problem, const struct config *config,
                           size_t movable[MAX_PARAMS]) {
    size_t count = 0;
    for (size_t i = 0; i < problem->param_count; i++)
        if (problem->params[i].count > 1 && problem->params[i].use != USE_VARIANT &&
            config_is_active(problem, config, i))
            movable[count++] = i;
    return count;
}

/* Any other value. In a long list, a short step is as likely as a long one. */
static uint16_t other_value(struct rng *rng, size_t count, size_t current) {
    size_t step = 1 + rng_below(rng, count - 1);
    if (count > VALUES_PER_PARAM)
        step = MIN((size_t)pow(count, rng_unit(rng)), count - 1);
    return (rng_below(rng, 2) ? current + step : current + count - step) % count;
}

void candidates_add_neighbours(struct candidates *candidates, struct config base) {
    const struct problem *problem = space_problem(space_of(candidates));
    size_t movable[MAX_PARAMS], count = find_movable(problem, &base, movable), all = 0;
    for (size_t i = 0; i < count; i++)
        all += MIN(problem->params[movable[i]].count, VALUES_PER_PARAM);
    for (size_t i = 0; i < count; i++) {
        size_t param = movable[i], values = problem->params[param].count;
        struct config config = base;
        for (size_t value = 0; value < MIN(values, VALUES_PER_PARAM); value++) {
            config.index[param] = values <= VALUES_PER_PARAM
                                      ? value
                                      : other_value(candidates->rng, values, base.index[param]);
            if (all <= MAX_NEIGHBOURS || rng_below(candidates->rng, all) < MAX_NEIGHBOURS)
                add_if_allowed(candidates, &config);
        }
    }
}

void candidates_add_mutants(struct candidates *candidates, struct config base, size_t count) {
    const struct problem *problem = space_problem(space_of(candidates));
    struct rng *rng = candidates->rng;
    size_t movable[MAX_PARAMS], movable_count = find_movable(problem, &base, movable);
    size_t goal = candidates->configs.count + count;
    size_t tries = movable_count > 1 ? TRIES_PER_MUTANT * count : 0;
    while (tries-- && candidates->configs.count < goal) {
        struct config config = base;
        for (size_t changes = 2 + rng_below(rng, 2); changes--;) {
            size_t param = movable[rng_below(rng, movable_count)];
            config.index[param] = other_value(rng, problem->params[param].count, base.index[param]);
        }
        add_if_allowed(candidates, &config);
    }
}

/* E[max(X, 0)] for a normal X, by a rational fit of the tail that is good to a few percent. */
static float expected_gain(float mean, float deviation) {
    float z = mean / deviation, far = fabsf(z);
    /* Beyond this a float's tail is 0, and all such candidates would tie. */
    float density = far < 12 ? 0.3989423F * expf(-0.5F * far * far) : 1e-32F / far;
    return deviation * (MAX(z, 0) + density / (1 + far * (1.2533F + 0.66F * far)));
}

static void score_batch(struct candidates *candidates, size_t index, struct aim aim) {
    const struct forecast *forecast = candidates->forecast;
    struct gp_probe *probe = &candidates->probes[index];
    gp_probe_update(forecast->gp, probe);
    batch mean = gp_probe_mean(forecast->gp, probe, &forecast->speed);
    for (size_t i = 0; i < BATCH; i++) {
        struct search_candidate *candidate = &candidates->items[index * BATCH + i];
        float deviation = sqrtf(MAX(probe->variance.at[i], 1e-6F) * forecast->speed.variance);
        float gain = mean.at[i] + candidate->outlook.suggested - aim.to_beat;
        candidate->score = candidate->outlook.worth * expected_gain(gain, aim.boldness * deviation);
    }
}

static struct search_candidate *find_best(struct candidates *candidates, struct aim aim) {
    size_t count = candidates->configs.count;
    for (size_t index = candidates->scored / BATCH; index < batches_for(count); index++)
        score_batch(candidates, index, aim);
    candidates->scored = count;
    struct search_candidate *best = NULL;
    for (struct search_candidate *at = candidates->items; at < candidates->items + count; at++)
        if (!at->is_taken && (aim.variant == ANY_VARIANT || aim.variant == at->variant) &&
            (!best || at->score > best->score))
            best = at;
    return best;
}

bool candidates_take_best(struct candidates *candidates, struct aim aim, struct config *out) {
    candidates->scored = 0;
    int climbs = CLIMBS;
    for (struct search_candidate *best; (best = find_best(candidates, aim));) {
        *out = config_table_get(&candidates->configs, best - candidates->items);
        if (climbs && !best->is_expanded) {
            climbs--;
            best->is_expanded = true;
            candidates_add_neighbours(candidates, *out);
            continue;
        }
        best->is_taken = true;
        if (logbook_is_open(candidates->forecast->logbook, out))
            return true;
    }
    return false;
}
