#include "cache/remote/store.h"

#include "base/fs.h"
#include "base/text.h"
#include "cache/store/segment.h"

#include <string.h>
#include <unistd.h>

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

/* Below a mount point that is empty or misspelt, new folders would be a cache that nobody shares.
 */
static bool check_parent(const char *dir, struct error *err) {
    AUTO_FREE char *trimmed = xstrdup(dir);
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    AUTO_FREE char *parent = path_parent(trimmed);
    AUTO_FREE char *inside = path_join(parent, ".");
    if (access(inside, F_OK) == 0)
        return true;
    error_errno(err, "cannot reach its parent folder '%s'", parent);
    return error_hint(err, "mount or create that folder, or correct the path");
}

bool store_open(const char *url, enum patience patience, struct store **out, struct error *err) {
    if (text_starts_any_case(url, "http://") || text_starts_any_case(url, "https://"))
        return store_dav_new(url, patience, out, err);
    if (text_starts_any_case(url, "s3://"))
        return store_s3_new(url, patience, out, err);
    bool is_file_url = text_starts_any_case(url, "file://");
    if (!*url || (!is_file_url && strstr(url, "://"))) {
        error_set(err, ERROR_USAGE, "not a kind of remote that tunectl knows");
        return error_hint(err, "give https://HOST/PATH, s3://BUCKET/PREFIX or a folder");
    }
    AUTO_FREE char *dir = is_file_url ? url_decode(url + strlen("file://")) : path_expand_home(url);
    if (!check_parent(dir, err))
        return false;
    *out = store_folder_new(dir);
    return true;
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
