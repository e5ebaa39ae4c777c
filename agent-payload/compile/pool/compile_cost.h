/* Predicts how long configs take to compile, and sizes batches by that. Plain arithmetic. */
#pragma once

#include "model/problem/problem.h"

/* Each value of each parameter is taken to scale the time by a factor of its own. */
struct compile_cost {
    const struct problem *problem;
    struct value_cost *cells[MAX_PARAMS];
    size_t samples;
    double sum_log;
    double mean_ms; /* of the recent samples, as the first include the compiler's start; or 0 */
};

void compile_cost_release(struct compile_cost *cost);
void compile_cost_learn(struct compile_cost *cost, const struct config *config, double cost_ms);
double compile_cost_ms(const struct compile_cost *cost, const struct config *config);

enum { MAX_BATCH = 32 };

struct batch_facts {
    double fixed_ms, each_ms; /* of a compile, and of a config in it; 0 where not yet measured */
    size_t queued;            /* configs that a batch could take now */
    size_t remaining;         /* all that no worker holds yet, those to come included */
    size_t workers, idle;
};

size_t batch_limit(double fixed_ms, double each_ms); /* the size while the end is far off */
size_t batch_size(struct batch_facts facts);
