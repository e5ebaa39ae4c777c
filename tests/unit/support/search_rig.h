/* A space from a spec in YAML, and a search on it whose trials a function of the test answers. */
#pragma once

#include "search/search.h"
#include "support/specs.h"

/* A config's time from its value indexes; 0 is a failure. */
typedef double landscape(const uint16_t *index);

struct search_rig {
    struct problem *problem;
    struct space *space;
    struct search *search;
    struct config_table asked; /* in order */
    struct trial best;
    size_t failures, best_at; /* the second counts trials, from 1 */
    void (*adjust)(struct trial *trial, const struct trial *best); /* before it is told */
};

#define AUTO_SEARCH_RIG __attribute__((cleanup(search_rig_release)))

/* Without a strategy there is only the space. */
struct search_rig search_rig_open(const char *spec, struct search_options options);
void search_rig_release(struct search_rig *rig);

/* Asks and tells until the search is over, `parallel` at a time and told in reverse. It fails the
 * test if a config is asked twice or lies outside the space. */
void search_rig_run(struct search_rig *rig, landscape *time_of);
void search_rig_run_parallel(struct search_rig *rig, landscape *time_of, size_t parallel);

struct trial trial_on(landscape *time_of, const struct config *config);
