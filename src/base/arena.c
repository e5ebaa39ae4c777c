#include "base/arena.h"

void arena_release(struct arena *arena) {
    for (size_t i = 0; i < arena->count; i++)
        free(arena->blocks[i]);
    free((void *)arena->blocks);
    *arena = (struct arena){0};
}

void *arena_adopt(struct arena *arena, void *heap_memory) {
    *APPEND(arena->blocks, arena->count) = heap_memory;
    return heap_memory;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size) {
    return arena_adopt(arena, xcalloc(MAX(count, 1), size));
}

char *arena_text(struct arena *arena, const char *text, size_t length) {
    return arena_adopt(arena, xstrndup(text, length));
}
