/* A folder's cache.json: its winners by shape, for people and scripts. Nothing reads it back. */
#pragma once

#include "cache/store/cache.h"

/* Rewrites it from the records alone. A failure loses nothing, so it is only a warning. */
void summary_write(struct cache *cache, const char *folder);
