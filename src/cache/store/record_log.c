#include "cache/store/record_log.h"

#include "base/fs.h"
#include "base/rng.h"
#include "base/text.h"
#include "cache/store/admission.h"
#include "cache/store/cache_parts.h"
#include "cache/store/segment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct record_log {
    struct cache *cache;
    char *path;
    char *folder; /* NULL until a log that was found has been read */
    int fd;
    off_t size_bytes;
    bool listed; /* its name is known to be on the disk */
};

/* Logs of all of a user's caches share a folder, so a name starts with a digest of its cache. */
static char *name_prefix(const char *root) {
    AUTO_FREE char *real = realpath(root, NULL);
    const char *place = real ? real : root;
    return xprintf("%.16s-", sha256_of(place, strlen(place)).hex);
}

static struct record_log *log_new(struct cache *cache, const char *path, int flags) {
    struct record_log *log = xcalloc(1, sizeof *log);
    *log = (struct record_log){.cache = cache, .path = xstrdup(path)};
    log->fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC | flags, 0600);
    return log;
}

/* Fails if another process has it, or has just published and deleted it. */
static bool log_lock(const struct record_log *log) {
    struct stat info;
    return log->fd >= 0 && flock(log->fd, LOCK_EX | LOCK_NB) == 0 && fstat(log->fd, &info) == 0 &&
           info.st_nlink > 0;
}

static bool create_locked(struct cache *cache, struct record_log **out, struct error *err) {
    enum { ATTEMPTS = 4 }; /* a recovery may take a new, empty log before we lock it */
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "logs");
    if (!fs_make_dirs(dir, 0700, err))
        return false;
    AUTO_FREE char *prefix = name_prefix(cache->dir);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        AUTO_FREE char *path = xprintf("%s/%s%016" PRIx64 ".jsonl", dir, prefix, rng_entropy());
        SCOPED(record_log) *log = log_new(cache, path, O_CREAT | O_EXCL);
        if (log_lock(log)) {
            *out = TAKE(log);
            return true;
        }
        error_errno(err, "cannot create the log '%s'", path);
        unlink(path);
    }
    return false;
}

bool record_log_create(struct cache *cache, const char *folder, const json_t *identity,
                       struct record_log **out, struct error *err) {
    SCOPED(record_log) *log = NULL;
    if (!create_locked(cache, &log, err))
        return false;
    AUTO_JSON json_t *header =
        json_pack("{si so ss so}", "format", CACHE_FORMAT, "cache", json_text(cache->dir), "folder",
                  folder, "problem", json_share(identity));
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, header);
    if (!record_log_append(log, &line, err)) {
        unlink(log->path);
        return false;
    }
    *out = TAKE(log);
    return true;
}

bool record_log_append(struct record_log *log, const struct buf *lines, struct error *err) {
    if (fs_write_all(log->fd, lines->data, lines->length)) {
        log->size_bytes += (off_t)lines->length;
        return true;
    }
    error_errno(err, "cannot write the log '%s'", log->path);
    if (ftruncate(log->fd, log->size_bytes) < 0)
        error_wrap(err, "half a line is left");
    return false;
}

bool record_log_sync(struct record_log *log, struct error *err) {
    if (fdatasync(log->fd) < 0)
        return error_errno(err, "cannot sync the log '%s'", log->path);
    AUTO_FREE char *dir = path_parent(log->path);
    if (!log->listed)
        fs_sync_dir(dir);
    log->listed = true;
    return true;
}

static bool take_header(struct record_log *log, const char *line, struct error *err) {
    AUTO_JSON json_t *header = json_loads(line, 0, NULL);
    const char *folder = json_get_text(header, "folder", "");
    if (!format_check(log->path, folder_part(folder, PART_FORMAT).text, err))
        return false;
    if (!folder_is_valid(folder) || !json_object_get(header, "problem"))
        return error_set(err, ERROR_SYSTEM, "its first line does not say where it belongs");
    free(log->folder);
    log->folder = xstrdup(folder);
    return problem_file_publish(log->cache->dir, folder, json_object_get(header, "problem"), err);
}

static bool is_json(const char *line) {
    AUTO_JSON json_t *value = json_loads(line, 0, NULL);
    return value != NULL;
}

/* A kill leaves a last line without its end, which is never read. A power cut may leave any bytes
 * after the last sync, so the lines of a log that `may_be_torn` are parsed first. */
static bool publish_lines(struct record_log *log, bool may_be_torn, struct error *err) {
    AUTO_BUF struct buf unread = {0}, lines = {0};
    bool past_header = false;
    ssize_t count = lseek(log->fd, 0, SEEK_SET);
    while (count >= 0 && (count = buf_read(&unread, log->fd)) > 0) {
        for (const char *line; (line = buf_next_line(&unread)); past_header = true) {
            if (!past_header && !take_header(log, line, err))
                return false;
            if (past_header && (!may_be_torn || is_json(line)))
                buf_printf(&lines, "%s\n", line);
        }
        if (lines.length >= 2 * SEGMENT_TARGET_BYTES) {
            if (!admission_publish(log->cache, log->folder, &lines, err))
                return false;
            buf_truncate(&lines, 0);
        }
    }
    if (count < 0)
        return error_errno(err, "cannot read the log '%s'", log->path);
    if (lines.length && !admission_publish(log->cache, log->folder, &lines, err))
        return false;
    unlink(log->path); /* if it stays, it is published again, which changes nothing */
    return true;
}

bool record_log_publish(struct record_log *log, struct error *err) {
    return publish_lines(log, false, err);
}

void record_log_free(struct record_log *log) {
    if (!log)
        return;
    fd_close(&log->fd);
    free(log->path);
    free(log->folder);
    free(log);
}

static void recover(struct cache *cache, const char *path, struct strings *folders) {
    SCOPED(record_log) *log = log_new(cache, path, 0);
    struct error err;
    if (!log_lock(log))
        return;
    if (!publish_lines(log, true, &err))
        cache_warn(cache, "the records in '%s' are not in the cache yet: %s", path, err.message);
    else if (log->folder)
        strings_add_once(folders, log->folder);
}

void record_logs_recover(struct cache *cache, struct strings *folders) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "logs"), *prefix = name_prefix(cache->dir);
    AUTO_STRINGS struct strings names = {0};
    struct error err;
    if (!fs_is_dir(dir))
        return;
    if (!fs_list(dir, &names, &err))
        cache_warn(cache, "%s", err.message);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        if (text_starts(names.items[i], prefix))
            recover(cache, path, folders);
    }
}
