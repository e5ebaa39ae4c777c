#include "compile/pool/compile_cost.h"

#include <math.h>

/* Past this ratio of work to fixed cost, a larger batch saves under 5% and only delays results. */
enum { ENOUGH_WORK = 20, LONGEST_BATCH_MS = 3000 };

enum { RECENT_SAMPLES = 24 };

struct value_cost {
    double sum_log;
    size_t samples;
};

void compile_cost_release(struct compile_cost *cost) {
    for (size_t i = 0; i < MAX_PARAMS; i++)
        free(cost->cells[i]);
}

void compile_cost_learn(struct compile_cost *cost, const struct config *config, double cost_ms) {
    double logarithm = log(fmax(cost_ms, 0.1));
    cost->samples++;
    cost->mean_ms += (cost_ms - cost->mean_ms) / (double)MIN(cost->samples, RECENT_SAMPLES);
    cost->sum_log += logarithm;
    for (size_t i = 0; i < cost->problem->param_count; i++) {
        if (!cost->cells[i])
            cost->cells[i] = xcalloc(cost->problem->params[i].total, sizeof *cost->cells[i]);
        struct value_cost *cell = &cost->cells[i][config->index[i]];
        cell->sum_log += logarithm;
        cell->samples++;
    }
}

double compile_cost_ms(const struct compile_cost *cost, const struct config *config) {
    if (!cost->samples)
        return 0;
    double mean = cost->sum_log / (double)cost->samples, logarithm = mean;
    for (size_t i = 0; i < cost->problem->param_count; i++) {
        const struct value_cost *cell = &cost->cells[i][config->index[i]];
        /* The extra half sample pulls a value that was seldom seen toward the mean. */
        logarithm += (cell->sum_log - mean * (double)cell->samples) / ((double)cell->samples + 0.5);
    }
    return exp(logarithm);
}

size_t batch_limit(double fixed_ms, double each_ms) {
    if (fixed_ms <= 0 || each_ms <= 0)
        return 1;
    double size = fmin(ENOUGH_WORK * fixed_ms, fmax(LONGEST_BATCH_MS, 4 * fixed_ms)) / each_ms;
    return (size_t)fmax(1, fmin(size, MAX_BATCH));
}

static size_t divide_up(size_t count, size_t parts) {
    return (count + parts - 1) / MAX(parts, 1U);
}

/* Half of a worker's share of what remains, so that batches shrink and the workers finish together;
 * but all of it once another round would cost more than the imbalance that it evens out. */
size_t batch_size(struct batch_facts facts) {
    size_t share = divide_up(facts.remaining, facts.workers);
    bool is_last_round = (double)share * facts.each_ms <= 3 * facts.fixed_ms;
    size_t size = is_last_round ? share : divide_up(share, 2);
    size = MIN(size, batch_limit(facts.fixed_ms, facts.each_ms));
    return MAX(MIN(size, divide_up(facts.queued, facts.idle)), 1U);
}
