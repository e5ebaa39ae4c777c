#include "executor/process/program_start.h"

#include "base/fs.h"
#include "base/process/spawn.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LOG_BYTES = 64 << 20, TAIL_BYTES = 1500 };

static char *log_path(const struct program_launch *launch, const char *gpu_id) {
    return xprintf("%s/output-%.16s.log", launch->scratch, sha256_of(gpu_id, strlen(gpu_id)).hex);
}

bool program_start(const struct program_launch *launch, const char *gpu_id, int runner_fd,
                   pid_t *pid, struct error *err) {
    AUTO_STRINGS struct strings env = {0}, argv = {0};
    strings_adopt(&env, xprintf("TUNECTL_SOCKETS=%d,%d", launch->supervisor_fd, runner_fd));
    strings_adopt(&env, xprintf("TUNECTL_SCRATCH=%s", launch->scratch));
    strings_adopt(&env, xprintf("TUNECTL_ROOT=%s", launch->root));
    strings_adopt(&env, xprintf("PYTHONPATH=%s", launch->python_path));
    strings_adopt(&env, xprintf("CUDA_VISIBLE_DEVICES=%s", gpu_id));
    strings_add(&env, "PYTHONUNBUFFERED=1");
    strings_add(&env, "TUNECTL_WINNERS");
    if (!getenv("PYTHONHASHSEED")) /* a search that resumes must walk its sets alike */
        strings_add(&env, "PYTHONHASHSEED=0");

    strings_add(&argv, launch->interpreter);
    strings_adopt(&argv, path_join(launch->root, json_get_text(launch->document, "source", "")));
    strings_add_json(&argv, json_object_get(launch->document, "argv"));
    AUTO_FREE char *folder =
        path_join(launch->root, json_get_text(launch->document, "folder", "."));
    AUTO_FREE char *log = log_path(launch, gpu_id);
    AUTO_CLOSE int log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    struct spawn spawn = {(const char *const *)argv.items,
                          .env = (const char *const *)env.items,
                          .dir = folder,
                          .output = log_fd,
                          .errors = SPAWN_AS_OUTPUT,
                          .passed_fds = {launch->supervisor_fd, runner_fd}};
    if (!fs_make_dirs(folder, 0700, err) || !spawn_program(&spawn, err)) {
        dprintf(log_fd, "%s\n", err->message);
        return false;
    }
    *pid = spawn.pid;
    return true;
}

void program_limit_log(const struct program_launch *launch, const char *gpu_id) {
    AUTO_FREE char *path = log_path(launch, gpu_id);
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size > MAX_LOG_BYTES && truncate(path, 0) < 0)
        unlink(path);
}

void program_append_log_tail(const struct program_launch *launch, const char *gpu_id,
                             struct buf *into) {
    AUTO_FREE char *path = log_path(launch, gpu_id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char tail[TAIL_BYTES + 1] = "";
    off_t start = MAX(lseek(fd, 0, SEEK_END) - TAIL_BYTES, 0);
    ssize_t length = pread(fd, tail, TAIL_BYTES, start);
    while (length > 0 && tail[length - 1] == '\n')
        tail[--length] = '\0';
    const char *first_break = strchr(tail, '\n');
    buf_puts(into, start && first_break ? first_break + 1 : tail);
}
