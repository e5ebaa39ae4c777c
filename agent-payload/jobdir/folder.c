#include "jobdir/folder.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/spawn.h"
#include "base/text.h"
#include "host/workdir.h"
#include "jobdir/blobs.h"
#include "jobdir/liveness.h"
#include "jobdir/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NAME_LENGTH = 128, LOG_TAIL_BYTES = 1000, LAUNCH_MS = 20000 };

bool folder_name_is_valid(const char *stream) {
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

static bool write_json(const char *dir, const char *name, const json_t *value, struct error *err) {
    AUTO_FREE char *path = path_join(dir, name);
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, value);
    return fs_replace(path, text.data, text.length, 0600, err);
}

static bool fill(const char *dir, const char *workdir, const json_t *order, struct error *err) {
    AUTO_FREE char *inbox = path_join(dir, FOLDER_INBOX);
    AUTO_FREE char *blob_dir = path_join(workdir, WORKDIR_BLOBS);
    if (!fs_make_dirs(inbox, 0700, err) || !write_json(dir, FOLDER_ORDER, order, err))
        return false;
    size_t index = 0;
    json_t *task = NULL;
    json_array_foreach (json_object_get(order, "tasks"), index, task) {
        AUTO_FREE char *root = xprintf("%s/tasks/%zu", dir, index);
        const json_t *files = json_object_get(json_object_get(task, "problem"), "files");
        if (!blobs_lay_out(blob_dir, files, root, err))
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

static bool start_supervisor(const char *dir, const char *payload, int tie_fd, struct error *err) {
    AUTO_FREE char *log_path = path_join(dir, FOLDER_LOG);
    AUTO_CLOSE int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return error_errno(err, "cannot write '%s'", log_path);
    AUTO_STRINGS struct strings argv = {0};
    strings_split(&argv, getenv_or("TUNECTL_LOADER", ""), " \t");
    strings_add(&argv, payload);
    strings_add(&argv, "supervise");
    strings_add(&argv, dir);
    struct spawn supervisor = {.argv = (const char *const *)argv.items,
                               .input = tie_fd >= 0 ? tie_fd : SPAWN_NOTHING,
                               .output = SPAWN_PIPE,
                               .errors = log,
                               .group = SPAWN_DETACHED};
    if (!spawn_program(&supervisor, err)) {
        err->kind = ERROR_HOST;
        return error_wrap(err, "the supervisor did not start");
    }
    /* It closes its stdout once it has claimed the folder. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){supervisor.output, POLLIN, 0}, 1, LAUNCH_MS));
    fd_close(&supervisor.output);
    return true;
}

bool folder_launch(const char *dir, const char *payload, int tie_fd, struct error *err) {
    AUTO_FREE char *journal = path_join(dir, FOLDER_JOURNAL);
    if (fs_exists(journal))
        return true;
    if (start_supervisor(dir, payload, tie_fd, err)) {
        if (fs_exists(journal))
            return true;
        AUTO_FREE char *tail = folder_log_tail(dir);
        error_set(err, ERROR_HOST, "the supervisor did not start%s", tail);
    }
    workdir_discard(dir);
    return false;
}

static bool post_cancel(const char *dir, struct error *err) {
    AUTO_FREE char *path = path_join(dir, FOLDER_CANCEL);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    AUTO_FREE char *journal = path_join(dir, FOLDER_JOURNAL);
    if (fd >= 0 && !fs_exists(journal))
        slurm_cancel(dir); /* a batch job that is still queued would not see the file */
    if (fd >= 0)
        return true;
    error_errno(err, "cannot write '%s'", path);
    return liveness_signal(dir, SIGTERM);
}

bool folder_post(const char *dir, const json_t *message, struct error *err) {
    static long long last_us;
    if (text_equal(json_get_text(message, "message", ""), "cancel"))
        return post_cancel(dir, err);
    long long now_us = (long long)(clock_unix_s() * 1e6);
    last_us = MAX(now_us, last_us + 1);
    AUTO_FREE char *name = xprintf(FOLDER_INBOX "/%020lld-%d", last_us, (int)getpid());
    return write_json(dir, name, message, err);
}

char *folder_log_tail(const char *dir) {
    AUTO_FREE char *path = path_join(dir, FOLDER_LOG);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[LOG_TAIL_BYTES + 1] = "";
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    if (size <= 0 || pread(fd, text, LOG_TAIL_BYTES, MAX(size - LOG_TAIL_BYTES, 0)) <= 0)
        return xstrdup("");
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, "\n");
    AUTO_FREE char *joined = strings_join(&lines, "; ");
    return xprintf("%s%s", *joined ? ": " : "", joined);
}
