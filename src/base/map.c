#include "base/map.h"

#include "base/rng.h"

#include <string.h>

struct map_slot {
    void *key; /* NULL in a free slot */
    size_t value;
    uint32_t key_bytes, hash;
};

uint64_t map_hash(const void *key, size_t key_bytes) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char *at = key; key_bytes--; at++)
        hash = (hash ^ *at) * 0x100000001b3;
    return rng_mix(hash);
}

void map_release(struct map *map) {
    for (size_t i = 0; i < map->capacity; i++)
        free(map->slots[i].key);
    free(map->slots);
    *map = (struct map){0};
}

static struct map_slot *find_slot(const struct map *map, const void *key, size_t key_bytes,
                                  uint32_t hash) {
    for (size_t i = hash;; i++) {
        struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && slot->key_bytes == key_bytes &&
                           memcmp(slot->key, key, key_bytes) == 0))
            return slot;
    }
}

static void grow(struct map *map) {
    struct map old = *map;
    map->capacity = MAX(2 * old.capacity, 16);
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_slot *slot = &old.slots[i];
        if (slot->key)
            *find_slot(map, slot->key, slot->key_bytes, slot->hash) = *slot;
    }
    free(old.slots);
}

void map_put(struct map *map, const void *key, size_t key_bytes, size_t value) {
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    uint32_t hash = map_hash(key, key_bytes);
    struct map_slot *slot = find_slot(map, key, key_bytes, hash);
    if (!slot->key) {
        *slot = (struct map_slot){memcpy(xmalloc(key_bytes), key, key_bytes), 0, key_bytes, hash};
        map->count++;
    }
    slot->value = value;
}

bool map_get(const struct map *map, const void *key, size_t key_bytes, size_t *value) {
    if (!map->count)
        return false;
    const struct map_slot *slot = find_slot(map, key, key_bytes, map_hash(key, key_bytes));
    if (slot->key && value)
        *value = slot->value;
    return slot->key != NULL;
}

void map_put_text(struct map *map, const char *key, size_t value) {
    map_put(map, key, strlen(key), value);
}

bool map_get_text(const struct map *map, const char *key, size_t *value) {
    return map_get(map, key, strlen(key), value);
}

bool map_add(struct map *map, const void *key, size_t key_bytes) {
    bool is_new = !map_get(map, key, key_bytes, NULL);
    if (is_new)
        map_put(map, key, key_bytes, 0);
    return is_new;
}

bool map_add_text(struct map *map, const char *key) {
    return map_add(map, key, strlen(key));
}
