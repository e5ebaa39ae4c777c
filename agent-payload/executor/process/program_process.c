#include "executor/process/program_process.h"

#include "base/fs.h"
#include "model/python/shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_LOG_BYTES = 64 << 20, TAIL_BYTES = 1500, CANNOT_EXECUTE = 127 };

struct launch_plan {
    const struct script *script;
    const char *python_path, *folder;
};

static char *log_path(const struct script *script) {
    return path_join(script->scratch, "output.log");
}

static void set_environment(const struct launch_plan *plan, int channel) {
    AUTO_FREE char *number = xprintf("%d", channel);
    setenv("TUNECTL_CHANNEL", number, true);
    setenv("TUNECTL_SCRATCH", plan->script->scratch, true);
    setenv("TUNECTL_ROOT", plan->script->root, true);
    unsetenv("TUNECTL_WINNERS");
    setenv("PYTHONPATH", plan->python_path, true);
    setenv("PYTHONUNBUFFERED", "1", true);
    setenv("PYTHONHASHSEED", "0", false); /* a search that resumes must walk its sets alike */
    setenv("CUDA_VISIBLE_DEVICES", plan->script->gpu_id, true);
}

static void become_program(struct channel *channel, void *context) {
    const struct launch_plan *plan = context;
    const struct script *script = plan->script;
    AUTO_FREE char *log = log_path(script);
    int log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    dup2(log_fd, STDOUT_FILENO);
    dup2(log_fd, STDERR_FILENO);
    set_environment(plan, dup(channel->fd)); /* the copy outlives exec */

    AUTO_STRINGS struct strings argv = {0};
    const json_t *arguments = json_object_get(script->document, "argv");
    strings_add(&argv, script->python);
    strings_adopt(&argv, path_join(script->root, json_get_text(script->document, "source", "")));
    for (size_t i = 0; i < json_array_size(arguments); i++)
        strings_add(&argv, json_string_value(json_array_get(arguments, i)) ?: "");
    if (chdir(plan->folder) == 0)
        execvp(argv.items[0], argv.items);
    fprintf(stderr, "cannot run '%s': %s\n", argv.items[0], strerror(errno));
    _exit(CANNOT_EXECUTE);
}

bool script_start(struct script *script, struct error *err) {
    AUTO_FREE char *python_path = NULL;
    AUTO_FREE char *folder =
        path_join(script->root, json_get_text(script->document, "folder", "."));
    return fs_make_dirs(folder, 0700, err) && shim_install(script->scratch, &python_path, err) &&
           child_start(&script->child, become_program,
                       &(struct launch_plan){script, python_path, folder}, err);
}

static void limit_log(const struct script *script) {
    AUTO_FREE char *path = log_path(script);
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size > MAX_LOG_BYTES && truncate(path, 0) < 0)
        unlink(path);
}

json_t *script_listen(struct script *script, int wait_ms) {
    json_t *message = child_receive(&script->child);
    if (message || !wait_ms)
        return message;
    struct pollfd line = child_watch(&script->child);
    if (poll(&line, script->child.ended ? 0 : 1, wait_ms) == 0)
        limit_log(script);
    return child_receive(&script->child);
}

/* The channel cannot tell: it closes before the end, or stays open in the program's children. */
bool script_has_ended(const struct script *script) {
    siginfo_t info = {0};
    return waitid(P_PID, script->child.pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

void script_append_log_tail(const struct script *script, struct buf *into) {
    AUTO_FREE char *path = log_path(script);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char tail[TAIL_BYTES + 1] = "";
    off_t start = MAX(lseek(fd, 0, SEEK_END) - TAIL_BYTES, 0);
    ssize_t length = pread(fd, tail, TAIL_BYTES, start);
    while (length > 0 && tail[length - 1] == '\n')
        tail[--length] = '\0';
    const char *first_break = strchr(tail, '\n');
    buf_puts(into, start && first_break ? first_break + 1 : tail);
}
