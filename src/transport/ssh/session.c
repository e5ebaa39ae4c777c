#include "transport/ssh/session.h"

#include "base/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

enum {
    CHUNK_BYTES = 32 * 1024,
    STEP_BYTES = 512 * 1024,
    MAX_UNSENT_BYTES = 128 * 1024,
    MIN_PACE_BYTES = 192 * 1024,
    LINE_BYTES_PER_MS = 64 * 1024,
    MAX_OVERHEAD_BYTES = 16 << 20,
};

static ssize_t with_errno(ssize_t count) {
    return count < 0 ? -errno : count;
}

static ssize_t note_failure(struct ssh_session *session, ssize_t count) {
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return -EAGAIN;
    session->broken = count == 0 ? ECONNRESET : errno;
    return -session->broken;
}

/* Once libssh2 has sent part of a packet, it can do nothing else until it has sent the rest, not
 * even grant the window that a host waits for. So here every packet is taken whole. */
static LIBSSH2_SEND_FUNC(send_packet) {
    (void)flags;
    struct ssh_session *session = *abstract;
    if (socket != session->socket) /* the agent's */
        return with_errno(send(socket, buffer, length, MSG_NOSIGNAL));
    if (!session->stepping) {
        if (session->broken)
            return -session->broken;
        ssize_t count = send(session->socket, buffer, length, MSG_NOSIGNAL);
        return count > 0 ? count : note_failure(session, count);
    }
    buf_append(&session->unsent, buffer, length);
    return (ssize_t)length;
}

