/* A push or a pull that the user asked for, by `tunectl cache` or in a playbook. */
#pragma once

#include "cache/remote.h"
#include "cli/command.h"

/* Copies, and says how much. */
enum exit_status cache_copy(struct cache *cache, enum remote_direction direction,
                            const struct remote_request *request);
