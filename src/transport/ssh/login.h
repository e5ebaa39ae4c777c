/* Authenticating a libssh2 session: by the agent's keys, key files, and the inventory's password.
 * Every call may block. */
#pragma once

#include "transport/ssh/session.h"
#include "transport/ssh/ssh_target.h"

struct login;

/* Finds the credentials. Needs no connection yet, and borrows both. */
struct login *login_new(struct ssh_session *session, const struct ssh_target *target);
void login_free(struct login *login);
DEFINE_SCOPED(login);

/* Why the system's ssh has the better chance, or NULL. */
const char *login_likes_openssh(const struct login *login);

struct login_rules {
    bool may_prompt;
    bool may_send_password; /* not to a host whose key has changed */
};

/* Fails with ERROR_HOST if the host refused, and ERROR_TRANSIENT if the connection broke. */
MUST_USE bool login_run(struct login *login, struct login_rules rules, struct error *err);
