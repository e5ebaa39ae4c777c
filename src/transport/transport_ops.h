/* What each kind of transport provides. Its slots keep the promises of transport.h, and none is
 * called after a step gave TRANSPORT_CLOSED or TRANSPORT_FAILED, bar `release`. */
#pragma once

#include "transport/route.h"
#include "transport/transport.h"

/* The first member of each kind's own struct. */
struct transport {
    const struct transport_ops *ops;
    enum transport_state state;
    struct error failure;
    struct buf errors; /* the command's stderr */
    char *description, *endpoint;
};

struct transport_ops {
    /* Sets `failure` when it gives TRANSPORT_FAILED. */
    enum transport_state (*step)(struct transport *transport, struct buf *outgoing,
                                 struct buf *incoming);
    size_t (*watch)(const struct transport *transport, bool has_outgoing, struct pollfd *fds);
    double (*deadline_ms)(const struct transport *transport);
    void (*release)(struct transport *transport); /* all but the struct and its first member */
};

/* Runs `/bin/sh -c SCRIPT` after the words of `prefix`; with none, on this machine. */
MUST_USE bool exec_transport_new(const struct host *host, const struct strings *prefix,
                                 const char *script, struct transport **out, struct error *err);
MUST_USE bool ssh_transport_new(const struct host *host, enum route_kind route, const char *script,
                                bool interactive, struct transport **out, struct error *err);
