#include "search/forecast.h"

#include <math.h>

enum {
    BEST_ROWS = 80,
    RECENT_ROWS = 64,
    KEPT_ROWS = 224, /* those, and a random choice of the others */
    PENDING_ROWS = 64,
    FIT_STEPS = 4,
    SIDE_FIT_STEPS = 2,
    TRUSTING_TRIALS = 14,
};

/* A pruned trial's one sample is rougher than a measurement. */
#define PRUNED_ROUGHNESS 0.01F
/* A failure stands in as a slow trial, but loosely: the best configs often lie beside a limit. */
#define FAILED_ROUGHNESS 0.3F
#define FAILED_QUANTILE 0.25F
/* The chance of working counts squared, or the mere doubt about a region where nothing has worked
 * would keep drawing trials to it. */
#define HOPELESS_RATE 0.85F
#define LEAST_CHANCE 0.01F
/* A trial costs this much besides its compile, and a config of twice the cost must promise
 * 2^COST_EXPONENT times the gain. */
#define FIXED_COST_MS 100
#define COST_EXPONENT 0.3F
/* Before any trial, speed is expected to follow the hints' by this slope. */
#define HINT_SLOPE 0.3F
#define HINT_CENTRE 0.7F

void forecast_init(struct forecast *forecast, const struct logbook *logbook) {
    *forecast = (struct forecast){.logbook = logbook};
    features_init(&forecast->features, space_problem(logbook->space));
    forecast->hints = hints_new(logbook->space, &forecast->features);
    forecast->gp = gp_new(&forecast->features, 0);
}

void forecast_release(struct forecast *forecast) {
    regression_release(&forecast->failure);
    regression_release(&forecast->log_cost);
    gp_free(forecast->gp);
    hints_free(forecast->hints);
    features_release(&forecast->features);
}

void forecast_take_hints(struct forecast *forecast, struct rng *rng) {
    forecast->source_count = hints_digest(forecast->hints, rng);
    gp_free(forecast->gp);
    forecast->gp = gp_new(&forecast->features, forecast->source_count);
}

/* Fills in the point, and gives the speed that the hints suggest. */
static float locate(const struct forecast *forecast, const struct config *config, float *point) {
    features_of(&forecast->features, config, point);
    float *guesses = point + forecast->features.count, suggested = 0;
    if (forecast->heeds_hints)
        hints_guess(forecast->hints, config, point, guesses);
    for (size_t i = 0; i < forecast->source_count; i++) {
        guesses[i] = forecast->heeds_hints ? guesses[i] - HINT_CENTRE : 0;
        suggested += HINT_SLOPE * guesses[i] / (float)forecast->source_count;
    }
    return suggested;
}

struct outlook forecast_describe(const struct forecast *forecast, const struct config *config,
                                 float *point) {
    float suggested = locate(forecast, config, point);
    float chance = 1 - regression_predict(&forecast->failure, point) / HOPELESS_RATE;
    chance = fminf(fmaxf(chance, LEAST_CHANCE), 1);
    float log_cost = regression_predict(&forecast->log_cost, point);
    return (struct outlook){suggested, chance * chance * expf(-COST_EXPONENT * log_cost)};
}

static const struct logbook_entry *entry_at(const struct forecast *forecast, size_t row) {
    return &forecast->logbook->entries[forecast->entries[row]];
}

static void add_row(struct forecast *forecast, size_t number) {
    float point[GP_MAX_WIDTH];
    struct config config = config_table_get(&forecast->logbook->configs, number);
    size_t row = forecast->gp->count;
    forecast->entries[row] = number;
    forecast->suggested[row] = locate(forecast, &config, point);
    enum logbook_state state = entry_at(forecast, row)->state;
    gp_add_row(forecast->gp, point,
               state == LOGGED_FAILED   ? FAILED_ROUGHNESS
               : state == LOGGED_PRUNED ? PRUNED_ROUGHNESS
                                        : 0);
}

static int ascending(const void *a, const void *b) {
    float left = *(const float *)a, right = *(const float *)b;
    return COMPARE(left, right);
}

/* Speed squeezes the slow configs together, so the process spends itself on the fast ones. */
static void find_speeds(const struct forecast *forecast, float *speeds) {
    float timed[GP_MAX_ROWS] = {0};
    size_t count = 0;
    for (size_t row = 0; row < forecast->gp->count; row++) {
        const struct logbook_entry *entry = entry_at(forecast, row);
        speeds[row] = NAN;
        if (has_time(entry))
            timed[count++] = speeds[row] = forecast->logbook->best_ms / entry->time_ms;
    }
    qsort(timed, count, sizeof *timed, ascending);
    for (size_t row = 0; row < forecast->gp->count; row++) {
        if (entry_at(forecast, row)->state == LOGGED_FAILED)
            speeds[row] = timed[(size_t)((float)count * FAILED_QUANTILE)];
        speeds[row] -= forecast->suggested[row];
    }
}

