#include "compile/build_store.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4096, MAX_RECORD_BYTES = 1 << 20, MAX_OBJECT_BYTES = 1 << 30 };
enum { TRIM_SHARE = 8 }; /* a trim frees this part of the limit, and is due when it is used up */
enum { LOCKING_GRACE_S = 60, FOREIGN_GRACE_S = 7 * 24 * 3600 };

struct build_store {
    char *shared, *own;
    size_t limit_bytes;
    int lock;
    bool only_own;
};

/* Locks may not reach across the nodes that share a home, so other nodes' folders get longer. */
static void remove_if_abandoned(const char *dir, bool is_local) {
    struct stat status;
    if (stat(dir, &status) < 0 ||
        clock_unix_s() - (double)status.st_mtime < (is_local ? LOCKING_GRACE_S : FOREIGN_GRACE_S))
        return;
    AUTO_FREE char *path = path_join(dir, "lock");
    AUTO_CLOSE int lock = open(path, O_RDWR | O_CLOEXEC);
    if (lock < 0 ? errno == ENOENT : flock(lock, LOCK_EX | LOCK_NB) == 0)
        fs_remove_tree(dir);
}

static void remove_abandoned(const char *live, const char *own_prefix) {
    AUTO_STRINGS struct strings names = fs_list_quietly(live);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *dir = path_join(live, names.items[i]);
        remove_if_abandoned(dir, text_starts(dir, own_prefix));
    }
}

static bool make_own_folder(struct build_store *store, const char *dir, struct error *err) {
    struct utsname system;
    uname(&system);
    AUTO_FREE char *live = path_join(dir, "live");
    AUTO_FREE char *prefix = xprintf("%s/%s.", live, system.nodename);
    AUTO_FREE char *own = xprintf("%sXXXXXX", prefix);
    if (!fs_make_dirs(live, 0700, err))
        return false;
    remove_abandoned(live, prefix);
    if (!mkdtemp(own))
        return error_errno(err, "cannot make a folder in '%s'", live);
    store->own = TAKE(own);
    AUTO_FREE char *path = build_store_path(store, "lock");
    store->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock < 0)
        return error_errno(err, "cannot create '%s'", path);
    flock(store->lock, LOCK_EX | LOCK_NB); /* where this fails, so does a remover's */
    return true;
}

bool build_store_new(const char *dir, size_t limit_bytes, struct build_store **out,
                     struct error *err) {
    if (!fs_make_dirs(dir, 0700, err))
        return false;
    AUTO_FREE char *absolute = realpath(dir, NULL);
    if (!absolute)
        return error_errno(err, "cannot open '%s'", dir);
    SCOPED(build_store) *store = xmalloc(sizeof *store);
    *store = (struct build_store){path_join(absolute, "v1"), NULL, limit_bytes, -1};
    if (!fs_make_dirs(store->shared, 0700, err) || !make_own_folder(store, absolute, err))
        return false;
    *out = TAKE(store);
    return true;
}

void build_store_free(struct build_store *store) {
    if (!store)
        return;
    fd_close(&store->lock);
    if (store->own)
        fs_remove_tree(store->own);
    free(store->own);
    free(store->shared);
    free(store);
}

void build_store_keep_to_own(struct build_store *store) {
    store->only_own = true;
}

char *build_store_path(const struct build_store *store, const char *name) {
    return path_join(store->own, name);
}

struct stored_file {
    const char *name;
    double used_s;
    size_t bytes;
};

static int latest_first(const void *a, const void *b) {
    const struct stored_file *left = a, *right = b;
    return COMPARE(right->used_s, left->used_s);
}

