/* A push or a pull that the user asked for, by `tunectl cache` or in a playbook. */
#pragma once

#include "cache/remote/remote.h"
#include "cli/command.h"
#include "fleet/project/project.h"

/* Copies, and says how much. With a `project` it takes only that one's problems, and says what that
 * leaves out; `all` is then how to ask for everything. */
enum exit_status cache_copy(struct cache *cache, enum remote_direction direction,
                            struct remote_request request, const struct project *project,
                            const char *all);
/* For a push or a report. */
void cache_tell_left_out(const struct project *project, const char *all);
