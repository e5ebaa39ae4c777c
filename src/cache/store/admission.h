/* How a job's records enter a folder: each one once, however many commands follow its journal, and
 * however often. */
#pragma once

#include "cache/store/cache.h"

/* Publishes, durably, those of `lines` whose stream and seq the folder lacks. */
MUST_USE bool admission_publish(struct cache *cache, const char *folder, const struct buf *lines,
                                struct error *err);
