/* The names of the host variables that tunectl reads, and typos of them. */
#pragma once

#include "inventory/host.h"

/* Fails for a misspelt tunectl_* variable: a limit on a shared machine must not be lost in silence.
 * Other doubtful names add to `warnings`, each once. */
MUST_USE bool variables_check(const struct host *hosts, size_t count, struct strings *warnings,
                              struct error *err);
