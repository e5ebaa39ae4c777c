/* Makes this process's handshakes with one SSH server take turns: with its default MaxStartups,
 * sshd drops connections once ten have not yet logged in. */
#pragma once

#include "base/base.h"

struct handshake_limit;

/* Points `*limit`, which starts as NULL, at the limit shared by all who name `endpoint`. NULL gives
 * it up. True if that is a change, which ends any turn of `holder`. */
bool handshake_limit_move(struct handshake_limit **limit, const void *holder, const char *endpoint);

/* Starts a handshake for `holder` if there is room. A turn also ends by itself after a few
 * seconds, so that hosts which never answer do not hold up those behind the same jump host. */
bool handshake_limit_enter(struct handshake_limit *limit, const void *holder);
/* When there is room at the latest. */
double handshake_limit_opens_ms(const struct handshake_limit *limit);
/* Ends the turn, if `holder` has one. Gives true if the handshake `failed` in company that may
 * have caused it; fewer are let in at once for a while. */
bool handshake_limit_exit(struct handshake_limit *limit, const void *holder, bool failed);
