/* Finds out what another build must have to give a winner's code. This is the `build` of a result
 * (docs/protocol.md), which exports turn into flags and a check at compile time. */
#pragma once

#include "tuning/tuning.h"

/* Starts the builds that will tell, unless they are on their way. True once `entry->needs` is set.
 * The entry must have its program. */
bool needs_find(struct tuning *tuning, struct entry *entry);
void needs_take(struct tuning *tuning, const struct built *built); /* one of BUILD_SURVEY */
json_t *needs_record(const struct entry *winner);                  /* NULL if there is no `build` */
