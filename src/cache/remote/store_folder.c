/* A folder on this machine or on a shared file system. Its label is its path. */
#include "cache/remote/store.h"
#include "cache/segment.h"
#include "common/fs.h"

#include <sys/stat.h>

static bool list_one(const struct store *store, const char *dir, struct stored_list *into,
                     struct error *err) {
    AUTO_FREE char *place = path_join(store->label, dir);
    AUTO_STRINGS struct strings names = {0};
    if (!fs_list(place, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(place, names.items[i]);
        struct stat info;
        if (stat(path, &info) < 0)
            continue;
        AUTO_FREE char *name = xprintf("%s%s", names.items[i], S_ISDIR(info.st_mode) ? "/" : "");
        if (!stored_list_add(into, dir, name, info.st_size, err))
            return false;
    }
    return true;
}

static bool folder_list(struct store *store, const struct strings *dirs, bool deep,
                        struct stored_list *into, struct error *err) {
    (void)deep;
    for (size_t i = 0; i < dirs->count; i++)
        if (!list_one(store, dirs->items[i], into, err))
            return false;
    return true;
}

static bool folder_get(struct store *store, const struct strings *paths,
                       const struct store_receiver *receiver, struct error *err) {
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *place = path_join(store->label, paths->items[i]);
        AUTO_BUF struct buf bytes = {0};
        struct error trouble;
        bool read = cache_file_read(place, MAX_SEGMENT_BYTES, &bytes, &trouble);
        if (!receiver->take(receiver->context, paths->items[i], &bytes,
                            read ? NULL : trouble.message, err))
            return false;
    }
    return true;
}

bool store_folder_write(const char *dir, const char *path, const struct buf *bytes,
                        struct error *err) {
    AUTO_FREE char *place = path_join(dir, path), *parent = path_parent(place);
    return fs_make_dirs(parent, 0777, err) &&
           fs_publish(place, bytes->data, bytes->length, 0666, err);
}

static bool folder_put(struct store *store, const struct strings *paths,
                       const struct store_sender *sender, struct error *err) {
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_BUF struct buf bytes = {0};
        if (!sender->give(sender->context, paths->items[i], &bytes))
            continue;
        if (!store_folder_write(store->label, paths->items[i], &bytes, err))
            return false;
        sender->stored(sender->context, bytes.length);
    }
    return true;
}

struct store *store_folder_new(const char *dir) {
    static const struct store_ops ops = {folder_list, folder_get, folder_put};
    struct store *store = xcalloc(1, sizeof *store);
    *store = (struct store){&ops, xstrdup(dir)};
    return store;
}
