/* The start of a libssh2 connection: which algorithms to offer, and whether to trust the host. */
#pragma once

#include "transport/ssh/known_hosts.h"
#include "transport/ssh/session.h"
#include "transport/ssh/ssh_target.h"

/* Why only the system's ssh can check this host's key, or NULL. */
const char *handshake_likes_openssh(const struct known_hosts *known);

/* Blocks. Fails with ERROR_HOST if the two sides share no algorithms, else ERROR_TRANSIENT. */
MUST_USE bool handshake_run(struct ssh_session *session, const struct ssh_target *target,
                            const struct known_hosts *known, struct error *err);

/* Applies StrictHostKeyChecking, which may record a new key or let a changed one pass. */
MUST_USE bool handshake_check_key(struct ssh_session *session, const struct ssh_target *target,
                                  const struct known_hosts *known, enum key_verdict *verdict,
                                  struct error *err);
