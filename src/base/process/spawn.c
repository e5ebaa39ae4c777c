#include "base/process/spawn.h"

#include "base/fs.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAM_COUNT = 3, CPU_GRACE_S = 5 };

static void visit_open_files(const int kept[2], int (*visit)(int fd)) {
    AUTO_STRINGS struct strings names = fs_list_quietly("/proc/self/fd");
    for (size_t i = 0; i < names.count; i++) {
        int64_t fd = 0;
        if (text_to_int(names.items[i], &fd) && fd >= STREAM_COUNT && fd != kept[0] &&
            fd != kept[1])
            visit((int)fd);
    }
}

static int close_on_exec(int fd) {
    return fcntl(fd, F_SETFD, FD_CLOEXEC);
}

void spawn_withhold_open_files(void) {
#ifdef SYS_close_range
    enum { ONLY_ON_EXEC = 4 }; /* CLOSE_RANGE_CLOEXEC, of Linux 5.11 */
    if (syscall(SYS_close_range, STREAM_COUNT, ~0U, ONLY_ON_EXEC) == 0)
        return;
#endif
    visit_open_files((int[2]){0}, close_on_exec);
}

int spawn_memory_file(const char *name, const void *bytes, size_t length) {
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd >= 0 && (!fs_write_all(fd, bytes, length) || lseek(fd, 0, SEEK_SET) != 0))
        fd_close(&fd);
    return fd;
}

int spawn_wait(pid_t pid) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

static void reset_signals(bool ignores_keyboard) {
    for (int number = 1; number < SIGSYS; number++) {
        bool ignored = ignores_keyboard && (number == SIGINT || number == SIGQUIT);
        signal(number, ignored ? SIG_IGN : SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool join_group(enum spawn_group group, pid_t parent) {
    if (group == SPAWN_DETACHED) {
        pid_t pid = setsid() < 0 ? -1 : fork();
        if (pid > 0)
            _exit(0);
        return pid == 0;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    if (group == SPAWN_OWN_GROUP)
        setpgid(0, 0);
    if (group == SPAWN_OWN_SESSION)
        setsid();
    return true;
}

static bool redirect(int stream, int source) {
    if (source == SPAWN_INHERIT)
        return true;
    if (source == SPAWN_NOTHING)
        source = open("/dev/null", O_RDWR | O_CLOEXEC);
    return dup2(source == SPAWN_AS_OUTPUT ? STDOUT_FILENO : source, stream) == stream;
}

/* In the new process. On failure errno says why. */
static bool settle(const struct spawn *spawn, pid_t parent, const int streams[STREAM_COUNT]) {
    if (!join_group(spawn->group, parent))
        return false;
    reset_signals(spawn->ignores_keyboard);
    for (int i = 0; i < STREAM_COUNT; i++)
        if (!redirect(i, streams[i]))
            return false;
    if (spawn->clears_env)
        clearenv();
    for (const char *const *entry = spawn->env; entry && *entry; entry++)
        putenv((char *)*entry); /* glibc's removes a name that has no "=" */
    rlim_t limit_s = (rlim_t)ceil(spawn->cpu_limit_s);
    if (limit_s)
        setrlimit(RLIMIT_CPU, &(struct rlimit){limit_s, limit_s + CPU_GRACE_S});
    return !spawn->dir || chdir(spawn->dir) == 0;
}

static void close_pipes(int ends[STREAM_COUNT]) {
    int cause = errno;
    for (int i = 0; i < STREAM_COUNT; i++)
        fd_close(&ends[i]);
    errno = cause;
}

/* Like fork(). The new process learns from `*settled` whether it is as `spawn` asks, and the old
 * one gets its ends of the pipes in `ours`. */
static pid_t fork_as(const struct spawn *spawn, int ours[STREAM_COUNT], bool *settled) {
    int streams[] = {spawn->input, spawn->output, spawn->errors}, theirs[] = {-1, -1, -1};
    bool piped = true;
    for (int i = 0; i < STREAM_COUNT && piped; i++) {
        int ends[2];
        if (streams[i] != SPAWN_PIPE || !(piped = pipe2(ends, O_CLOEXEC) == 0))
            continue;
        ours[i] = ends[i == STDIN_FILENO];
        streams[i] = theirs[i] = ends[i != STDIN_FILENO];
    }
    /* Until the new process has dropped them, a signal would run this one's handlers there. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid(), pid = piped ? fork() : -1;
    if (pid == 0) {
        *settled = settle(spawn, parent, streams);
        return 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close_pipes(theirs);
    if (pid < 0)
        close_pipes(ours);
    return pid;
}

static bool note_start(struct spawn *spawn, pid_t pid, const int ours[STREAM_COUNT]) {
    int *streams[] = {&spawn->input, &spawn->output, &spawn->errors};
    for (int i = 0; i < STREAM_COUNT; i++)
        if (*streams[i] == SPAWN_PIPE)
            *streams[i] = ours[i];
    if (spawn->group == SPAWN_DETACHED)
        spawn_wait(pid); /* the process in between */
    spawn->pid = spawn->group == SPAWN_DETACHED ? 0 : pid;
    return true;
}

static void execute(const struct spawn *spawn) {
    if (spawn->closes_files)
        spawn_withhold_open_files();
    for (size_t i = 0; i < ARRAY_LEN(spawn->passed_fds); i++)
        if (spawn->passed_fds[i])
            fcntl(spawn->passed_fds[i], F_SETFD, 0);
    if (spawn->program_fd)
        fexecve(spawn->program_fd, (char *const *)spawn->argv, environ);
    else
        execvp(spawn->program ? spawn->program : spawn->argv[0], (char *const *)spawn->argv);
}

bool spawn_program(struct spawn *spawn, struct error *err) {
    int report[2], ours[] = {-1, -1, -1}; /* exec closes `report`; a failure writes errno there */
    if (pipe2(report, O_CLOEXEC) < 0)
        return error_errno(err, "cannot run '%s'", spawn->argv[0]);
    bool settled = false;
    pid_t pid = fork_as(spawn, ours, &settled);
    if (settled)
        execute(spawn);
    int cause = errno;
    if (pid == 0)
        _exit(fs_write_all(report[1], &cause, sizeof cause) ? 127 : 126);
    fd_close(&report[1]);
    bool runs = pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &cause, sizeof cause)) <= 0;
    fd_close(&report[0]);
    if (runs)
        return note_start(spawn, pid, ours);
    if (pid > 0)
        spawn_wait(pid);
    close_pipes(ours);
    errno = cause;
    return error_errno(err, "cannot run '%s'", spawn->argv[0]);
}

bool spawn_function(struct spawn *spawn, void (*body)(void *), void *context, struct error *err) {
    int ours[] = {-1, -1, -1};
    bool settled = false;
    pid_t pid = fork_as(spawn, ours, &settled);
    if (settled) {
        /* An inherited lock or pipe would otherwise outlive the parent's use of it. */
        visit_open_files(spawn->passed_fds, close);
        body(context);
    }
    if (pid == 0)
        _exit(!settled);
    if (pid < 0)
        return error_errno(err, "cannot start a worker");
    if (spawn->group == SPAWN_OWN_GROUP)
        setpgid(pid, pid); /* the caller may signal the group before the process has run */
    return note_start(spawn, pid, ours);
}
