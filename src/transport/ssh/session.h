/* One libssh2 connection with one command on it. Its calls block until session_start() has
 * succeeded, and never after. */
#pragma once

#include "transport/transport.h"

#include <libssh2.h>

struct ssh_session {
    LIBSSH2_SESSION *ssh;
    LIBSSH2_CHANNEL *channel;
    int socket; /* borrowed; set it before the handshake */
    int broken; /* why the socket failed, as errno */

    bool stepping;      /* the command has started */
    struct buf unsent;  /* packets that the socket has not taken yet */
    size_t read_budget; /* what this step may still take from the socket */
    size_t undelivered; /* taken from it since the command last said anything */
    size_t full_window; /* the most that the host has ever allowed us to send */
    size_t pace_bytes;  /* the most that we send before the host has passed it on */
    bool write_stalled; /* until the host grants more window */
};

struct ssh_session *session_new(void);
void session_free(struct ssh_session *session); /* NULL is fine */

MUST_USE bool session_start(struct ssh_session *session, const char *command);
const char *session_problem(const struct ssh_session *session); /* of the last call that failed */

/* After TRANSPORT_FAILED, see session_problem(). */
enum transport_state session_step(struct ssh_session *session, struct buf *outgoing,
                                  struct buf *incoming, struct buf *errors);
struct pollfd session_watch(const struct ssh_session *session, bool has_outgoing);
