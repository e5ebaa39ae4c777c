/* The SSH transport: libssh2 where it can serve, and the system's ssh otherwise. Only ssh reads the
 * config files: `ssh -G` says what they mean for the host. Without an ssh, the inventory is all. */
#include "transport/transport_ops.h"

#include "base/clock.h"
#include "base/process/process.h"
#include "transport/ssh/dial.h"
#include "transport/ssh/openssh.h"
#include "transport/ssh/ssh_failure.h"
#include "transport/ssh/terminal.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>

enum { LOGIN_ALLOWANCE_S = 90, TERMINAL_CHECK_MS = 50, SSH_OWN_FAILURE = 255 };
enum { MAX_RESOLVED_BYTES = 1 << 20 };

enum phase {
    PHASE_UNRESOLVED,
    PHASE_RESOLVING, /* `ssh -G` runs */
    PHASE_RESOLVED,
    PHASE_DIALLING,
    PHASE_LIBSSH2,
    PHASE_AWAITING_TERMINAL,
    PHASE_OPENSSH,
};

struct ssh_transport {
    struct transport base;
    enum route_kind route;
    bool interactive;
    bool has_config;         /* the options hold what `ssh -G` said */
    char *command, *program; /* the second is NULL without an ssh */
    struct ssh_request request;
    struct ssh_options options;
    struct ssh_target *target;

    enum phase phase;
    double deadline_ms; /* of the phase, while connecting */
    struct dial *dial;
    struct coprocess *child;
    enum openssh_mode mode;
    bool holds_terminal;
    double asked_ms; /* when it last asked for the terminal */
    struct buf resolved;
    struct error login_failure; /* libssh2's */
};

static void describe(struct ssh_transport *ssh, char *description) {
    free(ssh->base.description);
    ssh->base.description = description;
}

static enum transport_state enter(struct ssh_transport *ssh, enum phase phase) {
    ssh->phase = phase;
    ssh->deadline_ms = clock_ms() + (2 * ssh->target->timeout_s + LOGIN_ALLOWANCE_S) * 1e3;
    return TRANSPORT_CONNECTING;
}

static enum transport_state run_ssh(struct ssh_transport *ssh, enum openssh_mode mode) {
    coprocess_free(TAKE(ssh->child));
    buf_truncate(&ssh->base.errors, 0);
    ssh->mode = mode;
    /* Prompts of a jump host would count against the timeout. */
    bool timed = ssh->has_config && mode != OPENSSH_PROMPTING;
    bool may_share = !ssh->has_config ||
                     strcasecmp(ssh_options_get(&ssh->options, "controlpath", "none"), "none") != 0;
    struct openssh_call call = {ssh->program, &ssh->request, ssh->command, may_share,
                                timed ? ssh->target->timeout_s : 0};
    if (!openssh_start(&call, mode, &ssh->base.errors, &ssh->child, &ssh->base.failure))
        return TRANSPORT_FAILED;
    return enter(ssh, mode == OPENSSH_RESOLVE ? PHASE_RESOLVING : PHASE_OPENSSH);
}

static enum transport_state use_openssh(struct ssh_transport *ssh, const char *reason) {
    bool forbidden = ssh->route == ROUTE_LIBSSH2;
    if (forbidden || !ssh->program) {
        error_set(&ssh->base.failure, ERROR_HOST, "'%s' needs the system's ssh: %s",
                  ssh->request.label, reason);
        error_hint(&ssh->base.failure, "%s",
                   forbidden ? "unset tunectl_transport" : "install OpenSSH's client");
        return TRANSPORT_FAILED;
    }
    describe(ssh, xprintf("openssh (the system's ssh): %s", reason));
    return run_ssh(ssh, OPENSSH_UNATTENDED);
}

static bool may_prompt(const struct ssh_transport *ssh) {
    return ssh->interactive && !ssh->target->batch_mode;
}

static bool may_use_openssh(const struct ssh_transport *ssh) {
    return ssh->program && ssh->route == ROUTE_ANY_SSH;
}

