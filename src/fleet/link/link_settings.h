/* What a host's tunectl_* variables ask of its link and relay. See docs/hosts.md. */
#pragma once

#include "inventory/host.h"

struct link_settings {
    json_t *limits;      /* each variable but `env` and `exec`, without its prefix */
    json_t *env;         /* names and texts */
    double timeout_s;    /* the silence after which a connection counts as lost */
    double lost_after_s; /* the same for a job's heartbeat */
};

/* Fails with ERROR_USAGE. Release `out` either way. */
MUST_USE bool link_settings_read(const struct host *host, struct link_settings *out,
                                 struct error *err);
void link_settings_release(struct link_settings *settings);