static float rank_of(const struct logbook_entry *entry) {
    return has_time(entry) ? entry->time_ms : INFINITY;
}

/* The numbers of the fastest entries, in order, and how many they are. */
static size_t find_best(const struct logbook *logbook, size_t best[BEST_ROWS + 1]) {
    size_t count = 0;
    for (size_t number = 0; number < logbook->entry_count; number++) {
        float rank = rank_of(&logbook->entries[number]);
        size_t at = count;
        for (; at && rank < rank_of(&logbook->entries[best[at - 1]]); at--)
            best[at] = best[at - 1];
        best[at] = number;
        count += count < BEST_ROWS && isfinite(rank);
    }
    return count;
}

static void choose_rows(struct forecast *forecast, struct rng *rng) {
    const struct logbook *logbook = forecast->logbook;
    AUTO_FREE bool *is_best = xcalloc(logbook->entry_count, sizeof *is_best);
    size_t best[BEST_ROWS + 1] = {0}, best_count = find_best(logbook, best);
    forecast->gp->count = 0;
    for (size_t i = 0; i < best_count; i++) {
        add_row(forecast, best[i]);
        is_best[best[i]] = true;
    }
    AUTO_FREE size_t *others = xcalloc(logbook->entry_count, sizeof *others);
    size_t count = 0;
    for (size_t number = 0; number < logbook->entry_count; number++) {
        const struct logbook_entry *entry = &logbook->entries[number];
        if (!is_best[number] && (has_time(entry) || entry->state == LOGGED_FAILED))
            others[count++] = number;
    }
    for (size_t taken = 0; count && forecast->gp->count < KEPT_ROWS; taken++) {
        size_t pick = taken < RECENT_ROWS ? count - 1 : rng_below(rng, count);
        add_row(forecast, others[pick]);
        others[pick] = others[--count];
    }
}

static float measure_failure(const struct logbook_entry *entry) {
    return entry->state == LOGGED_FAILED;
}

static float measure_log_cost(const struct logbook_entry *entry) {
    return logf(1 + fminf(fmaxf(entry->compile_ms, 0), 1e9F) / FIXED_COST_MS);
}

/* Failures and compile times depend on other parameters than speed does, so each has a process of
 * its own, on rows spread evenly. There is none for what has not varied. */
static void fit_beside(const struct forecast *forecast, struct regression *regression,
                       float (*measure)(const struct logbook_entry *)) {
    const struct gp *gp = forecast->gp;
    bool varies = false;
    for (size_t row = 1; row < gp->count; row++)
        varies |= measure(entry_at(forecast, row)) != measure(entry_at(forecast, 0));
    if (!varies) {
        regression_release(regression);
        return;
    }
    size_t count = MIN(gp->count, REGRESSION_ROWS);
    regression_start(regression, &forecast->features);
    for (size_t i = 0; i < count; i++) {
        size_t row = i * gp->count / count;
        regression_add(regression, gp->points + row * gp->width, measure(entry_at(forecast, row)));
    }
    regression_fit(regression, SIDE_FIT_STEPS);
}

void forecast_refit(struct forecast *forecast, struct rng *rng) {
    const struct logbook *logbook = forecast->logbook;
    float speeds[GP_MAX_ROWS];
    /* Hints can be right about most configs and wrong about the best, so after a while every other
     * fit does without them. */
    forecast->heeds_hints =
        !forecast->heeds_hints || logbook_fresh(logbook) < TRUSTING_TRIALS + logbook->pending;
    choose_rows(forecast, rng);
    find_speeds(forecast, speeds);
    gp_fit(forecast->gp, speeds, FIT_STEPS);
    fit_beside(forecast, &forecast->failure, measure_failure);
    fit_beside(forecast, &forecast->log_cost, measure_log_cost);

    /* A row in flight has no value yet, but it makes its surroundings less worth a look. */
    size_t limit = forecast->gp->count + MIN(logbook->pending, PENDING_ROWS);
    for (size_t number = logbook->entry_count; number-- && forecast->gp->count < limit;)
        if (logbook->entries[number].state == LOGGED_PENDING)
            add_row(forecast, number);
    forecast->followed = logbook->entry_count;
}

bool forecast_can_follow(const struct forecast *forecast) {
    return forecast->gp->count + forecast->logbook->entry_count - forecast->followed <= GP_MAX_ROWS;
}

void forecast_follow(struct forecast *forecast) {
    while (forecast->followed < forecast->logbook->entry_count)
        add_row(forecast, forecast->followed++);
    float speeds[GP_MAX_ROWS];
    find_speeds(forecast, speeds);
    gp_solve(forecast->gp, speeds, &forecast->speed);
}
