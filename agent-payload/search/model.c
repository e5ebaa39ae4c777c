#include "search/model.h"

#include "search/candidates.h"
#include "search/opening.h"

#include <math.h>
#include <string.h>

enum {
    OPENING_TRIALS = 5,
    OPENING_PER_VARIANT = 3,
    OPENING_FAVOURITES = 3,
    MAX_REFIT_GAP = 32, /* in trials told; at first it is an eighth of them */
    MIN_CROWDED_GAP = 12,
    LEADERS = 4, /* the best configs, whose surroundings are candidates */
    MUTANTS = 200,
    STRANGERS = 400,
};

struct model {
    const struct logbook *logbook;
    struct rng rng;
    struct forecast forecast;
    struct candidates candidates;
    bool has_new_hints;
    size_t proposals;
    size_t refit_due, proposals_at_refit;
    float surrounded_ms; /* the best time whose config's surroundings are candidates */
    bool *is_spent;      /* by variant: no open config of it was found */
};

struct model *model_new(const struct logbook *logbook, uint64_t seed) {
    struct model *model = xcalloc(1, sizeof *model);
    model->logbook = logbook;
    model->rng.state = seed;
    forecast_init(&model->forecast, logbook);
    model->candidates.forecast = &model->forecast;
    model->candidates.rng = &model->rng;
    model->candidates.configs.width = logbook->configs.width;
    model->is_spent = xcalloc(space_variant_count(logbook->space), sizeof *model->is_spent);
    return model;
}

void model_free(struct model *model) {
    if (!model)
        return;
    candidates_release(&model->candidates);
    forecast_release(&model->forecast);
    free(model->is_spent);
    free(model);
}

bool model_hint(struct model *model, const json_t *record) {
    bool is_useful = hints_add(model->forecast.hints, record);
    model->has_new_hints |= is_useful;
    return is_useful;
}

/* The variant furthest short of its fair try, if any. That grows with the root of all trials, and
 * beyond the opening never takes more than half of them. */
static int neglected_variant(const struct model *model) {
    const struct logbook *logbook = model->logbook;
    size_t count = space_variant_count(logbook->space);
    double fair = fmin(2 * sqrt(logbook->count), logbook->count / (2.0 * count));
    size_t fewest = MAX((size_t)fair, OPENING_PER_VARIANT);
    int neglected = ANY_VARIANT;
    for (size_t variant = 0; variant < count && count > 1; variant++) {
        if (!model->is_spent[variant] && logbook->variants[variant].entries < fewest) {
            fewest = logbook->variants[variant].entries;
            neglected = variant;
        }
    }
    return neglected;
}

static void surround(struct model *model, size_t number, size_t mutants) {
    struct config config = config_table_get(&model->logbook->configs, number);
    candidates_add_neighbours(&model->candidates, config);
    candidates_add_mutants(&model->candidates, config, mutants);
}

static void add_strangers(struct model *model, int variant, size_t count) {
    struct config config;
    while (count-- && logbook_draw(model->logbook, variant, &model->rng, &config))
        candidates_add(&model->candidates, &config);
}

static void gather_candidates(struct model *model) {
    const struct logbook *logbook = model->logbook;
    const struct forecast *forecast = &model->forecast;
    candidates_clear(&model->candidates);
    for (size_t row = 0; row < MIN(forecast->gp->count, LEADERS); row++)
        surround(model, forecast->entries[row], MUTANTS / (row + 1));
    model->surrounded_ms = logbook->best_ms;

    size_t variants = space_variant_count(logbook->space);
    for (size_t variant = 0; variant < variants; variant++) {
        add_strangers(model, variant, MAX(STRANGERS / variants, 1));
        if (variants > 1 && logbook->variants[variant].best_ms < INFINITY)
            surround(model, logbook->variants[variant].best, MUTANTS / variants);
    }
    const struct config_table *favourites = hints_favourites(forecast->hints);
    for (size_t i = 0; i < favourites->count; i++) {
        struct config config = config_table_get(favourites, i);
        candidates_add(&model->candidates, &config);
    }
}

static bool needs_refit(const struct model *model) {
    bool is_crowded = model->candidates.configs.count == MAX_CANDIDATES &&
                      model->proposals >= model->proposals_at_refit + MIN_CROWDED_GAP;
    return model->logbook->told >= model->refit_due || is_crowded ||
           !forecast_can_follow(&model->forecast);
}

static void catch_up(struct model *model) {
    const struct logbook *logbook = model->logbook;
    if (needs_refit(model)) {
        forecast_refit(&model->forecast, &model->rng);
        gather_candidates(model);
        model->refit_due = logbook->told + MIN(1 + logbook->told / 8, MAX_REFIT_GAP);
        model->proposals_at_refit = model->proposals;
        /* The share may have grown. */
        memset(model->is_spent, 0, space_variant_count(logbook->space) * sizeof *model->is_spent);
    }
    forecast_follow(&model->forecast);
    for (size_t variant = 0; variant < space_variant_count(logbook->space); variant++) {
        const struct logbook_tally *tally = &logbook->variants[variant];
        if (tally->best_ms == logbook->best_ms && tally->best_ms < model->surrounded_ms)
            surround(model, tally->best, MUTANTS / 2);
    }
    model->surrounded_ms = logbook->best_ms;
}

/* Real spaces have cliffs that a smooth model underrates, so most proposals overstate its doubt.
 * Every fourth hardly does, to finish the climb where there are many parameters. */
static float boldness(const struct model *model) {
    return model->proposals % 4 == 0 ? 1.2F : 2.4F;
}

static bool propose_within(struct model *model, int variant, struct config *out) {
    const struct logbook *logbook = model->logbook;
    /* A neglected variant competes with itself, so that it shows what it can do. */
    float rival_ms = variant == ANY_VARIANT ? logbook->best_ms : logbook->variants[variant].best_ms;
    if (logbook->told < OPENING_TRIALS || rival_ms == INFINITY ||
        (variant != ANY_VARIANT && logbook->variants[variant].entries < OPENING_PER_VARIANT))
        return opening_scatter(logbook, variant, &model->rng, out);
    catch_up(model);
    struct aim aim = {variant, logbook->best_ms / rival_ms, boldness(model)};
    if (candidates_take_best(&model->candidates, aim, out))
        return true;
    if (variant == ANY_VARIANT)
        model->refit_due = 0;
    return logbook_draw(logbook, variant, &model->rng, out);
}

/* The hints' best come first. In case they mislead, a longer opening mixes in others. */
static bool wants_favourite(const struct model *model) {
    return model->proposals <= OPENING_FAVOURITES ||
           (model->logbook->told < OPENING_TRIALS && model->proposals % 2);
}

bool model_propose(struct model *model, struct config *out) {
    if (model->has_new_hints) {
        forecast_take_hints(&model->forecast, &model->rng);
        model->has_new_hints = false;
        model->refit_due = 0;
    }
    model->proposals++;
    if (wants_favourite(model) &&
        opening_favourite(model->logbook, hints_favourites(model->forecast.hints), out))
        return true;
    for (int variant; (variant = neglected_variant(model)) != ANY_VARIANT;) {
        if (propose_within(model, variant, out))
            return true;
        model->is_spent[variant] = true;
    }
    return propose_within(model, ANY_VARIANT, out);
}
