/* Winners for the user: a table, or with --json their `best` events. */
#pragma once

#include "common/json.h"

/* `events` is an array of history_best_event(). With -q there is no table. */
void winners_print(const json_t *events);
