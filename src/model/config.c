#include "model/config.h"

#include "base/rng.h"

#include <string.h>

uint64_t config_hash(const uint16_t *index, size_t width) {
    uint64_t hash = 1;
    for (size_t i = 0; i < width; i++)
        hash = (hash + index[i]) * 0x9e3779b97f4a7c15;
    return rng_mix(hash);
}

void config_table_release(struct config_table *table) {
    free(table->cells);
    free(table->slots);
    *table = (struct config_table){.width = table->width};
}

void config_table_clear(struct config_table *table) {
    table->count = 0;
    if (table->slots)
        memset(table->slots, 0, table->capacity * sizeof *table->slots);
}

static uint16_t *row(const struct config_table *table, size_t number) {
    return table->cells + number * table->width;
}

static uint32_t *find_slot(const struct config_table *table, const uint16_t *index) {
    for (size_t i = config_hash(index, table->width);; i++) {
        uint32_t *slot = &table->slots[i & (table->capacity - 1)];
        if (!*slot || memcmp(row(table, *slot - 1), index, table->width * sizeof *index) == 0)
            return slot;
    }
}

static void grow(struct config_table *table) {
    table->capacity = MAX(2 * table->capacity, 64);
    table->cells = xrealloc(table->cells, table->capacity / 2 * table->width, sizeof *table->cells);
    free(table->slots);
    table->slots = xcalloc(table->capacity, sizeof *table->slots);
    for (size_t number = 0; number < table->count; number++)
        *find_slot(table, row(table, number)) = number + 1;
}

bool config_table_add(struct config_table *table, const struct config *config, size_t *number) {
    if (2 * table->count >= table->capacity)
        grow(table);
    uint32_t *slot = find_slot(table, config->index);
    bool is_new = !*slot;
    if (is_new) {
        memcpy(row(table, table->count), config->index, table->width * sizeof *table->cells);
        *slot = ++table->count;
    }
    if (number)
        *number = *slot - 1;
    return is_new;
}

bool config_table_find(const struct config_table *table, const struct config *config,
                       size_t *number) {
    uint32_t found = table->count ? *find_slot(table, config->index) : 0;
    if (found && number)
        *number = found - 1;
    return found != 0;
}

struct config config_table_get(const struct config_table *table, size_t number) {
    struct config config = {0};
    memcpy(config.index, row(table, number), table->width * sizeof *table->cells);
    return config;
}
