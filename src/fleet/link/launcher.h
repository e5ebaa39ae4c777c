/* What a host's tunectl_launcher asks for (docs/clusters.md). */
#pragma once

#include "inventory/host.h"

enum launcher {
    LAUNCHER_DIRECT,
    LAUNCHER_SLURM,      /* the host is a login node */
    LAUNCHER_KUBERNETES, /* the host stands for pods that exist only for a job */
    LAUNCHER_PROVIDER,   /* the same for machines that a program of the user's brings up */
};

MUST_USE bool launcher_of(const struct host *host, enum launcher *out, struct error *err);
bool launcher_is_on_demand(const struct host *host);

/* A whole number from 1 up; `*out` stays as it is if the variable is unset. */
MUST_USE bool launcher_count(const struct host *host, const char *variable, int64_t *out,
                             struct error *err);
/* The same for a duration. */
MUST_USE bool launcher_duration(const struct host *host, const char *variable, double *seconds,
                                struct error *err);

/* Brings the launcher's variables in `limits` into the form that the relay reads. Fails for a host
 * on demand, which cannot be reached itself. */
MUST_USE bool launcher_read_limits(const struct host *host, json_t *limits, struct error *err);

/* A host "ORIGIN/SUFFIX" with the origin's groups, and its variables but those of the launcher. */
struct host launcher_derive_host(const struct host *origin, const char *suffix);
/* Adds a host for each of tunectl_slurm_nodes, or else a copy of the host itself. */
MUST_USE bool launcher_spread(const struct host *host, struct host_list *into, struct error *err);
