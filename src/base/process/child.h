/* A forked worker that may crash or hang, and the JSON lines exchanged with it.
 * It has a process group of its own, inherits no other descriptor, and dies with its parent. */
#pragma once

#include "base/json.h"

#include <poll.h>

/* One end of the conversation. */
struct channel {
    int fd;
    struct buf incoming;
};

/* Waits until the line is written. Takes the reference. False if the other end is gone. */
bool channel_send(struct channel *channel, json_t *message);
/* Waits for a message, which is the caller's. NULL once the other end is gone. */
json_t *channel_wait(struct channel *channel);

/* A message if a whole one has come; else NULL, with `*ended` set if none ever will. */
json_t *channel_receive(struct channel *channel, bool *ended);
void channel_close(struct channel *channel); /* fine twice, or with an `fd` of -1 */

struct child {
    pid_t pid; /* 0 when there is none */
    struct channel channel;
    bool ended;
    int passed_fd;    /* set before the start: one more descriptor that it inherits, unless 0 */
    double looked_ms; /* for child_is_frozen() */
    int stopped_looks;
};

/* Runs `body` in a new process, with stdin and stdout on /dev/null. */
MUST_USE bool child_start(struct child *child, void (*body)(struct channel *, void *),
                          void *context, struct error *err);
struct pollfd child_watch(const struct child *child);
/* A message if a whole one has come; else NULL, with `ended` set if none ever will. */
json_t *child_receive(struct child *child);
/* Whether a signal has for seconds kept the child, or a program that it runs, from its present
 * task. To be asked again and again; it looks only now and then, and never at a task that is young.
 */
bool child_is_frozen(struct child *child, double busy_since_ms);
void child_kill(const struct child *child); /* child_stop() must still follow */
/* Kills its process group, waits for it, and gives its waitpid() status: that of its own death if
 * it had ended. Fine without a child. */
int child_stop(struct child *child);

/* Runs `ask` in a child and gives its answer, so that what it loads stays out of this process. */
MUST_USE bool child_call(json_t *(*ask)(void *), void *context, double timeout_s, json_t **out,
                         struct error *err);