static size_t blocks_of(size_t bytes) {
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

static void trim(const struct build_store *store) {
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    AUTO_CLOSE int dir = open(store->shared, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || !fs_list(store->shared, &names, &ignored))
        return;
    AUTO_FREE struct stored_file *files = xcalloc(names.count + 1, sizeof *files);
    for (size_t i = 0; i < names.count; i++) {
        struct stat status = {0};
        fstatat(dir, names.items[i], &status, AT_SYMLINK_NOFOLLOW);
        double used_s = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
        files[i] = (struct stored_file){names.items[i], used_s, status.st_size};
    }
    qsort(files, names.count, sizeof *files, latest_first);
    size_t kept_bytes = 0;
    for (size_t i = 0; i < names.count; i++) {
        kept_bytes += blocks_of(files[i].bytes) * BLOCK_BYTES;
        if (kept_bytes > store->limit_bytes - store->limit_bytes / TRIM_SHARE)
            unlinkat(dir, files[i].name, 0);
    }
}

/* All jobs append a byte to one file for each block that they add. Its length thus says when a trim
 * is due, and nobody lists the folder before that. */
static void tally(const struct build_store *store, size_t added_bytes) {
    AUTO_FREE char *path = xprintf("%s.tally", store->shared);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    AUTO_FREE char *marks = xcalloc(blocks_of(added_bytes) + 1, 1);
    struct stat status;
    if (fd < 0 || !fs_write_all(fd, marks, blocks_of(added_bytes)) || fstat(fd, &status) < 0)
        return;
    if ((size_t)status.st_size * BLOCK_BYTES > store->limit_bytes / TRIM_SHARE &&
        ftruncate(fd, 0) == 0)
        trim(store);
}

static bool link_or_copy(const char *from, const char *to) {
    if (link(from, to) == 0 || errno == EEXIST)
        return true;
    AUTO_BUF struct buf bytes = {0};
    struct error ignored;
    return errno != ENOENT && fs_read(from, MAX_OBJECT_BYTES, &bytes, &ignored) &&
           fs_replace(to, bytes.data, bytes.length, 0700, &ignored);
}

bool build_store_add_object(const struct build_store *store, const struct buf *object,
                            const char *suffix, char **name, struct error *err) {
    AUTO_FREE char *file = xprintf("%s%s", sha256_of(object->data, object->length).hex, suffix);
    AUTO_FREE char *own = build_store_path(store, file);
    AUTO_FREE char *shared = path_join(store->shared, file);
    if (!fs_replace(own, object->data, object->length, 0700, err))
        return false;
    unlink(shared); /* it may be a damaged copy */
    if (link_or_copy(own, shared))
        tally(store, object->length);
    *name = TAKE(file);
    return true;
}

void build_store_put(const struct build_store *store, const char *name, const json_t *record,
                     bool shared) {
    if (shared && store->only_own)
        build_store_put(store, name, record, false);
    AUTO_FREE char *path = xprintf("%s/%s.json", shared ? store->shared : store->own, name);
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, record);
    struct error ignored;
    if (fs_replace(path, line.data, line.length, 0600, &ignored) && shared)
        tally(store, line.length);
}

/* Nothing here is synced, so after a power cut an object may not be what its name says. */
static bool hold(const struct build_store *store, const char *name) {
    AUTO_FREE char *own = build_store_path(store, name);
    AUTO_FREE char *shared = path_join(store->shared, name);
    if (fs_exists(own))
        return true;
    struct digest digest;
    struct error ignored;
    if (!link_or_copy(shared, own))
        return false;
    if (!fs_digest(own, &digest, &ignored) || !text_starts(name, digest.hex)) {
        unlink(own);
        return false;
    }
    utimensat(AT_FDCWD, shared, NULL, 0);
    return true;
}

json_t *build_store_get(const struct build_store *store, const char *name) {
    AUTO_FREE char *own = xprintf("%s/%s.json", store->own, name);
    AUTO_FREE char *shared = xprintf("%s/%s.json", store->shared, name);
    AUTO_JSON json_t *record = NULL;
    struct error ignored;
    if (json_read_file(own, MAX_RECORD_BYTES, &record, &ignored))
        return TAKE(record);
    if (store->only_own || !json_read_file(shared, MAX_RECORD_BYTES, &record, &ignored))
        return NULL;
    const char *object = json_get_text(record, "object", NULL);
    if (object && (strchr(object, '/') || !hold(store, object)))
        return NULL;
    utimensat(AT_FDCWD, shared, NULL, 0);
    return TAKE(record);
}