static enum transport_state choose(struct ssh_transport *ssh) {
    if (ssh->route == ROUTE_OPENSSH)
        return use_openssh(ssh, "tunectl_transport says so");
    if (ssh->options.needs_openssh)
        return use_openssh(ssh, ssh->options.needs_openssh);
    if (ssh->options.likes_openssh && may_use_openssh(ssh))
        return use_openssh(ssh, ssh->options.likes_openssh);
    describe(ssh, xprintf("libssh2: %s", ssh->route == ROUTE_LIBSSH2 ? "tunectl_transport says so"
                                         : ssh->program ? "nothing calls for the system's ssh"
                                                        : "no ssh is installed"));
    struct dial_plan plan = {ssh->target, ssh->command, may_prompt(ssh), may_use_openssh(ssh)};
    return dial_new(&plan, &ssh->dial, &ssh->base.failure) ? enter(ssh, PHASE_DIALLING)
                                                           : TRANSPORT_FAILED;
}

static char *first_hop(const struct ssh_transport *ssh) {
    const char *jump = ssh_options_get(&ssh->options, "proxyjump", "none");
    if (strcasecmp(jump, "none") != 0)
        return xstrndup(jump, strcspn(jump, ","));
    /* Hosts with the same command mostly pass through the same bastion. */
    if (strcasecmp(ssh_options_get(&ssh->options, "proxycommand", "none"), "none") != 0)
        return strings_join(ssh_options_words(&ssh->options, "proxycommand"), " ");
    return xprintf("%s:%d", ssh->target->hostname, ssh->target->port);
}

static bool adopt_resolved_options(struct ssh_transport *ssh, struct error *err) {
    ssh_options_release(&ssh->options);
    ssh_request_read_arguments(&ssh->request, &ssh->options);
    ssh_options_read_resolved(buf_text(&ssh->resolved), &ssh->options);
    buf_release(&ssh->resolved);
    struct ssh_target *provisional = ssh->target;
    if (!ssh_target_new(&ssh->request, &ssh->options, &ssh->target, err))
        return false;
    ssh_target_free(provisional);
    ssh->has_config = true;
    free(ssh->base.endpoint);
    ssh->base.endpoint = first_hop(ssh);
    return true;
}

static enum transport_state step_resolving(struct ssh_transport *ssh) {
    struct error *err = &ssh->base.failure;
    bool ended = coprocess_step(ssh->child, &(struct buf){0}, &ssh->resolved) == TRANSPORT_CLOSED;
    if (!ended && ssh->resolved.length < MAX_RESOLVED_BYTES)
        return TRANSPORT_CONNECTING;
    if (!ended || coprocess_status(ssh->child) != 0) {
        AUTO_FREE char *words = openssh_last_words(buf_text(&ssh->base.errors));
        error_set(err, ERROR_HOST, "ssh refuses its settings for '%s': %s", ssh->request.label,
                  words);
        error_hint(err, "check the host's ssh arguments and ~/.ssh/config with `ssh -G`");
        return TRANSPORT_FAILED;
    }
    coprocess_free(TAKE(ssh->child));
    buf_truncate(&ssh->base.errors, 0);
    return adopt_resolved_options(ssh, err) ? enter(ssh, PHASE_RESOLVED) : TRANSPORT_FAILED;
}

static enum transport_state step_libssh2(struct ssh_transport *ssh, struct buf *outgoing,
                                         struct buf *incoming) {
    struct ssh_session *session = dial_session(ssh->dial);
    enum transport_state state = session_step(session, outgoing, incoming, &ssh->base.errors);
    errors_trim(&ssh->base.errors);
    if (state == TRANSPORT_FAILED)
        error_set(&ssh->base.failure, ERROR_TRANSIENT, "lost the connection to '%s': %s",
                  ssh->request.label, session_problem(session));
    return state;
}

