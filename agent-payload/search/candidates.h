/* The open configs that the model chooses among: a bounded number, whatever the space's size. */
#pragma once

#include "search/forecast.h"

enum { MAX_CANDIDATES = 2048 };

struct search_candidate {
    struct outlook outlook;
    float score;
    uint16_t variant;
    bool is_taken, is_expanded;
};

/* Start with {forecast, rng, {.width = the problem's param_count}}. */
struct candidates {
    const struct forecast *forecast;
    struct rng *rng;
    struct config_table configs;
    struct search_candidate items[MAX_CANDIDATES];
    struct gp_probe probes[MAX_CANDIDATES / BATCH];
    size_t scored;
};

/* What one proposal is after. */
struct aim {
    int variant;    /* or ANY_VARIANT */
    float to_beat;  /* a speed */
    float boldness; /* multiplies the model's uncertainty */
};

void candidates_release(struct candidates *candidates);
void candidates_clear(struct candidates *candidates);

void candidates_add(struct candidates *candidates, const struct config *config); /* of the space */
/* Configs that differ from `base` in one parameter, and `count` that differ in two or three. */
void candidates_add_neighbours(struct candidates *candidates, struct config base);
void candidates_add_mutants(struct candidates *candidates, struct config base, size_t count);

/* Takes the one with the most expected improvement, after a short climb among neighbours. */
MUST_USE bool candidates_take_best(struct candidates *candidates, struct aim aim,
                                   struct config *out);
