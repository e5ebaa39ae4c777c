#include "compile/pool/pool_parts.h"

#include <string.h>

void queue_push(struct queue *queue, void *item) {
    *APPEND(queue->items, queue->count) = item;
}

void *queue_take(struct queue *queue, size_t index) {
    void *item = queue->items[index];
    queue->count--;
    memmove(&queue->items[index], &queue->items[index + 1], (queue->count - index) * sizeof item);
    return item;
}

bool queue_remove(struct queue *queue, const void *item) {
    for (size_t i = 0; i < queue->count; i++) {
        if (queue->items[i] == item) {
            queue_take(queue, i);
            return true;
        }
    }
    return false;
}

void queue_release(struct queue *queue) {
    free(queue->items);
    *queue = (struct queue){0};
}
