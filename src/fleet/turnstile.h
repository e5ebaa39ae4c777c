/* Makes this process's handshakes with one SSH server take turns: with its default MaxStartups,
 * sshd drops connections once ten have not yet logged in. */
#pragma once

#include "common/base.h"

struct turnstile;

struct turnstile *turnstile_join(const char *endpoint); /* shared by all who name that endpoint */
void turnstile_leave(struct turnstile *turnstile);      /* NULL is fine */

/* Starts a handshake for `holder` if there is room. A turn also ends by itself after a few
 * seconds, so that hosts which never answer do not hold up those behind the same jump host. */
bool turnstile_enter(struct turnstile *turnstile, const void *holder);
double turnstile_opens_ms(const struct turnstile *turnstile); /* when there is room at the latest */
/* Ends the turn, if `holder` has one. Gives true if the handshake `failed` in company that may
 * have caused it; fewer are let in at once for a while. */
bool turnstile_exit(struct turnstile *turnstile, const void *holder, bool failed);
