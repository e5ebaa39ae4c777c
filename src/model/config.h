/* One choice of a value for each parameter of a problem, and sets of those. */
#pragma once

#include "base/base.h"

enum { MAX_PARAMS = 64, MAX_PARAM_VALUES = 65535 };

/* An index into each parameter's values. Inactive and unused entries are 0, so memcmp compares. */
struct config {
    uint16_t index[MAX_PARAMS];
};

/* A set of configs, numbered in the order added. It stores only the parameters that the problem
 * has, so 100,000 configs take a few megabytes. Start with {.width = problem->param_count}. */
struct config_table {
    size_t width, count;
    uint16_t *cells;
    uint32_t *slots; /* a config's number plus one; 0 is free */
    size_t capacity;
};

void config_table_release(struct config_table *table);
void config_table_clear(struct config_table *table);

/* Each gives the config's number in `*number`, which may be NULL. Adding is false if the config was
 * already there. */
bool config_table_add(struct config_table *table, const struct config *config, size_t *number);
bool config_table_find(const struct config_table *table, const struct config *config,
                       size_t *number);
struct config config_table_get(const struct config_table *table, size_t number);

uint64_t config_hash(const uint16_t *index, size_t width); /* the same on every machine */
