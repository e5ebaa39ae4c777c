#include "base/process/child.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process/process.h"
#include "base/process/spawn.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

bool channel_send(struct channel *channel, json_t *message) {
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, message);
    json_decref(message);
    while (line.length) {
        ssize_t count = TEMP_FAILURE_RETRY(send(channel->fd, line.data, line.length, MSG_NOSIGNAL));
        if (count < 0)
            return false;
        buf_consume(&line, count);
    }
    return true;
}

/* Sets `*ended` at the end of the stream, and at a line that is not JSON. */
static json_t *receive(struct channel *channel, int timeout_ms, bool *ended) {
    for (;;) {
        const char *line = buf_next_line(&channel->incoming);
        if (line) {
            json_t *message = json_loads(line, 0, NULL);
            *ended = !message;
            return message;
        }
        struct pollfd readable = {channel->fd, POLLIN, 0};
        if (TEMP_FAILURE_RETRY(poll(&readable, 1, timeout_ms)) == 0)
            return NULL;
        if (buf_read(&channel->incoming, channel->fd) <= 0) {
            *ended = true;
            return NULL;
        }
    }
}

json_t *channel_wait(struct channel *channel) {
    bool ended = false;
    return receive(channel, -1, &ended);
}

json_t *channel_receive(struct channel *channel, bool *ended) {
    return receive(channel, 0, ended);
}

void channel_close(struct channel *channel) {
    fd_close(&channel->fd);
    buf_release(&channel->incoming);
}

struct worker_start {
    void (*body)(struct channel *, void *);
    void *context;
    struct channel channel;
};

static void run_worker(void *context) {
    struct worker_start *start = context;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    start->body(&start->channel, start->context);
}

bool child_start(struct child *child, void (*body)(struct channel *, void *), void *context,
                 struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, "cannot start a worker");
    struct spawn spawn = {.input = SPAWN_NOTHING,
                          .output = SPAWN_NOTHING,
                          .passed_fds = {ends[1], child->passed_fd},
                          .group = SPAWN_OWN_GROUP};
    bool started = spawn_function(&spawn, run_worker,
                                  &(struct worker_start){body, context, {.fd = ends[1]}}, err);
    fd_close(&ends[1]);
    if (started)
        *child = (struct child){.pid = spawn.pid, .channel.fd = ends[0]};
    else
        fd_close(&ends[0]);
    return started;
}

struct pollfd child_watch(const struct child *child) {
    return (struct pollfd){child->pid ? child->channel.fd : -1, POLLIN, 0};
}

json_t *child_receive(struct child *child) {
    return child->pid && !child->ended ? receive(&child->channel, 0, &child->ended) : NULL;
}

static bool is_stopped(const char *pid) {
    enum { MAX_STAT_BYTES = 4096 };
    AUTO_FREE char *path = xprintf("/proc/%s/stat", pid);
    AUTO_BUF struct buf stat = {0};
    struct error ignored;
    const char *name_end =
        fs_read(path, MAX_STAT_BYTES, &stat, &ignored) ? strrchr(buf_text(&stat), ')') : NULL;
    return name_end && text_starts(name_end, ") T ");
}

static bool has_stopped_member(pid_t group) {
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    if (!fs_list("/proc", &names, &ignored))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        int64_t pid = 0;
        if (text_to_int(names.items[i], &pid) && getpgid((pid_t)pid) == group &&
            is_stopped(names.items[i]))
            return true;
    }
    return false;
}

bool child_is_frozen(struct child *child, double busy_since_ms) {
    enum { LOOK_MS = 2000, LOOKS = 2 }; /* a host that wakes may wake us before the child */
    if (child->looked_ms < busy_since_ms)
        child->stopped_looks = 0;
    if (child->pid && clock_ms() >= fmax(child->looked_ms, busy_since_ms) + LOOK_MS) {
        child->stopped_looks = has_stopped_member(child->pid) ? child->stopped_looks + 1 : 0;
        child->looked_ms = clock_ms();
    }
    return child->stopped_looks >= LOOKS;
}

void child_kill(const struct child *child) {
    if (!child->pid)
        return;
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL); /* user code may have left the group */
}

int child_stop(struct child *child) {
    if (!child->pid)
        return 0;
    child_kill(child);
    int status = spawn_wait(child->pid);
    channel_close(&child->channel);
    *child = (struct child){0};
    return status;
}

struct child_question {
    json_t *(*ask)(void *);
    void *context;
};

static void answer_call(struct channel *channel, void *context) {
    const struct child_question *call = context;
    channel_send(channel, call->ask(call->context));
}

bool child_call(json_t *(*ask)(void *), void *context, double timeout_s, json_t **out,
                struct error *err) {
    struct child child = {0};
    if (!child_start(&child, answer_call, &(struct child_question){ask, context}, err))
        return false;
    bool ended = false;
    json_t *answer = receive(&child.channel, (int)(timeout_s * 1e3), &ended);
    int status = child_stop(&child);
    if (!answer && ended)
        return error_set(err, ERROR_HOST, "the probe ended with %s", process_describe(status).text);
    if (!answer)
        return error_set(err, ERROR_HOST, "no answer within %s", text_of_seconds(timeout_s).text);
    *out = answer;
    return true;
}
