#include "transport/transport.h"

#include "transport/ssh/terminal.h"
#include "transport/transport_ops.h"

#include <math.h>
#include <sys/resource.h>

/* Each host takes up to three descriptors, and the usual soft limit is 1024. */
static void allow_many_descriptors(void) {
    enum { WANTED = 65536 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < MIN(limit.rlim_max, WANTED)) {
        limit.rlim_cur = MIN(limit.rlim_max, WANTED);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool transport_new(const struct host *host, const char *script, bool interactive,
                   struct transport **out, struct error *err) {
    enum route_kind kind;
    AUTO_STRINGS struct strings prefix = {0};
    if (!route_choose(host, &kind, &prefix, err))
        return false;
    allow_many_descriptors();
    if (kind == ROUTE_LOCAL || kind == ROUTE_EXEC)
        return exec_transport_new(host, &prefix, script, out, err);
    return ssh_transport_new(host, kind, script, interactive, out, err);
}

void transport_free(struct transport *transport) {
    if (!transport)
        return;
    transport->ops->release(transport);
    buf_release(&transport->errors);
    free(transport->description);
    free(transport->endpoint);
    free(transport);
}

static bool is_over(const struct transport *transport) {
    return transport->state == TRANSPORT_CLOSED || transport->state == TRANSPORT_FAILED;
}

enum transport_state transport_step(struct transport *transport, struct buf *outgoing,
                                    struct buf *incoming, struct error *err) {
    if (!is_over(transport))
        transport->state = transport->ops->step(transport, outgoing, incoming);
    if (transport->state == TRANSPORT_FAILED)
        *err = transport->failure;
    return transport->state;
}

size_t transport_watch(const struct transport *transport, bool has_outgoing,
                       struct pollfd fds[TRANSPORT_MAX_FDS]) {
    return is_over(transport) ? 0 : transport->ops->watch(transport, has_outgoing, fds);
}

double transport_deadline_ms(const struct transport *transport) {
    return is_over(transport) ? INFINITY : transport->ops->deadline_ms(transport);
}

bool transport_is_prompting(void) {
    return terminal_is_claimed();
}

const char *transport_stderr(const struct transport *transport) {
    return buf_text(&transport->errors);
}

const char *transport_describe(const struct transport *transport) {
    return transport->description;
}

const char *transport_endpoint(const struct transport *transport) {
    return transport->endpoint;
}
