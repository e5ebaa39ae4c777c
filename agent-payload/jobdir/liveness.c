#include "jobdir/liveness.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "host/facts.h"
#include "jobdir/folder.h"
#include "jobdir/slurm.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    SMALL_FILE_BYTES = 64 << 10,
    USUAL_EVENT_BYTES = 4096,
    BRIEF_QUEUE_S = 3, /* an idle cluster takes about as long, so it is not worth a word */
    BUSY_PATIENCE = 5, /* times longer, for a process that is late but not stopped */
};

/* Equal for two processes only if a pid means the same to both. */
static char *pid_space(void) {
    char namespace[64] = "";
    AUTO_FREE char *boot = facts_boot_id();
    ssize_t length = readlink("/proc/self/ns/pid", namespace, sizeof namespace - 1);
    return xprintf("%s %s %s", facts_hostname(), boot, length > 0 ? namespace : "");
}

json_t *liveness_identity(void) {
    AUTO_FREE char *space = pid_space(), *boot = facts_boot_id();
    return json_pack("{so so so si}", "hostname", json_text(facts_hostname()), "boot",
                     json_text(boot), "pid_space", json_text(space), "pid", (int)getpid());
}

static json_t *read_identity(const char *dir) {
    AUTO_FREE char *path = path_join(dir, FOLDER_HEARTBEAT);
    return json_load_file(path, 0, NULL);
}

/* 0 if the supervisor is elsewhere, or has not said who it is. */
static pid_t local_pid(const json_t *identity) {
    AUTO_FREE char *space = pid_space();
    if (!text_equal(json_get_text(identity, "pid_space", ""), space) || !fs_exists("/proc/self"))
        return 0;
    return (pid_t)MAX(json_get_int(identity, "pid", 0), 0);
}

static bool read_proc(pid_t pid, const char *name, struct buf *into) {
    AUTO_FREE char *path = xprintf("/proc/%d/%s", (int)pid, name);
    struct error ignored;
    return fs_read(path, SMALL_FILE_BYTES, into, &ignored) && into->length;
}

/* A zombie has no command line, and a process that inherited the pid has another. */
static bool is_supervising(pid_t pid, const char *dir) {
    AUTO_BUF struct buf command = {0};
    const char *stream = path_name(dir);
    return read_proc(pid, "cmdline", &command) &&
           memmem(command.data, command.length, stream, strlen(stream) + 1);
}

static bool is_stopped(pid_t pid) {
    AUTO_BUF struct buf status = {0};
    return read_proc(pid, "status", &status) && strstr(status.data, "State:\tT");
}

bool liveness_signal(const char *dir, int number) {
    AUTO_JSON json_t *identity = read_identity(dir);
    pid_t pid = local_pid(identity);
    /* A needless SIGCONT can undo the stop that a tracer waits for, as LeakSanitizer does at exit.
     */
    return pid && is_supervising(pid, dir) &&
           ((number == SIGCONT && !is_stopped(pid)) || kill(pid, number) == 0);
}

/* The last whole line among the final `span` bytes. */
static json_t *last_event_within(int fd, off_t size, off_t span) {
    off_t start = MAX(size - span, 0);
    AUTO_FREE char *text = xmalloc(span);
    ssize_t count = pread(fd, text, size - start, start);
    const char *end = count > 0 ? memrchr(text, '\n', count) : NULL;
    const char *before = end ? memrchr(text, '\n', end - text) : NULL;
    const char *line = before ? before + 1 : text;
    return end && (before || !start) ? json_loadb(line, end - line, 0, NULL) : NULL;
}

static json_t *last_event(const char *dir) {
    AUTO_FREE char *path = path_join(dir, FOLDER_JOURNAL);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    if (size <= 0)
        return NULL;
    json_t *event = last_event_within(fd, size, USUAL_EVENT_BYTES);
    return event ? event : last_event_within(fd, size, 2 * FOLDER_MAX_EVENT_BYTES + 1);
}

