#include "executor/process/program_start.h"

#include "base/fs.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LOG_BYTES = 64 << 20, TAIL_BYTES = 1500, CANNOT_EXECUTE = 127 };

static char *log_path(const struct program_launch *launch, const char *gpu_id) {
    return xprintf("%s/output-%.16s.log", launch->scratch, sha256_of(gpu_id, strlen(gpu_id)).hex);
}

static void set_environment(const struct program_launch *launch, const char *gpu_id,
                            int runner_fd) {
    /* The copies outlive exec. */
    AUTO_FREE char *sockets = xprintf("%d,%d", dup(launch->supervisor_fd), dup(runner_fd));
    setenv("TUNECTL_SOCKETS", sockets, true);
    setenv("TUNECTL_SCRATCH", launch->scratch, true);
    setenv("TUNECTL_ROOT", launch->root, true);
    unsetenv("TUNECTL_WINNERS");
    setenv("PYTHONPATH", launch->python_path, true);
    setenv("PYTHONUNBUFFERED", "1", true);
    setenv("PYTHONHASHSEED", "0", false); /* a search that resumes must walk its sets alike */
    setenv("CUDA_VISIBLE_DEVICES", gpu_id, true);
}

pid_t program_start(const struct program_launch *launch, const char *gpu_id, int runner_fd) {
    pid_t parent = getpid(), pid = fork();
    if (pid)
        return pid;
    process_become_child(parent);
    AUTO_FREE char *log = log_path(launch, gpu_id);
    int log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    dup2(log_fd, STDOUT_FILENO);
    dup2(log_fd, STDERR_FILENO);
    set_environment(launch, gpu_id, runner_fd);

    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, launch->interpreter);
    strings_adopt(&argv, path_join(launch->root, json_get_text(launch->document, "source", "")));
    strings_add_json(&argv, json_object_get(launch->document, "argv"));
    AUTO_FREE char *folder =
        path_join(launch->root, json_get_text(launch->document, "folder", "."));
    struct error ignored; /* chdir() then fails */
    (void)!fs_make_dirs(folder, 0700, &ignored);
    if (chdir(folder) == 0)
        execvp(argv.items[0], argv.items);
    fprintf(stderr, "cannot run '%s': %s\n", argv.items[0], strerror(errno));
    _exit(CANNOT_EXECUTE);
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
