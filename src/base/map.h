/* A hash table from byte strings, which it copies, to indexes into an array of the caller's.
 * {0} is an empty one. */
#pragma once

#include "base/base.h"

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

#define AUTO_MAP __attribute__((cleanup(map_release)))

void map_release(struct map *map);
void map_put(struct map *map, const void *key, size_t key_bytes, size_t value); /* replaces */
bool map_get(const struct map *map, const void *key, size_t key_bytes,
             size_t *value); /* `value` may be NULL */
void map_put_text(struct map *map, const char *key, size_t value);
bool map_get_text(const struct map *map, const char *key, size_t *value);

/* For a map that serves as a set. False if the key was there. */
bool map_add(struct map *map, const void *key, size_t key_bytes);
bool map_add_text(struct map *map, const char *key);

uint64_t map_hash(const void *key, size_t key_bytes); /* the same on every machine */
