/* A byte pipe to a command of /bin/sh on a host. Nothing here blocks: poll what transport_watch()
 * gives, until transport_deadline_ms() at the latest, and call transport_step() again. */
#pragma once

#include "base/buf.h"
#include "inventory/host.h"

#include <poll.h>

enum transport_state {
    TRANSPORT_CONNECTING,
    TRANSPORT_OPEN,
    TRANSPORT_CLOSED, /* the command's output ended */
    TRANSPORT_FAILED, /* ERROR_TRANSIENT if another attempt may succeed */
};

enum { TRANSPORT_MAX_FDS = 3 };

struct transport;

/* Chooses libssh2, the system's ssh, local or exec from the host's variables, and starts
 * `/bin/sh -c SCRIPT`. So that any login shell passes it on, `script` is one short line without
 * single quotes, backslashes or '!'. It must print before it reads: its first output is what makes
 * the transport open. Only an `interactive` transport may ask for a passphrase.
 * No connection is made before the first step. */
MUST_USE bool transport_new(const struct host *host, const char *script, bool interactive,
                            struct transport **out, struct error *err);
void transport_free(struct transport *transport); /* in any state; NULL is fine */
DEFINE_SCOPED(transport);

/* Moves what it can from `outgoing` to the command, and a bounded amount of the command's output
 * onto `incoming`; the step that gives TRANSPORT_CLOSED may add some too. Connecting has its own
 * deadline. */
enum transport_state transport_step(struct transport *transport, struct buf *outgoing,
                                    struct buf *incoming, struct error *err);
size_t transport_watch(const struct transport *transport, bool has_outgoing,
                       struct pollfd fds[TRANSPORT_MAX_FDS]); /* gives the slots filled */
/* It moves only with a step: one that moved with the clock would never come. */
double transport_deadline_ms(const struct transport *transport);

/* Some transport waits for the user to type a secret, so nothing should redraw the terminal. */
bool transport_is_prompting(void);

const char *transport_stderr(const struct transport *transport);   /* the last few kilobytes */
const char *transport_describe(const struct transport *transport); /* which one and why, for -v */
/* "ADDRESS:PORT" of the first hop, by which handshakes are limited; NULL without a network. It is
 * "ssh -G" until that has said where the host is. The step that changes it makes no connection. */
const char *transport_endpoint(const struct transport *transport);
