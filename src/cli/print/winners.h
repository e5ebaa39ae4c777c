/* Winners for the user: a table, or with --json their `best` events. */
#pragma once

#include "cache/store/cache.h"

/* `events` is an array of history_best_event(). */
void winners_print(const json_t *events);
/* Prints the warnings that the cache has gathered. NULL is fine. */
void winners_print_warnings(struct cache *cache);