static enum transport_state step_dialling(struct ssh_transport *ssh, struct buf *outgoing,
                                          struct buf *incoming) {
    enum dial_outcome outcome = dial_outcome(ssh->dial, &ssh->base.failure);
    if (outcome == DIAL_PENDING)
        return TRANSPORT_CONNECTING;
    if (outcome == DIAL_CONNECTED) {
        ssh->phase = PHASE_LIBSSH2;
        return step_libssh2(ssh, outgoing, incoming);
    }
    if (outcome == DIAL_FAILED || !may_use_openssh(ssh))
        return TRANSPORT_FAILED;
    const char *reason = dial_reason(ssh->dial);
    dial_free(TAKE(ssh->dial));
    if (outcome == DIAL_DENIED)
        ssh->login_failure = ssh->base.failure;
    return use_openssh(ssh, reason);
}

static void release_terminal(struct ssh_transport *ssh) {
    if (ssh->holds_terminal)
        terminal_release();
    ssh->holds_terminal = false;
}

static enum transport_state step_awaiting_terminal(struct ssh_transport *ssh) {
    ssh->asked_ms = clock_ms();
    ssh->holds_terminal = terminal_try_claim();
    return ssh->holds_terminal ? run_ssh(ssh, OPENSSH_PROMPTING)
                               : enter(ssh, PHASE_AWAITING_TERMINAL);
}

/* ssh first runs unattended, so that hosts which need no prompt connect side by side. */
static enum transport_state handle_refusal(struct ssh_transport *ssh) {
    struct error *err = &ssh->base.failure;
    enum openssh_failure failure = openssh_explain(ssh->target, coprocess_status(ssh->child),
                                                   buf_text(&ssh->base.errors), err);
    if (ssh->mode != OPENSSH_UNATTENDED)
        return TRANSPORT_FAILED;
    if (failure == OPENSSH_UNKNOWN_KEY)
        return run_ssh(ssh, OPENSSH_VERBOSE);
    if (failure == OPENSSH_DENIED && may_prompt(ssh))
        return step_awaiting_terminal(ssh);
    if (failure == OPENSSH_DENIED && ssh->login_failure.kind != ERROR_NONE)
        *err = ssh->login_failure; /* it says what became of each key */
    return TRANSPORT_FAILED;
}

static enum transport_state step_openssh(struct ssh_transport *ssh, struct buf *outgoing,
                                         struct buf *incoming) {
    enum transport_state state = coprocess_step(ssh->child, outgoing, incoming);
    if (state != TRANSPORT_CONNECTING)
        release_terminal(ssh);
    if (state != TRANSPORT_CLOSED)
        return state;
    int status = coprocess_status(ssh->child);
    bool ssh_failed = WIFSIGNALED(status) || WEXITSTATUS(status) == SSH_OWN_FAILURE;
    if (!coprocess_has_spoken(ssh->child)) /* sshpass has statuses of its own */
        return ssh_failed || ssh->request.password ? handle_refusal(ssh) : state;
    if (!ssh_failed)
        return state;
    AUTO_FREE char *words = openssh_last_words(buf_text(&ssh->base.errors));
    error_set(&ssh->base.failure, ERROR_TRANSIENT, "lost the connection to '%s': %s",
              ssh->request.label, words);
    return TRANSPORT_FAILED;
}

static enum transport_state step_phase(struct ssh_transport *ssh, struct buf *outgoing,
                                       struct buf *incoming) {
    switch (ssh->phase) {
    case PHASE_UNRESOLVED:
        return run_ssh(ssh, OPENSSH_RESOLVE);
    case PHASE_RESOLVING:
        return step_resolving(ssh);
    case PHASE_RESOLVED:
        return choose(ssh);
    case PHASE_DIALLING:
        return step_dialling(ssh, outgoing, incoming);
    case PHASE_LIBSSH2:
        return step_libssh2(ssh, outgoing, incoming);
    case PHASE_AWAITING_TERMINAL:
        return step_awaiting_terminal(ssh);
    case PHASE_OPENSSH:
        return step_openssh(ssh, outgoing, incoming);
    }
    abort();
}

