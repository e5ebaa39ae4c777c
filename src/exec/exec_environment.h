/* The environment in which a program takes its configs from the cache (docs/python.md). */
#pragma once

#include "cache/store/cache.h"

/* Writes out the shim and the winners under `tag`, which may be NULL, and sets the variables that
 * lead this process's successors to them. */
MUST_USE bool exec_environment_set(struct cache *cache, const char *tag, const char *on_miss,
                                   struct error *err);
