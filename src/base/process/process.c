#include "base/process/process.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process/spawn.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_LIMIT_BYTES = 64 << 20 };

static bool timed_out(const struct process *process, struct error *err) {
    return error_set(err, ERROR_SYSTEM, "'%s' did not finish within %s", process->argv[0],
                     text_of_seconds(process->timeout_s).text);
}

static bool collect(struct process *process, const struct spawn *spawn, struct error *err) {
    double deadline_ms = clock_ms() + process->timeout_s * 1e3;
    size_t limit_bytes = process->limit_bytes ? process->limit_bytes : DEFAULT_LIMIT_BYTES;
    struct buf *sinks[] = {&process->out, &process->errors};
    struct pollfd fds[] = {{spawn->output, POLLIN, 0},
                           {spawn->errors, POLLIN, 0},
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
    while (waitpid(spawn->pid, &process->status, WNOHANG) == 0) {
        if (clock_ms() >= deadline_ms)
            return timed_out(process, err);
        clock_sleep_ms(0.5);
    }
    return true;
}

bool process_run(struct process *process, struct error *err) {
    const char *text = process->input ? process->input : "";
    AUTO_CLOSE int input = spawn_memory_file("input", text, strlen(text));
    if (input < 0)
        return error_errno(err, "cannot run '%s'", process->argv[0]);
    struct spawn spawn = {.argv = process->argv,
                          .env = process->env,
                          .dir = process->dir,
                          .input = input,
                          .output = SPAWN_PIPE,
                          .errors = SPAWN_PIPE,
                          .group = SPAWN_OWN_SESSION};
    if (!spawn_program(&spawn, err))
        return false;
    bool ok = collect(process, &spawn, err);
    if (!ok) {
        kill(-spawn.pid, SIGKILL);
        process->status = spawn_wait(spawn.pid);
    }
    fd_close(&spawn.output);
    fd_close(&spawn.errors);
    return ok;
}

void process_release(struct process *process) {
    buf_release(&process->out);
    buf_release(&process->errors);
}

char *process_find(const char *name) {
    const char *path = getenv("PATH");
    AUTO_STRINGS struct strings dirs =
        strings_of_parts(path ? path : "/usr/local/bin:/usr/bin:/bin", ":");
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