static enum transport_state ssh_step(struct transport *transport, struct buf *outgoing,
                                     struct buf *incoming) {
    struct ssh_transport *ssh = (struct ssh_transport *)transport;
    enum transport_state state = step_phase(ssh, outgoing, incoming);
    if (state != TRANSPORT_CONNECTING || clock_ms() < ssh->deadline_ms)
        return state;
    if (terminal_is_claimed()) /* a person may take any time */
        return enter(ssh, ssh->phase);
    ssh_fail_to_connect(ssh->target, "timed out", &transport->failure);
    return TRANSPORT_FAILED;
}

static size_t ssh_watch(const struct transport *transport, bool has_outgoing, struct pollfd *fds) {
    const struct ssh_transport *ssh = (const struct ssh_transport *)transport;
    if (ssh->phase == PHASE_RESOLVING || ssh->phase == PHASE_OPENSSH)
        return coprocess_watch(ssh->child, has_outgoing && ssh->phase == PHASE_OPENSSH, fds);
    if (!ssh->dial)
        return 0;
    fds[0] = ssh->phase == PHASE_LIBSSH2 ? session_watch(dial_session(ssh->dial), has_outgoing)
                                         : (struct pollfd){dial_fd(ssh->dial), POLLIN, 0};
    return 1;
}

static double ssh_deadline_ms(const struct transport *transport) {
    const struct ssh_transport *ssh = (const struct ssh_transport *)transport;
    if (ssh->phase == PHASE_RESOLVED)
        return 0;
    if (ssh->phase == PHASE_AWAITING_TERMINAL)
        return ssh->asked_ms + TERMINAL_CHECK_MS;
    return fmin(transport->state == TRANSPORT_CONNECTING ? ssh->deadline_ms : INFINITY,
                ssh->child ? coprocess_deadline_ms(ssh->child) : INFINITY);
}

static void ssh_release(struct transport *transport) {
    struct ssh_transport *ssh = (struct ssh_transport *)transport;
    dial_free(ssh->dial);
    coprocess_free(ssh->child);
    release_terminal(ssh);
    ssh_target_free(ssh->target);
    ssh_options_release(&ssh->options);
    ssh_request_release(&ssh->request);
    buf_release(&ssh->resolved);
    free(ssh->command);
    free(ssh->program);
}

static char *find_program(const struct ssh_request *request) {
    AUTO_FREE char *user = ssh_local_user(); /* ssh refuses to run for a user without a name */
    return request->program ? xstrdup(request->program) : user ? process_find("ssh") : NULL;
}

static bool read_host(struct ssh_transport *ssh, const struct host *host, struct error *err) {
    if (!ssh_request_init(&ssh->request, host, err))
        return false;
    ssh->program = find_program(&ssh->request);
    const char *config_file = ssh_request_read_arguments(&ssh->request, &ssh->options);
    if (!ssh->program && config_file && strcasecmp(config_file, "none") != 0)
        ssh_options_need_openssh(&ssh->options, "only it can read '%s'", config_file);
    return ssh_target_new(&ssh->request, &ssh->options, &ssh->target, err);
}

bool ssh_transport_new(const struct host *host, enum route_kind route, const char *script,
                       bool interactive, struct transport **out, struct error *err) {
    static const struct transport_ops ops = {ssh_step, ssh_watch, ssh_deadline_ms, ssh_release};
    AUTO_FREE struct ssh_transport *ssh = xmalloc(sizeof *ssh);
    *ssh = (struct ssh_transport){.base.ops = &ops, .route = route, .interactive = interactive};
    if (!read_host(ssh, host, err)) {
        ssh_release(&ssh->base);
        return false;
    }
    /* A stand-in for ssh that the user insists on need not know -G. */
    bool asks = ssh->program && !(ssh->request.program && route == ROUTE_OPENSSH);
    ssh->phase = asks ? PHASE_UNRESOLVED : PHASE_RESOLVED;
    ssh->command = xprintf("/bin/sh -c '%s'", script);
    ssh->base.description = xstrdup("SSH");
    ssh->base.endpoint = asks ? xstrdup("ssh -G") : first_hop(ssh);
    *out = &TAKE(ssh)->base;
    return true;
}
