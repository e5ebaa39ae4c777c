/* A transport by itself, for tests and benchmarks: `pipe INVENTORY HOST SCRIPT` sends its stdin to
 * the script and prints its output. On stderr it says which transport served, and what failed.
 * It may prompt if it has a terminal and PIPE_INTERACTIVE is set. */
#include "base/clock.h"
#include "base/fs.h"
#include "inventory/inventory.h"
#include "transport/transport.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_INPUT_BYTES = 1 << 30 };

static bool pump(struct transport *transport, struct buf *outgoing, struct error *err) {
    AUTO_BUF struct buf incoming = {0};
    for (double opened_ms = 0, start_ms = clock_ms();;) {
        enum transport_state state = transport_step(transport, outgoing, &incoming, err);
        if (!opened_ms && state != TRANSPORT_CONNECTING)
            opened_ms = clock_ms();
        if (!fs_write_all(STDOUT_FILENO, buf_text(&incoming), incoming.length))
            return error_errno(err, "cannot print");
        buf_truncate(&incoming, 0);
        if (state == TRANSPORT_CLOSED || state == TRANSPORT_FAILED) {
            fprintf(stderr,
                    "transport: %s\nendpoint: %s\nconnect_ms: %.1f\nrun_ms: %.1f\nstderr: %s\n",
                    transport_describe(transport),
                    transport_endpoint(transport) ? transport_endpoint(transport) : "none",
                    opened_ms - start_ms, clock_ms() - opened_ms, transport_stderr(transport));
            return state == TRANSPORT_CLOSED;
        }
        struct pollfd fds[TRANSPORT_MAX_FDS];
        size_t count = transport_watch(transport, outgoing->length > 0, fds);
        poll(fds, count, clock_timeout_until(transport_deadline_ms(transport)));
    }
}

static bool run(char **argv, struct error *err) {
    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list hosts = {0};
    AUTO_BUF struct buf input = {0};
    SCOPED(transport) *transport = NULL;
    bool interactive = getenv("PIPE_INTERACTIVE") != NULL;
    return inventory_load(argv[1], &inventory, err) &&
           inventory_select(inventory, argv[2], &hosts, &(bool){false}, err) &&
           (interactive || fs_read("/dev/stdin", MAX_INPUT_BYTES, &input, err)) &&
           transport_new(&hosts.items[0], argv[3], interactive, &transport, err) &&
           pump(transport, &input, err);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: pipe INVENTORY HOST SCRIPT\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct error err = {0};
    if (run(argv, &err))
        return 0;
    fprintf(stderr, "%s error: %s\nhint: %s\n", error_kind_name(err.kind), err.message, err.hint);
    return 1;
}
