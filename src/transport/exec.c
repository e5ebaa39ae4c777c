/* The local and exec transports. */
#include "transport/transport_ops.h"

#include "base/clock.h"
#include "base/process/process.h"
#include "base/text.h"
#include "transport/coprocess.h"
#include "transport/environment.h"

#include <math.h>

/* Long, because a prefix such as `srun` or `docker run` may have work to do first. */
enum { START_TIMEOUT_S = 300 };

struct exec_transport {
    struct transport base;
    struct coprocess *child;
    char *program;
    double start_deadline_ms;
};

static enum transport_state fail_to_start(struct exec_transport *exec, const char *cause) {
    struct error *err = &exec->base.failure;
    AUTO_FREE char *errors = xstrdup(buf_text(&exec->base.errors));
    const char *words = text_trim(errors);
    error_set(err, ERROR_HOST, "'%s' started no shell (%s)%s%s", exec->program, cause,
              *words ? ": " : "", words);
    error_hint(err, "the command must run the words that follow it, and pass its stdin on; "
                    "if it lacks a variable of yours, name that in tunectl_pass_env");
    return TRANSPORT_FAILED;
}

static enum transport_state exec_step(struct transport *transport, struct buf *outgoing,
                                      struct buf *incoming) {
    struct exec_transport *exec = (struct exec_transport *)transport;
    enum transport_state state = coprocess_step(exec->child, outgoing, incoming);
    if (coprocess_has_spoken(exec->child))
        return state;
    if (state == TRANSPORT_CLOSED)
        return fail_to_start(exec, process_describe(coprocess_status(exec->child)).text);
    return clock_ms() < exec->start_deadline_ms ? state : fail_to_start(exec, "timed out");
}

static size_t exec_watch(const struct transport *transport, bool has_outgoing, struct pollfd *fds) {
    return coprocess_watch(((const struct exec_transport *)transport)->child, has_outgoing, fds);
}

static double exec_deadline_ms(const struct transport *transport) {
    const struct exec_transport *exec = (const struct exec_transport *)transport;
    return fmin(coprocess_deadline_ms(exec->child),
                coprocess_has_spoken(exec->child) ? INFINITY : exec->start_deadline_ms);
}

static void exec_release(struct transport *transport) {
    struct exec_transport *exec = (struct exec_transport *)transport;
    coprocess_free(exec->child);
    free(exec->program);
}

/* sbatch takes the environment of a login node to the others, even if that node is this machine. */
static bool leaves_this_machine(const struct host *host, const struct strings *prefix) {
    return prefix->count || text_equal(json_get_text(host->vars, "tunectl_launcher", ""), "slurm");
}

bool exec_transport_new(const struct host *host, const struct strings *prefix, const char *script,
                        struct transport **out, struct error *err) {
    static const struct transport_ops ops = {exec_step, exec_watch, exec_deadline_ms, exec_release};
    AUTO_STRINGS struct strings argv = {0}, env = {0};
    bool leaves = leaves_this_machine(host, prefix);
    if (leaves && !environment_for_command(host, prefix, &env, err))
        return false;
    strings_add_all(&argv, prefix);
    strings_add(&argv, "/bin/sh");
    strings_add(&argv, "-c");
    strings_add(&argv, script);

    AUTO_FREE struct exec_transport *exec = xcalloc(1, sizeof *exec);
    struct coprocess_command command = {.argv = (const char *const *)argv.items,
                                        .env = (const char *const *)env.items,
                                        .inherits =
                                            leaves ? INHERITS_NOTHING : INHERITS_NO_CLOUD_KEY,
                                        .dir = host->dir};
    if (!coprocess_new(&command, &exec->base.errors, &exec->child, err))
        return false;
    AUTO_FREE char *words = strings_join(prefix, " ");
    exec->base.ops = &ops;
    exec->base.description = prefix->count ? xprintf("exec: %s", words) : xstrdup("local");
    exec->program = xstrdup(argv.items[0]);
    exec->start_deadline_ms = clock_ms() + START_TIMEOUT_S * 1e3;
    *out = &TAKE(exec)->base;
    return true;
}