/* Before the supervisor's first beat, the order's time stands in. Opening gets past NFS's cache. */
static double last_beat_s(const char *dir) {
    static const char *const names[] = {FOLDER_HEARTBEAT, FOLDER_ORDER};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = path_join(dir, names[i]);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        struct stat info;
        if (fd >= 0 && fstat(fd, &info) == 0)
            return (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9;
    }
    return 0;
}

/* By the clock of the file system, which stamps the heartbeat too. */
static double now_at(const char *dir) {
    struct stat info;
    bool stamped = utimensat(AT_FDCWD, dir, NULL, 0) == 0 && stat(dir, &info) == 0;
    return stamped ? (double)info.st_mtim.tv_sec : clock_unix_s();
}

static double silence_s(const char *dir, struct heartbeat_watch *watch) {
    double beat_s = last_beat_s(dir);
    if (!watch)
        return now_at(dir) - beat_s;
    if (!watch->seen_ms || watch->beat_s != beat_s)
        *watch = (struct heartbeat_watch){beat_s, clock_ms()};
    return (clock_ms() - watch->seen_ms) / 1e3;
}

static bool has_restarted(const json_t *identity, const char *dir) {
    AUTO_FREE char *boot = facts_boot_id();
    struct sysinfo system;
    return text_equal(json_get_text(identity, "hostname", ""), facts_hostname()) &&
           !text_equal(json_get_text(identity, "boot", ""), boot) && sysinfo(&system) == 0 &&
           last_beat_s(dir) < clock_unix_s() - (double)system.uptime;
}

/* NULL while the supervisor lives. */
static const char *cause_of_loss(const char *dir, double lost_after_s,
                                 struct heartbeat_watch *watch) {
    if (!fs_is_dir(dir))
        return "the job's folder was removed";
    AUTO_JSON json_t *identity = read_identity(dir);
    pid_t pid = local_pid(identity);
    if (!pid && has_restarted(identity, dir))
        return "the host restarted";
    if (!pid)
        return silence_s(dir, watch) > lost_after_s ? "the supervisor's heartbeat stopped" : NULL;
    if (!is_supervising(pid, dir))
        return "the supervisor died, or was killed";
    if (!watch)
        return NULL;
    double silent_s = silence_s(dir, watch);
    if (silent_s <= lost_after_s || (silent_s <= BUSY_PATIENCE * lost_after_s && !is_stopped(pid)))
        return NULL;
    kill(pid, SIGKILL);
    return "the supervisor was frozen, and has been killed";
}

/* Until a batch job starts there is no heartbeat, and only Slurm knows whether one will come. */
static bool has_not_started(const char *dir, struct liveness *out) {
    AUTO_FREE char *heartbeat = path_join(dir, FOLDER_HEARTBEAT);
    struct slurm_place place;
    if (fs_exists(heartbeat) || !slurm_look(dir, &place) || fs_exists(heartbeat))
        return false;
    *out = (struct liveness){place.gone ? JOB_LOST : JOB_RUNNING};
    if (place.gone)
        out->cause = "the batch job ended before it did any work";
    else if (place.age_s >= BRIEF_QUEUE_S)
        snprintf(out->queued, sizeof out->queued, "%s", place.words);
    return true;
}

struct liveness liveness_read(const char *dir, double lost_after_s, struct heartbeat_watch *watch) {
    struct liveness early;
    if (has_not_started(dir, &early))
        return early;
    /* In this order, a supervisor that ends in between is not taken for lost. */
    const char *cause = cause_of_loss(dir, lost_after_s, watch);
    AUTO_JSON json_t *event = last_event(dir);
    struct liveness liveness = {cause ? JOB_LOST : JOB_RUNNING, json_get_int(event, "seq", 0),
                                cause};
    if (text_equal(json_get_text(event, "event", ""), "end"))
        liveness.state = JOB_ENDED;
    return liveness;
}

const char *job_state_name(enum job_state state) {
    static const char *const names[] = {
        [JOB_RUNNING] = "running", [JOB_ENDED] = "ended", [JOB_LOST] = "lost"};
    return names[state];
}
