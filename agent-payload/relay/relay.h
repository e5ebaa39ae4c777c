/* The host's end of a link. It holds no state of its own: everything is in the job folders, so it
 * may be killed at any time. relay.c runs the loop, relay_facts.c describes the host, and
 * relay_requests.c answers the controller. */
#pragma once

#include "protocol/greeting.h"

struct relay_setup {
    const char *payload;       /* this program's path */
    const char *mark;          /* of the line that tells the bootstrap that it is ready */
    struct strings candidates; /* for the workdir, the best first */
    struct strings workdirs;   /* all that may hold jobs */
    struct greeting greeting;
};

/* Serves until the controller hangs up or falls silent. */
MUST_USE bool relay_serve(const struct relay_setup *setup, int input_fd, int output_fd,
                          struct error *err);
