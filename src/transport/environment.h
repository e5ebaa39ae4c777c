/* Which of this process's variables a program that it starts may see (docs/trust.md). */
#pragma once

#include "inventory/host.h"

/* Adds the "NAME=VALUE" entries for a command that leads to `host`. Such a command may pass all of
 * them on, as srun does, so it gets only settings, and the variables that the inventory names. */
MUST_USE bool environment_for_command(const struct host *host, const struct strings *command,
                                      struct strings *entries, struct error *err);

/* Both add names to the `env` of a struct spawn. */
void environment_drop_remote(struct strings *env); /* the remote cache's URL and token */
void environment_drop_cloud_key(
    struct strings *env); /* the AWS key, which a remote cache may use too */
