/* Which kind of transport a host's variables ask for. */
#pragma once

#include "inventory/host.h"

enum route_kind {
    ROUTE_ANY_SSH,
    ROUTE_LIBSSH2,
    ROUTE_OPENSSH,
    ROUTE_LOCAL,
    ROUTE_EXEC,
};

/* For ROUTE_EXEC, adds the command's words to `prefix`. */
MUST_USE bool route_choose(const struct host *host, enum route_kind *out, struct strings *prefix,
                           struct error *err);

/* Adds kubectl's options for the cluster that the host's ansible_kubectl_* variables name. */
MUST_USE bool route_kubectl_options(const struct host *host, struct strings *words,
                                    struct error *err);
