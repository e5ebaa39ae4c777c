/* Predicts how long configs take to compile, and sizes batches by that. Plain arithmetic. */
#pragma once

#include "model/problem/problem.h"

/* Each value of each parameter is taken to scale the time by a factor of its own. */
struct pace {
    const struct problem *problem;
    struct pace_cell *cells[MAX_PARAMS];
    size_t samples;
    double sum_log;
    double mean_ms; /* of the recent samples, as the first include the compiler's start; or 0 */
};

void pace_release(struct pace *pace);
void pace_learn(struct pace *pace, const struct config *config, double cost_ms);
double pace_ms(const struct pace *pace, const struct config *config);

enum { MAX_BATCH = 32 };

struct batch_facts {
    double fixed_ms, each_ms; /* of a program, and of a config in it; 0 where not yet measured */
    size_t queued;            /* configs that a batch could take now */
    size_t remaining;         /* all that no worker holds yet, those to come included */
    size_t workers, idle;
};

size_t batch_limit(double fixed_ms, double each_ms); /* the size while the end is far off */
size_t batch_size(struct batch_facts facts);
