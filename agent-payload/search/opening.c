#include "search/opening.h"

#include "search/features.h"

#include <math.h>

enum {
    DRAWS = 12,
    REMEMBERED = 32,
    ODD_SIZE_PENALTY = 3,
    FAILURES_TO_DOUBT = 8,
    FAVOURITES_APART = 2
};

struct separation {
    size_t least;
    float mean;
};

/* In how many parameters a config differs from the latest ones. */
static struct separation separation_of(const struct logbook *logbook, const struct config *config) {
    struct separation separation = {SIZE_MAX, 0};
    size_t count = MIN(logbook->entry_count, REMEMBERED);
    for (size_t number = logbook->entry_count - count; number < logbook->entry_count; number++) {
        struct config other = config_table_get(&logbook->configs, number);
        size_t differences = 0;
        for (size_t i = 0; i < logbook->configs.width; i++)
            differences += config->index[i] != other.index[i];
        separation.least = MIN(separation.least, differences);
        separation.mean += (float)differences / (float)count;
    }
    return separation;
}

bool opening_favourite(const struct logbook *logbook, const struct config_table *favourites,
                       struct config *out) {
    for (size_t i = 0; i < favourites->count; i++) {
        *out = config_table_get(favourites, i);
        if (logbook_is_open(logbook, out) &&
            (i == 0 || separation_of(logbook, out).least >= FAVOURITES_APART))
            return true;
    }
    return false;
}

static size_t count_odd_sizes(const struct problem *problem, const struct config *config) {
    size_t count = 0;
    for (size_t i = 0; i < problem->param_count; i++) {
        struct value value = problem->params[i].values[config->index[i]];
        count += value.kind == VALUE_INT && value.integer > 0 && !is_power_of_two(value.integer);
    }
    return count;
}

bool opening_scatter(const struct logbook *logbook, int variant, struct rng *rng,
                     struct config *out) {
    /* Where nothing works, any preference may be for just what fails. */
    if (logbook->told >= FAILURES_TO_DOUBT && logbook->best_ms == INFINITY)
        return logbook_draw(logbook, variant, rng, out);
    float best = -INFINITY;
    struct config config;
    for (size_t i = 0; i < DRAWS && logbook_draw(logbook, variant, rng, &config); i++) {
        size_t penalty = ODD_SIZE_PENALTY * count_odd_sizes(space_problem(logbook->space), &config);
        float score = separation_of(logbook, &config).mean - (float)penalty;
        if (score > best) {
            best = score;
            *out = config;
        }
    }
    return best > -INFINITY;
}
