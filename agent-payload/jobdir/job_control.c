#include "jobdir/job_control.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process/spawn.h"
#include "base/text.h"
#include "host/workdir.h"
#include "jobdir/folder.h"
#include "jobdir/liveness.h"
#include "jobdir/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { LAUNCH_MS = 20000 };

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

static bool launch_here(const char *dir, const char *payload, int tie_fd, struct error *err) {
    AUTO_FREE char *journal = path_join(dir, FOLDER_JOURNAL);
    if (!fs_exists(journal) && !start_supervisor(dir, payload, tie_fd, err))
        return false;
    if (fs_exists(journal))
        return true;
    AUTO_FREE char *tail = folder_log_tail(dir);
    return error_set(err, ERROR_HOST, "the supervisor did not start%s", tail);
}

static bool launch_batch_job(const char *dir, const char *payload, int tie_fd, struct error *err) {
    AUTO_JSON json_t *order = NULL;
    if (!folder_read_order(dir, &order, err))
        return false;
    struct limits limits = limits_from_json(json_object_get(order, "limits"));
    struct slurm_batch batch = {dir, payload, "supervise", &limits,
                                options_from_json(json_object_get(order, "options"))};
    return slurm_submit(&batch, err) && (tie_fd < 0 || slurm_tie(dir, tie_fd, err));
}

bool job_control_launch(const char *dir, const char *payload, bool uses_slurm, int tie_fd,
                        struct error *err) {
    if ((uses_slurm ? launch_batch_job : launch_here)(dir, payload, tie_fd, err))
        return true;
    slurm_cancel(dir);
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

bool job_control_post(const char *dir, const json_t *message, struct error *err) {
    static long long last_us;
    if (text_equal(json_get_text(message, "message", ""), "cancel"))
        return post_cancel(dir, err);
    long long now_us = (long long)(clock_unix_s() * 1e6);
    last_us = MAX(now_us, last_us + 1);
    AUTO_FREE char *name = xprintf(FOLDER_INBOX "/%020lld-%d", last_us, (int)getpid());
    return folder_write(dir, name, message, err);
}
