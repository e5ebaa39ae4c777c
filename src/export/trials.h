/* The trials behind a winner, for the formats that list them. */
#pragma once

#include "export/selection.h"
#include "protocol/trial.h"

struct listed_trial {
    struct trial trial;
    double at; /* Unix seconds */
    char *message;
};

struct trial_list {
    struct listed_trial *items;
    size_t count;
};

#define AUTO_TRIALS __attribute__((cleanup(trial_list_release)))

/* The latest reusable trial of each config in today's space, oldest first. */
MUST_USE bool trial_list_load(struct cache *cache, const char *tag, const struct pick *pick,
                              struct trial_list *into, struct error *err);
void trial_list_release(struct trial_list *list);

/* "2024-05-01 09:54:10.287423+00:00", as Python prints a time. */
json_t *listed_trial_timestamp(const struct listed_trial *listed);
/* The spec's metrics at the trial's time. */
json_t *listed_trial_metrics(const struct listed_trial *listed, const struct pick *pick);
