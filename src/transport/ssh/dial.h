/* Takes a libssh2 connection from a name to a running command, on a thread of its own. Name
 * servers, agents, passphrases and key derivation all block, and handshakes use every core. */
#pragma once

#include "transport/ssh/session.h"
#include "transport/ssh/ssh_target.h"

enum dial_outcome {
    DIAL_PENDING,
    DIAL_CONNECTED,
    DIAL_FAILED,
    /* After these two, the system's ssh may still succeed. */
    DIAL_UNSUITED,
    DIAL_DENIED,
};

struct dial_plan {
    struct ssh_target *target; /* the dial shares it */
    const char *command;       /* and copies this */
    bool may_prompt;
    bool has_openssh; /* so give up before connecting if that has the better chance */
};

struct dial;

MUST_USE bool dial_new(const struct dial_plan *plan, struct dial **out, struct error *err);
void dial_free(struct dial *dial); /* at any time, without waiting; closes the connection */

int dial_fd(const struct dial *dial); /* readable once the outcome is known */
enum dial_outcome dial_outcome(struct dial *dial, struct error *err);
struct ssh_session *dial_session(const struct dial *dial); /* after DIAL_CONNECTED */
const char *dial_reason(const struct dial *dial);          /* of the last two, in a few words */
