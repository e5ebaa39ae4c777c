/* The talk with a host's shell that ends with the relay running. It does no I/O: start
 * bootstrap_command() on the host, and call bootstrap_step() whenever bytes have moved. */
#pragma once

#include "base/json.h"
#include "fleet/link/payload.h"

enum bootstrap_stage {
    BOOTSTRAP_LOGIN,    /* the shell has not answered yet */
    BOOTSTRAP_SHELL,    /* it looks for the payload, or takes it */
    BOOTSTRAP_STARTING, /* it has executed the payload */
    BOOTSTRAP_DONE,     /* what is left in `incoming` is frames */
};

/* The caller sets the first four fields, which are borrowed, and zeroes the rest. */
struct bootstrap {
    const char *workdir;    /* NULL for the usual places */
    const json_t *env;      /* for the payload */
    const json_t *greeting; /* the relay's settings */
    bool push;              /* even if the host has the payload */

    enum bootstrap_stage stage;
    char mark[17];
    struct payload payload;
    size_t unsent_bytes; /* of the payload, while it is pushed */
    int pushes;
    size_t heard_bytes;
    struct buf noise;  /* the last of what the host said unasked */
    struct buf faults; /* why folders would not do */
};

/* For transport_new(). The caller frees it. */
char *bootstrap_command(struct bootstrap *bootstrap);
MUST_USE bool bootstrap_step(struct bootstrap *bootstrap, struct buf *incoming,
                             struct buf *outgoing, struct error *err);
void bootstrap_release(struct bootstrap *bootstrap);
