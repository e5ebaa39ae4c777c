#include "jobdir/folder.h"

#include "base/fs.h"
#include "host/workdir.h"
#include "jobdir/blobs.h"
#include "protocol/order.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NAME_LENGTH = 128, LOG_TAIL_BYTES = 1000 };

static bool folder_name_is_valid(const char *stream) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strspn(stream, allowed);
    return length && length <= MAX_NAME_LENGTH && !stream[length] && stream[0] != '.';
}

char *folder_find(const struct strings *workdirs, const char *stream) {
    for (size_t i = 0; i < workdirs->count && folder_name_is_valid(stream); i++) {
        AUTO_FREE char *dir = xprintf("%s/" WORKDIR_JOBS "/%s", workdirs->items[i], stream);
        if (workdir_is_private(workdirs->items[i]) && workdir_is_private(dir))
            return TAKE(dir);
    }
    return NULL;
}

bool folder_write(const char *dir, const char *name, const json_t *value, struct error *err) {
    AUTO_FREE char *path = path_join(dir, name);
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, value);
    return fs_replace(path, text.data, text.length, 0600, err);
}

static bool fill(const char *dir, const char *workdir, const json_t *document, struct error *err) {
    AUTO_FREE char *inbox = path_join(dir, FOLDER_INBOX);
    AUTO_FREE char *blob_dir = path_join(workdir, WORKDIR_BLOBS);
    if (!fs_make_dirs(inbox, 0700, err) || !folder_write(dir, FOLDER_ORDER, document, err))
        return false;
    __attribute__((cleanup(order_release))) struct order order = order_from_json(document);
    for (size_t i = 0; i < order.task_count; i++) {
        AUTO_FREE char *root = xprintf("%s/tasks/%zu", dir, i);
        if (!blobs_lay_out(blob_dir, json_object_get(order.tasks[i].problem, "files"), root, err))
            return false;
    }
    return true;
}

static char *released_mark(const char *workdir, const char *stream) {
    return xprintf("%s/" WORKDIR_RELEASED "/%s", workdir, stream);
}

void folder_mark_released(const char *workdir, const char *stream) {
    AUTO_FREE char *mark = released_mark(workdir, stream);
    AUTO_FREE char *dir = path_join(workdir, WORKDIR_RELEASED);
    struct error ignored;
    if (folder_name_is_valid(stream) && fs_make_dirs(dir, 0700, &ignored)) {
        int fd = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        fd_close(&fd);
    }
}

/* Asked last of all, so that a release on another connection sees the folder or is seen here. */
static bool check_unreleased(const char *workdir, const char *dir, struct error *err) {
    AUTO_FREE char *mark = released_mark(workdir, path_name(dir));
    if (!fs_exists(mark))
        return true;
    workdir_discard(dir);
    return error_set(err, ERROR_HOST, "the job '%s' is already over", path_name(dir));
}

bool folder_create(const char *workdir, const char *stream, const json_t *order,
                   struct error *err) {
    if (!folder_name_is_valid(stream))
        return error_set(err, ERROR_USAGE, "'%s' cannot name a stream", stream);
    AUTO_FREE char *jobs = path_join(workdir, WORKDIR_JOBS);
    AUTO_FREE char *dir = path_join(jobs, stream);
    AUTO_FREE char *staged = workdir_staging_path(jobs);
    bool made = fill(staged, workdir, order, err) &&
                (rename(staged, dir) == 0 || workdir_is_private(dir) ||
                 error_errno(err, "cannot create the folder '%s'", dir));
    fs_remove_tree(staged);
    return made && check_unreleased(workdir, dir, err);
}

bool folder_read_order(const char *dir, json_t **out, struct error *err) {
    AUTO_FREE char *path = path_join(dir, FOLDER_ORDER);
    return json_read_file(path, FOLDER_MAX_ORDER_BYTES, out, err);
}

char *folder_log_tail(const char *dir) {
    AUTO_FREE char *path = path_join(dir, FOLDER_LOG);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[LOG_TAIL_BYTES + 1] = "";
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    if (size <= 0 || pread(fd, text, LOG_TAIL_BYTES, MAX(size - LOG_TAIL_BYTES, 0)) <= 0)
        return xstrdup("");
    AUTO_STRINGS struct strings lines = strings_of_parts(text, "\n");
    AUTO_FREE char *joined = strings_join(&lines, "; ");
    return xprintf("%s%s", *joined ? ": " : "", joined);
}
