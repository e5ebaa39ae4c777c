#include "base/process.h"

#include "base/clock.h"
#include "base/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_LIMIT_BYTES = 64 << 20 };
enum { PIPE_OUT, PIPE_ERRORS, PIPE_EXEC, PIPE_COUNT };

void process_become_child(pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    for (int number = 1; number < SIGSYS; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void become_program(const struct process *process, int pipes[PIPE_COUNT][2]) {
    setsid();
    int input = memfd_create("input", MFD_CLOEXEC);
    const char *text = process->input ? process->input : "";
    for (const char *const *entry = process->env; entry && *entry; entry++)
        putenv((char *)*entry);
    if (input >= 0 && fs_write_all(input, text, strlen(text)) && lseek(input, 0, SEEK_SET) == 0 &&
        dup2(input, 0) == 0 && dup2(pipes[PIPE_OUT][1], 1) == 1 &&
        dup2(pipes[PIPE_ERRORS][1], 2) == 2 && (!process->dir || chdir(process->dir) == 0))
        execvp(process->argv[0], (char *const *)process->argv);
    int cause = errno;
    _exit(fs_write_all(pipes[PIPE_EXEC][1], &cause, sizeof cause) ? 127 : 126);
}

static bool timed_out(const struct process *process, struct error *err) {
    return error_set(err, ERROR_SYSTEM, "'%s' did not finish within %s", process->argv[0],
                     text_of_seconds(process->timeout_s).text);
}

static bool collect(struct process *process, pid_t pid, int pipes[PIPE_COUNT][2],
                    struct error *err) {
    double deadline_ms = clock_ms() + process->timeout_s * 1e3;
    size_t limit_bytes = process->limit_bytes ? process->limit_bytes : DEFAULT_LIMIT_BYTES;
    int cause = 0;
    if (TEMP_FAILURE_RETRY(read(pipes[PIPE_EXEC][0], &cause, sizeof cause)) > 0) {
        errno = cause;
        return error_errno(err, "cannot run '%s'", process->argv[0]);
    }
    struct buf *sinks[] = {&process->out, &process->errors};
    struct pollfd fds[] = {{pipes[PIPE_OUT][0], POLLIN, 0},
                           {pipes[PIPE_ERRORS][0], POLLIN, 0},
                           {process->stop_fd ? *process->stop_fd : -1, POLLIN, 0}};
    while (fds[0].fd >= 0 || fds[1].fd >= 0) {
        if (clock_ms() >= deadline_ms)
            return timed_out(process, err);
        if (poll(fds, ARRAY_LEN(fds), clock_timeout_until(deadline_ms)) <= 0)
            continue;
        if (fds[2].revents)
            return error_set(err, ERROR_SYSTEM, "'%s' was interrupted", process->argv[0]);
        for (size_t i = 0; i < 2; i++)
            if (fds[i].revents && buf_read(sinks[i], fds[i].fd) <= 0)
                fds[i].fd = -1;
        if (process->out.length + process->errors.length > limit_bytes)
            return error_set(err, ERROR_SYSTEM, "'%s' printed more than the limit of %s",
                             process->argv[0], text_of_bytes((double)limit_bytes).text);
    }
    while (waitpid(pid, &process->status, WNOHANG) == 0) {
        if (clock_ms() >= deadline_ms)
            return timed_out(process, err);
        clock_sleep_ms(0.5);
    }
    return true;
}

bool process_run(struct process *process, struct error *err) {
    int pipes[PIPE_COUNT][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    bool ok = true;
    for (size_t i = 0; i < PIPE_COUNT; i++)
        ok = ok && pipe2(pipes[i], O_CLOEXEC) == 0;
    pid_t parent = getpid(), pid = ok ? fork() : -1;
    if (pid == 0) {
        process_become_child(parent);
        become_program(process, pipes);
    }
    if (pid < 0)
        ok = error_errno(err, "cannot run '%s'", process->argv[0]);
    for (size_t i = 0; i < PIPE_COUNT; i++)
        fd_close(&pipes[i][1]);
    if (ok && !collect(process, pid, pipes, err)) {
        ok = false;
        kill(-pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, &process->status, 0));
    }
    for (size_t i = 0; i < PIPE_COUNT; i++)
        fd_close(&pipes[i][0]);
    return ok;
}

void process_release(struct process *process) {
    buf_release(&process->out);
    buf_release(&process->errors);
}

char *process_find(const char *name) {
    const char *path = getenv("PATH");
    AUTO_STRINGS struct strings dirs = {0};
    strings_split(&dirs, path ? path : "/usr/local/bin:/usr/bin:/bin", ":");
    for (size_t i = 0; i < dirs.count; i++) {
        AUTO_FREE char *candidate = path_join(dirs.items[i], name);
        if (access(candidate, X_OK) == 0 && !fs_is_dir(candidate))
            return TAKE(candidate);
    }
    return NULL;
}

struct short_text process_describe(int status) {
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGILL] = "SIGILL",   [SIGTRAP] = "SIGTRAP",
        [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",   [SIGKILL] = "SIGKILL",
        [SIGSEGV] = "SIGSEGV", [SIGPIPE] = "SIGPIPE", [SIGTERM] = "SIGTERM", [SIGXFSZ] = "SIGXFSZ",
    };
    struct short_text out;
    size_t number = WTERMSIG(status);
    if (!WIFSIGNALED(status))
        snprintf(out.text, sizeof out.text, "exit status %d", WEXITSTATUS(status));
    else if (number < ARRAY_LEN(names) && names[number])
        snprintf(out.text, sizeof out.text, "%s", names[number]);
    else
        snprintf(out.text, sizeof out.text, "signal %zu", number);
    return out;
}