static ssize_t receive(struct ssh_session *session, void *buffer, size_t length) {
    if (session->undelivered > MAX_OVERHEAD_BYTES || session->unsent.length > MAX_OVERHEAD_BYTES)
        session->broken = EPROTO;
    if (session->broken)
        return -session->broken;
    if (!session->read_budget)
        return -EAGAIN;
    ssize_t count = recv(session->socket, buffer, MIN(length, session->read_budget), 0);
    if (count <= 0)
        return note_failure(session, count);
    session->read_budget -= count;
    session->undelivered += count;
    /* Without a terminal sshd leaves Nagle's algorithm on, so its next small packet waits for our
     * acknowledgement, which Linux would delay by 40 ms. The setting does not last. */
    if (length > 1)
        setsockopt(session->socket, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    return count;
}

/* An error would hide the output that libssh2 still holds, so a step is not told of one. */
static LIBSSH2_RECV_FUNC(receive_bytes) {
    struct ssh_session *session = *abstract;
    if (socket != session->socket) { /* the agent's, where libssh2 would spin at its end */
        ssize_t count = recv(socket, buffer, length, flags);
        return count == 0 && length ? -ECONNRESET : with_errno(count);
    }
    ssize_t count = receive(session, buffer, length);
    return count < 0 && session->stepping ? -EAGAIN : count;
}

static void start_library(void) {
    /* A thread may still be in a handshake when the program exits. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    if (libssh2_init(0) != 0)
        abort();
}

struct ssh_session *session_new(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    struct ssh_session *session = xmalloc(sizeof *session);
    *session = (struct ssh_session){.socket = -1, .read_budget = SIZE_MAX};
    session->ssh = libssh2_session_init_ex(NULL, NULL, NULL, session);
    if (!session->ssh)
        abort();
#if LIBSSH2_VERSION_NUM >= 0x010b01
    libssh2_session_callback_set2(session->ssh, LIBSSH2_CALLBACK_SEND,
                                  (libssh2_cb_generic *)send_packet);
    libssh2_session_callback_set2(session->ssh, LIBSSH2_CALLBACK_RECV,
                                  (libssh2_cb_generic *)receive_bytes);
#else
    libssh2_session_callback_set(session->ssh, LIBSSH2_CALLBACK_SEND, (void *)send_packet);
    libssh2_session_callback_set(session->ssh, LIBSSH2_CALLBACK_RECV, (void *)receive_bytes);
#endif
    return session;
}

static void flush(struct ssh_session *session) {
    struct buf *unsent = &session->unsent;
    if (!unsent->length || session->broken)
        return;
    ssize_t count = send(session->socket, unsent->data, unsent->length, MSG_NOSIGNAL);
    if (count > 0)
        buf_consume(unsent, count);
    else if (errno != EAGAIN && errno != EINTR)
        buf_truncate(unsent, 0); /* reading finds the break, after the host's last words */
}

void session_free(struct ssh_session *session) {
    if (!session)
        return;
    libssh2_session_set_blocking(session->ssh, 0);
    if (!session->broken && libssh2_session_hostkey(session->ssh, NULL, NULL)) {
        libssh2_session_disconnect(session->ssh, "done");
        flush(session);
    }
    session->stepping = false;
    session->broken = ESHUTDOWN; /* so that libssh2 waits for no answer */
    libssh2_session_free(session->ssh);
    buf_release(&session->unsent);
    free(session);
}

/* OpenSSH's sshd copies its whole backlog for each packet that the command has not read yet, so
 * filling its 2 MB window makes an upload several times slower. We send only what keeps the line
 * busy. Other servers may grant no more window until much of it is used. */
static size_t choose_pace(const struct ssh_session *session, double round_trip_ms) {
    const char *server = libssh2_session_banner_get(session->ssh);
    if (!server || !strstr(server, "OpenSSH") || strcasestr(server, "hpn"))
        return SIZE_MAX;
    return MIN_PACE_BYTES + (size_t)(round_trip_ms * LINE_BYTES_PER_MS);
}

bool session_start(struct ssh_session *session, const char *command) {
    session->channel = libssh2_channel_open_session(session->ssh);
    double asked_ms = clock_ms();
    if (!session->channel || libssh2_channel_exec(session->channel, command) != 0)
        return false;
    session->pace_bytes = choose_pace(session, clock_ms() - asked_ms);
    libssh2_session_set_blocking(session->ssh, 0);
    session->stepping = true;
    return true;
}

const char *session_problem(const struct ssh_session *session) {
    char *message = NULL;
    int code = libssh2_session_last_error(session->ssh, &message, NULL, 0);
    if (session->broken == EPROTO)
        return "the host sent an endless stream of needless packets";
    if (session->broken == ECONNRESET || code == LIBSSH2_ERROR_SOCKET_DISCONNECT)
        return "the host closed the connection";
    if (session->broken)
        return strerror(session->broken);
    return code == LIBSSH2_ERROR_TIMEOUT ? "timed out" : message;
}

static bool is_ahead_of_pace(struct ssh_session *session) {
    size_t window = libssh2_channel_window_write(session->channel);
    session->full_window = MAX(session->full_window, window);
    return session->full_window - window >= session->pace_bytes;
}

/* A command that has exited takes no more; that is no failure, and reading finds its end. */
static size_t write_some(struct ssh_session *session, struct buf *outgoing) {
    size_t total = 0;
    session->write_stalled = false;
    while (outgoing->length && !session->write_stalled &&
           session->unsent.length < MAX_UNSENT_BYTES) {
        ssize_t count = is_ahead_of_pace(session)
                            ? 0
                            : libssh2_channel_write(session->channel, outgoing->data,
                                                    MIN(outgoing->length, CHUNK_BYTES));
        session->write_stalled = count <= 0;
        buf_consume(outgoing, MAX(count, 0));
        total += MAX(count, 0);
    }
    return total;
}

static bool read_stream(struct ssh_session *session, int stream, struct buf *into) {
    for (;;) {
        char chunk[CHUNK_BYTES];
        ssize_t count = libssh2_channel_read_ex(session->channel, stream, chunk, sizeof chunk);
        if (count <= 0)
            return count == 0 || count == LIBSSH2_ERROR_EAGAIN;
        buf_append(into, chunk, count);
        session->undelivered = 0;
    }
}

enum transport_state session_step(struct ssh_session *session, struct buf *outgoing,
                                  struct buf *incoming, struct buf *errors) {
    session->read_budget = STEP_BYTES;
    /* Any call may take packets of any kind off the socket, where poll() would have seen them. So
     * only a round that took none proves that nothing waits inside libssh2. */
    for (size_t written = 0;;) {
        size_t budget = session->read_budget, count = write_some(session, outgoing);
        bool readable = read_stream(session, 0, incoming) &&
                        read_stream(session, SSH_EXTENDED_DATA_STDERR, errors);
        flush(session);
        if (libssh2_channel_eof(session->channel) == 1)
            return TRANSPORT_CLOSED;
        if (!readable)
            return TRANSPORT_FAILED;
        written += count;
        if (session->read_budget == budget && (!count || written >= STEP_BYTES))
            return session->broken ? TRANSPORT_FAILED : TRANSPORT_OPEN;
    }
}

struct pollfd session_watch(const struct ssh_session *session, bool has_outgoing) {
    bool writes = session->unsent.length || (has_outgoing && !session->write_stalled);
    return (struct pollfd){.fd = session->socket, .events = POLLIN | (writes ? POLLOUT : 0)};
}
