#include "compile/toolchain/compilation.h"

#include "base/fs.h"
#include "base/process.h"
#include "compile/toolchain/diagnostics.h"
#include "csource/header_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_LOG_BYTES = 4 << 20, MAX_OBJECT_BYTES = 1 << 30, EXIT_CANNOT_RUN = 125 };
enum { LEAST_ROOM_BYTES = 4 << 20 };

void compilation_release(struct compilation *compilation) {
    strings_release(&compilation->entries);
    strings_release(&compilation->symbols);
    buf_release(&compilation->object);
    buf_release(&compilation->log);
    buf_release(&compilation->ptx);
    json_decref(compilation->read);
    json_decref(compilation->findings);
}

enum trial_status compilation_fault(struct compilation *compilation, const struct error *err) {
    buf_truncate(&compilation->log, 0);
    buf_puts(&compilation->log, err->message);
    return TRIAL_HOST_FAULT;
}

void compilation_add_cuda_flags(const struct compilation *compilation, struct strings *args) {
    AUTO_STRINGS struct strings flags = {0};
    strings_add_json(&flags, json_object_get(compilation->recipe, "flags"));
    cuda_flags_without_targets(&flags, args);
}

void compilation_add_folders(const json_t *folders, struct strings *args) {
    size_t i;
    json_t *folder;
    json_array_foreach (folders, i, folder) {
        const char *path = json_string_value(folder);
        strings_adopt(args, xprintf("-I%s", *path ? path : "."));
    }
}

char *compilation_write_unit(struct compilation *compilation, const char *text,
                             const char *suffix) {
    const char *source = json_get_text(compilation->recipe, "source", "");
    AUTO_FREE char *path = xprintf("%s%.*stunectl-unit-%d%s", source[0] == '-' ? "./" : "",
                                   (int)(path_name(source) - source), source, getpid(), suffix);
    struct error err;
    if (fs_replace(path, text, strlen(text), 0600, &err))
        return TAKE(path);
    compilation_fault(compilation, &err);
    return NULL;
}

/* Unlike process_run(), this keeps the program in the worker's process group and session: so it
 * ends with the worker, and the worker's low priority counts against the rest of the job. */
static _Noreturn void become_tool(const struct compilation *compilation, char *const *argv,
                                  int output) {
    rlim_t limit_s = (rlim_t)ceil(compilation->limit_s);
    setrlimit(RLIMIT_CPU, &(struct rlimit){limit_s, limit_s + 5});
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execv(argv[0], argv);
    dprintf(STDERR_FILENO, "cannot run '%s': %s", path_name(argv[0]), strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

static bool run_tool(struct compilation *compilation, char *const *argv, int *status,
                     struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot run '%s'", path_name(argv[0]));
    AUTO_CLOSE int output = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        become_tool(compilation, argv, ends[1]);
    fd_close(&ends[1]);
    if (pid < 0)
        return error_errno(err, "cannot run '%s'", path_name(argv[0]));
    while (buf_read(&compilation->log, output) > 0)
        buf_truncate(&compilation->log, MIN(compilation->log.length, MAX_LOG_BYTES));
    TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
    return true;
}

/* Tools misname a write that was cut short: gcc's "Invalid argument" may be a full disk. By now
 * they have removed what they wrote, so a little room is no proof that there was enough. */
static bool is_short_of_room(const char *dir) {
    struct statvfs disk;
    return statvfs(dir, &disk) == 0 && disk.f_blocks &&
           (uint64_t)disk.f_bavail * disk.f_frsize < LEAST_ROOM_BYTES;
}

/* SIGBUS comes of a mapped file on a disk that is full or gone. */
bool compilation_was_killed(int signal) {
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP ||
           signal == SIGBUS || signal == SIGXFSZ;
}

static enum trial_status judge_failure(struct compilation *compilation, const char *program,
                                       int status) {
    struct error err;
    AUTO_FREE char *fault = diagnostics_host_fault(buf_text(&compilation->log));
    if (!fault && WIFSIGNALED(status)) {
        int number = WTERMSIG(status);
        error_format(&err, ERROR_HOST, "%s ended with %s", path_name(program),
                     process_describe(status).text);
        compilation_fault(compilation, &err);
        return compilation_was_killed(number) ? TRIAL_HOST_FAULT : TRIAL_COMPILE_ERROR;
    }
    if (!fault && is_short_of_room(compilation->scratch))
        fault = xprintf("%s failed, and the disk under '%s' is full", path_name(program),
                        compilation->scratch);
    if (!fault)
        return WEXITSTATUS(status) == EXIT_CANNOT_RUN ? TRIAL_HOST_FAULT : TRIAL_COMPILE_ERROR;
    error_format(&err, ERROR_HOST, "%s", fault);
    return compilation_fault(compilation, &err);
}

enum trial_status compilation_run(struct compilation *compilation, const struct strings *argv,
                                  const char *product) {
    struct error err;
    int status = 0;
    if (!run_tool(compilation, argv->items, &status, &err))
        return compilation_fault(compilation, &err);
    if (status != 0)
        return judge_failure(compilation, argv->items[0], status);
    if (!product)
        return TRIAL_OK;
    buf_truncate(&compilation->object, 0);
    if (!fs_exists(product)) {
        buf_puts(&compilation->log, "error: with these flags the compiler wrote no code\n");
        return TRIAL_COMPILE_ERROR;
    }
    bool ok = fs_read(product, MAX_OBJECT_BYTES, &compilation->object, &err);
    unlink(product);
    return ok ? TRIAL_OK : compilation_fault(compilation, &err);
}
