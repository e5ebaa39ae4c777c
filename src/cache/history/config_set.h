/* A set of configs as JSON, which needs no spec. It starts as {0}. */
#pragma once

#include "base/json.h"
#include "base/map.h"

struct config_set {
    json_t *list; /* in the order added; NULL while it is empty */
    struct map members;
};

void config_set_add(struct config_set *set, const json_t *config);
bool config_set_has(const struct config_set *set, const json_t *config); /* the set may be NULL */
void config_set_release(struct config_set *set);
