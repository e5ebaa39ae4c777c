/* Memory that is freed all at once, for trees whose parts share one lifetime. {0} is empty. */
#pragma once

#include "base/base.h"

struct arena {
    void **blocks;
    size_t count;
};

#define AUTO_ARENA __attribute__((cleanup(arena_release)))
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

void arena_release(struct arena *arena);
void *arena_alloc(struct arena *arena, size_t count, size_t size); /* zeroed */
void *arena_adopt(struct arena *arena, void *heap_memory);         /* gives it back */
char *arena_text(struct arena *arena, const char *text, size_t length);
