#include "transport/ssh/dial.h"

#include "transport/ssh/handshake.h"
#include "transport/ssh/login.h"
#include "transport/ssh/ssh_failure.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

enum { STACK_BYTES = 1 << 20, LOGIN_TIMEOUT_MS = 60000 };

struct dial {
    struct ssh_target *target;
    char *command;
    bool may_prompt, has_openssh;
    int finished; /* an eventfd */
    pthread_t thread;
    bool joined;

    /* The thread's, until there is an outcome. */
    struct ssh_session *session;
    struct error failure;
    const char *reason;

    pthread_mutex_t lock;
    int socket;
    bool abandoned; /* then the thread frees the dial */
    enum dial_outcome outcome;
};

/* Replaces the socket where dial_free() can shut it down. False if that has been called. */
static bool use_socket(struct dial *dial, int socket) {
    pthread_mutex_lock(&dial->lock);
    fd_close(&dial->socket);
    dial->session->socket = dial->socket = socket;
    bool wanted = !dial->abandoned;
    pthread_mutex_unlock(&dial->lock);
    return wanted;
}

/* Gives 0, or the cause as errno. */
static int connect_to(struct dial *dial, const struct addrinfo *address, double timeout_s) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    if (!use_socket(dial, fd))
        return ECANCELED;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
        return errno;
    struct pollfd writable = {.fd = fd, .events = POLLOUT};
    if (TEMP_FAILURE_RETRY(poll(&writable, 1, (int)(timeout_s * 1e3))) <= 0)
        return ETIMEDOUT;
    int cause = 0;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause}) ? errno : cause;
}

static bool open_socket(struct dial *dial, struct error *err) {
    const struct ssh_target *target = dial->target;
    char port[16];
    snprintf(port, sizeof port, "%d", target->port);
    struct addrinfo *addresses = NULL;
    struct addrinfo hints = {.ai_family = target->family, .ai_socktype = SOCK_STREAM};
    int problem = getaddrinfo(target->hostname, port, &hints, &addresses);
    if (problem != 0) {
        AUTO_FREE char *cause =
            xprintf("cannot resolve '%s': %s", target->hostname, gai_strerror(problem));
        return ssh_fail_to_resolve(target, cause, err);
    }
    int cause = EHOSTUNREACH;
    for (const struct addrinfo *address = addresses; address && cause; address = address->ai_next)
        cause = connect_to(dial, address, target->timeout_s / (address->ai_next ? 3 : 1));
    freeaddrinfo(addresses);
    return !cause || ssh_fail_to_connect(target, strerror(cause), err);
}

static enum dial_outcome give_way(struct dial *dial, enum dial_outcome outcome,
                                  const char *reason) {
    dial->reason = reason;
    return dial->failure.kind == ERROR_TRANSIENT ? DIAL_FAILED : outcome;
}

static enum dial_outcome start_command(struct dial *dial) {
    if (session_start(dial->session, dial->command))
        return DIAL_CONNECTED;
    int code = libssh2_session_last_errno(dial->session->ssh);
    bool passing = dial->session->broken || code == LIBSSH2_ERROR_TIMEOUT;
    error_set(&dial->failure, passing ? ERROR_TRANSIENT : ERROR_HOST,
              "cannot run a command on '%s': %s", dial->target->label,
              session_problem(dial->session));
    return DIAL_FAILED;
}

static enum dial_outcome reach_command(struct dial *dial) {
    const struct ssh_target *target = dial->target;
    struct error *err = &dial->failure;
    SCOPED(known_hosts) *known = NULL;
    if (!known_hosts_load(&target->known_hosts, target->key_host, target->key_port, &known, err))
        return DIAL_FAILED;
    SCOPED(login) *login = login_new(dial->session, target);
    const char *reason = handshake_likes_openssh(known);
    reason = reason ? reason : login_likes_openssh(login);
    if (reason && dial->has_openssh)
        return give_way(dial, DIAL_UNSUITED, reason);

    if (!open_socket(dial, err))
        return DIAL_FAILED;
    libssh2_session_set_timeout(dial->session->ssh, (long)(target->timeout_s * 1e3));
    if (!handshake_run(dial->session, target, known, err))
        return give_way(dial, DIAL_UNSUITED, "libssh2 and the host agree on no algorithms");
    enum key_verdict verdict;
    if (!handshake_check_key(dial->session, target, known, &verdict, err))
        return DIAL_FAILED;
    libssh2_session_set_timeout(dial->session->ssh, LOGIN_TIMEOUT_MS);
    struct login_rules rules = {dial->may_prompt, .may_send_password = verdict != KEY_CHANGED};
    if (!login_run(login, rules, err))
        return give_way(dial, DIAL_DENIED, "libssh2 could not log in");
    return start_command(dial);
}

static void destroy(struct dial *dial) {
    session_free(dial->session);
    fd_close(&dial->socket);
    fd_close(&dial->finished);
    ssh_target_free(dial->target);
    pthread_mutex_destroy(&dial->lock);
    free(dial->command);
    free(dial);
}

static void *run_thread(void *argument) {
    struct dial *dial = argument;
    dial->session = session_new();
    enum dial_outcome outcome = reach_command(dial);
    pthread_mutex_lock(&dial->lock);
    dial->outcome = outcome;
    bool abandoned = dial->abandoned;
    eventfd_write(dial->finished, 1);
    pthread_mutex_unlock(&dial->lock);
    if (abandoned)
        destroy(dial);
    return NULL;
}

/* Signals are the loop's business, so the thread starts with all of them blocked. */
static int start_thread(struct dial *dial) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(&dial->thread, &attributes, run_thread, dial);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return problem;
}

bool dial_new(const struct dial_plan *plan, struct dial **out, struct error *err) {
    struct dial *dial = xmalloc(sizeof *dial);
    *dial = (struct dial){.target = ssh_target_share(plan->target),
                          .command = xstrdup(plan->command),
                          .may_prompt = plan->may_prompt,
                          .has_openssh = plan->has_openssh,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .socket = -1};
    dial->finished = eventfd(0, EFD_CLOEXEC);
    int problem = dial->finished < 0 ? errno : start_thread(dial);
    if (problem) {
        destroy(dial);
        errno = problem;
        return error_errno(err, "cannot start a connection to '%s'", plan->target->label);
    }
    *out = dial;
    return true;
}

void dial_free(struct dial *dial) {
    if (!dial)
        return;
    pthread_mutex_lock(&dial->lock);
    bool pending = dial->abandoned = dial->outcome == DIAL_PENDING;
    if (pending) {
        shutdown(dial->socket, SHUT_RDWR);
        pthread_detach(dial->thread);
    }
    pthread_mutex_unlock(&dial->lock);
    if (pending)
        return;
    if (!dial->joined)
        pthread_join(dial->thread, NULL);
    destroy(dial);
}

int dial_fd(const struct dial *dial) {
    return dial->finished;
}

enum dial_outcome dial_outcome(struct dial *dial, struct error *err) {
    pthread_mutex_lock(&dial->lock);
    enum dial_outcome outcome = dial->outcome;
    pthread_mutex_unlock(&dial->lock);
    if (outcome != DIAL_PENDING && !dial->joined) {
        dial->joined = pthread_join(dial->thread, NULL) == 0;
        fd_close(&dial->finished);
    }
    if (outcome != DIAL_PENDING && outcome != DIAL_CONNECTED)
        *err = dial->failure;
    return outcome;
}

struct ssh_session *dial_session(const struct dial *dial) {
    return dial->session;
}

const char *dial_reason(const struct dial *dial) {
    return dial->reason;
}
