/* A folder on this machine or on a shared file system. Its label is its path. */
#include "base/fs.h"
#include "cache/remote/store.h"
#include "cache/store/segment.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Syncing a whole file system also waits for others' writes, which a few files are not worth. */
enum { SYNCED_SINGLY = 16 };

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

bool folder_batch_write(struct folder_batch *batch, const char *path, const struct buf *bytes,
                        struct error *err) {
    AUTO_FREE char *place = path_join(batch->dir, path), *parent = path_parent(place);
    return fs_make_dirs(parent, 0777, err) &&
           (++batch->written <= SYNCED_SINGLY ? fs_publish : fs_replace)(place, bytes->data,
                                                                         bytes->length, 0666, err);
}

bool folder_batch_end(const struct folder_batch *batch, struct error *err) {
    if (batch->written <= SYNCED_SINGLY)
        return true;
    AUTO_CLOSE int fd = open(batch->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && syncfs(fd) == 0) || error_errno(err, "cannot sync '%s'", batch->dir);
}

static bool folder_put(struct store *store, const struct strings *paths,
                       const struct store_sender *sender, struct error *err) {
    struct folder_batch batch = {store->label};
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_BUF struct buf bytes = {0};
        if (!sender->give(sender->context, paths->items[i], &bytes))
            continue;
        if (!folder_batch_write(&batch, paths->items[i], &bytes, err))
            return false;
        sender->stored(sender->context, bytes.length);
    }
    return folder_batch_end(&batch, err);
}

struct store *store_folder_new(const char *dir) {
    static const struct store_ops ops = {folder_list, folder_get, folder_put};
    struct store *store = xcalloc(1, sizeof *store);
    *store = (struct store){&ops, xstrdup(dir)};
    return store;
}
