/* The user's terminal, on which one connection at a time may ask for a secret. */
#pragma once

#include "base/base.h"

bool terminal_try_claim(void);
void terminal_claim(void); /* waits, so not on the loop's thread */
void terminal_release(void);
bool terminal_is_claimed(void);

/* Needs the claim. Gives NULL without a terminal or an answer. The caller frees it. */
char *terminal_ask_secret(const char *question);
