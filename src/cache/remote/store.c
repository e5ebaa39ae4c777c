#include "cache/remote/store.h"

#include "base/text.h"
#include "cache/store/segment.h"

bool stored_list_add(struct stored_list *list, const char *dir, const char *name,
                     int64_t size_bytes, struct error *err) {
    enum { LONGEST_NAME = 1024 }; /* longer than any of ours, so a cut one is still refused */
    if (list->count == MAX_STORED_FILES)
        return error_set(err, ERROR_HOST, "it lists more than the limit of %d files",
                         MAX_STORED_FILES);
    *APPEND(list->items, list->count) =
        (struct stored){xprintf("%s%.*s", dir, LONGEST_NAME, name), size_bytes};
    return true;
}

void stored_list_release(struct stored_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
    *list = (struct stored_list){0};
}

void store_free(struct store *store) {
    if (!store)
        return;
    if (store->ops->release)
        store->ops->release(store);
    free(store->label);
    free(store);
}

char *store_too_large(void) {
    return xprintf("it is larger than the limit of %s", text_of_bytes(MAX_SEGMENT_BYTES).text);
}
