/* A host's SSH password. Job records hold none, so for their hosts it is read from the inventory
 * again. */
#pragma once

#include "inventory/host.h"

/* Gives NULL if there is none, or the inventory is gone. The caller frees it. */
MUST_USE bool password_find(const struct host *host, char **out, struct error *err);
