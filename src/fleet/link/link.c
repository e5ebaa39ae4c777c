#include "fleet/link/link.h"

#include "base/clock.h"
#include "base/rng.h"
#include "base/text.h"
#include "fleet/link/bootstrap.h"
#include "fleet/link/handshake_limit.h"
#include "fleet/link/link_settings.h"
#include "fleet/link/link_talk.h"
#include "protocol/greeting.h"
#include "protocol/wire.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_ATTEMPTS = 5, /* a busy sshd looks like a dead one, but a dead one should fail soon */
    FIRST_ATTEMPTS_MS = 5000,
    MIN_PAUSE_MS = 50,
    MAX_PAUSE_MS = 10000,
    STEADY_MS = 30000,  /* a connection that lasted this long has worked */
    ANSWER_MS = 300000, /* for a host that is alive but answers nothing */
    KEPT_BUFFER_BYTES = 64 << 10,
};

enum link_state {
    LINK_PAUSED, /* before an attempt */
    LINK_QUEUED, /* for a turn at the endpoint */
    LINK_CONNECTING,
    LINK_STARTING, /* the bootstrap */
    LINK_OPEN,
    LINK_FAILED,
};

struct link {
    const struct host *host;
    struct link_options options;
    struct link_settings settings;
    struct talk talk;
    enum link_state state;
    bool step_is_due; /* a step is due whatever poll() says */

    /* One connection. */
    struct transport *transport;
    struct handshake_limit *handshake_limit;
    json_t *greeting;
    struct bootstrap bootstrap;
    struct buf incoming, outgoing;
    double began_ms, heard_ms, beat_ms, advanced_ms;

    /* The attempts since a connection last worked. */
    int failures;
    double failing_since_ms, attempts_ms, resume_ms;
    bool distrusts_payload;
};

static double timeout_ms(const struct link *link) {
    return link->settings.timeout_s * 1e3;
}

static void disconnect(struct link *link) {
    handshake_limit_exit(link->handshake_limit, link, false);
    transport_free(TAKE(link->transport));
    json_decref(TAKE(link->greeting));
    bootstrap_release(&link->bootstrap);
    buf_release(&link->incoming);
    buf_release(&link->outgoing);
    talk_restart(&link->talk);
}

static void fail(struct link *link, const struct error *err) {
    disconnect(link);
    talk_fail(&link->talk, err);
    link->state = LINK_FAILED;
}

static bool may_retry(const struct link *link) {
    if (link->talk.facts)
        return clock_ms() < link->failing_since_ms + link->options.reconnect_s * 1e3;
    if (link->state == LINK_OPEN && link->failures == 1)
        return true; /* the host is fit to run a relay, however long that one was silent */
    return link->failures < FIRST_ATTEMPTS && link->attempts_ms < FIRST_ATTEMPTS_MS;
}

static void pause_before_retry(struct link *link) {
    struct rng jitter = {rng_entropy()};
    double pause_ms = fmin(ldexp(MIN_PAUSE_MS, MIN(link->failures, 16)), MAX_PAUSE_MS);
    disconnect(link);
    link->resume_ms = clock_ms() + pause_ms * (0.25 + 0.75 * rng_unit(&jitter));
    link->state = LINK_PAUSED;
}

/* Decides between another attempt and the end of the link. */
static void handle_failure(struct link *link, struct error *err) {
    bool may_be_damaged = link->bootstrap.stage == BOOTSTRAP_STARTING && !link->distrusts_payload;
    if (err->kind != ERROR_TRANSIENT && !may_be_damaged)
        return fail(link, err);
    link->distrusts_payload |= may_be_damaged;
    bool excused = handshake_limit_exit(link->handshake_limit, link, true) || may_be_damaged;
    if (!link->failures)
        link->failing_since_ms = clock_ms();
    if (!excused || link->talk.facts) {
        link->failures++;
        link->attempts_ms += clock_ms() - link->began_ms;
    }
    if (!excused && !may_retry(link)) {
        if (link->talk.facts && link->failures > 1)
            error_wrap(err, "no connection for %s",
                       text_of_seconds((clock_ms() - link->failing_since_ms) / 1e3).text);
        return fail(link, err);
    }
    if (link->talk.facts && link->state == LINK_OPEN)
        talk_note(&link->talk, "notice", "reconnecting: %s", err->message);
    else
        talk_note(&link->talk, "detail", "trying again: %s", err->message);
    pause_before_retry(link);
}

static json_t *make_greeting(const struct link *link) {
    return greeting_to_json(&(struct greeting){
        .limits = link->settings.limits,
        .timeout_s = link->settings.timeout_s,
        .lost_after_s = link->settings.lost_after_s,
        .facts = !link->talk.facts,
        .gpus = !link->options.skip_gpus,
        .toolchains = !link->options.skip_toolchains,
        .survey = !link->options.skip_survey,
    });
}

static bool prepare_attempt(struct link *link, struct error *err) {
    link->began_ms = clock_ms();
    link->greeting = make_greeting(link);
    link->bootstrap = (struct bootstrap){
        .workdir = json_get_text(link->settings.limits, "workdir", NULL),
        .env = link->settings.env,
        .greeting = link->greeting,
        .push = link->distrusts_payload,
    };
    AUTO_FREE char *command = bootstrap_command(&link->bootstrap);
    if (!transport_new(link->host, command, link->options.interactive, &link->transport, err))
        return false;
    link->state = LINK_QUEUED;
    handshake_limit_move(&link->handshake_limit, link, transport_endpoint(link->transport));
    return true;
}

static void note_relay_ready(struct link *link) {
    const struct bootstrap *bootstrap = &link->bootstrap;
    if (bootstrap->faults.length)
        talk_note(&link->talk, "detail", "passed over:%s", bootstrap->faults.data);
    if (bootstrap->pushes)
        talk_note(&link->talk, "detail", "pushed the payload (%s)",
                  text_of_bytes((double)bootstrap->payload.size_bytes).text);
    talk_note(&link->talk, link->talk.facts ? "notice" : "detail", "%s in %.0f ms, by %s",
              link->talk.facts ? "reconnected" : "connected", clock_ms() - link->began_ms,
              transport_describe(link->transport));
}

static bool start_relay(struct link *link, struct error *err) {
    if (!bootstrap_step(&link->bootstrap, &link->incoming, &link->outgoing, err))
        return false;
    if (link->bootstrap.stage == BOOTSTRAP_DONE) {
        note_relay_ready(link);
        link->state = LINK_OPEN;
        link->distrusts_payload = false;
        link->beat_ms = link->advanced_ms = clock_ms();
    }
    return true;
}

static bool hear_frames(struct link *link, struct error *err) {
    struct wire_frame frame;
    enum wire_result result;
    while ((result = wire_take(&link->incoming, WIRE_MAX_NEWS_BYTES, &frame, err)) == WIRE_TAKEN) {
        AUTO_JSON json_t *message = NULL;
        if (frame.type != WIRE_BEAT &&
            !(wire_read_message(&frame, &message, err) && talk_hear(&link->talk, message, err)))
            break;
    }
    if (result == WIRE_INCOMPLETE)
        return true;
    error_wrap(err, "the host sent garbage");
    return error_hint(err, "check that nothing its shell starts at login goes on printing");
}

static void send_frames(struct link *link) {
    double now_ms = clock_ms();
    talk_send(&link->talk, &link->outgoing);
    if (now_ms >= link->beat_ms + timeout_ms(link) / WIRE_BEATS_PER_TIMEOUT) {
        if (!link->outgoing.length)
            wire_put_beat(&link->outgoing);
        link->beat_ms = now_ms;
    }
    if (link->talk.facts && (link->talk.advanced || now_ms > link->began_ms + STEADY_MS))
        link->failures = 0;
    if (link->talk.advanced || (link->talk.facts && !talk_is_waiting(&link->talk)))
        link->advanced_ms = now_ms;
    link->talk.advanced = false;
}

/* What the host last said, for an error. */
static char *last_words(const struct link *link) {
    enum { SHOWN_BYTES = 600 };
    const char *errors = transport_stderr(link->transport);
    errors += strlen(errors) - MIN(strlen(errors), SHOWN_BYTES);
    bool talking = link->state == LINK_OPEN;
    AUTO_FREE char *all = xprintf("%s%.300s %s", talking ? "" : buf_text(&link->bootstrap.noise),
                                  talking ? "" : buf_text(&link->incoming), errors);
    const char *words = text_trim(all);
    return xprintf("%s%s", *words ? ": " : "", words);
}

static bool explain_close(struct link *link, struct error *err) {
    AUTO_FREE char *words = last_words(link);
    if (link->bootstrap.stage == BOOTSTRAP_LOGIN) {
        error_set(err, link->talk.facts ? ERROR_TRANSIENT : ERROR_HOST,
                  "the login ended without running /bin/sh%s", words);
        return error_hint(err, "the account must be able to run commands, as in `ssh HOST true`");
    }
    if (link->bootstrap.stage == BOOTSTRAP_STARTING)
        return error_set(err, ERROR_TRANSIENT, "the payload did not start%s", words);
    return error_set(err, ERROR_TRANSIENT, "the connection closed%s", words);
}

/* The facts of a cluster's nodes may have to wait in its queue. */
static bool awaits_scheduler(const struct link *link) {
    return !link->talk.facts &&
           text_equal(json_get_text(link->settings.limits, "launcher", ""), "slurm");
}

static bool check_deadlines(const struct link *link, struct error *err) {
    double now_ms = clock_ms();
    if (now_ms >= link->heard_ms + timeout_ms(link)) {
        AUTO_FREE char *words = last_words(link);
        error_set(err, ERROR_TRANSIENT, "the host was silent for %s%s",
                  text_of_seconds(link->settings.timeout_s).text, words);
        return error_hint(err, "if it is only slow, raise its tunectl_link_timeout");
    }
    if (link->state == LINK_OPEN && now_ms >= link->advanced_ms + ANSWER_MS &&
        !awaits_scheduler(link))
        return error_set(err, ERROR_HOST, "the host answered nothing for %s",
                         text_of_seconds(ANSWER_MS / 1e3).text);
    return true;
}

/* Hundreds of idle links should not each keep the room that an upload took. */
static void shrink_if_empty(struct buf *buf) {
    if (!buf->length && buf->capacity + buf->consumed > KEPT_BUFFER_BYTES)
        buf_release(buf);
}

static bool exchange(struct link *link, struct error *err) {
    size_t heard_before = link->incoming.length, unsent_before = link->outgoing.length;
    enum bootstrap_stage stage_before = link->bootstrap.stage;
    struct error cause = {0};
    enum transport_state state =
        transport_step(link->transport, &link->outgoing, &link->incoming, &cause);
    if (state == TRANSPORT_CONNECTING) {
        if (handshake_limit_move(&link->handshake_limit, link, transport_endpoint(link->transport)))
            link->state = LINK_QUEUED;
        return true;
    }
    if (link->state == LINK_CONNECTING && state != TRANSPORT_FAILED) {
        handshake_limit_exit(link->handshake_limit, link, false);
        link->state = LINK_STARTING;
        link->heard_ms = clock_ms();
    }
    /* Before the relay runs, only progress counts: a login may chatter for ever. */
    if (link->state == LINK_OPEN ? link->incoming.length > heard_before
                                 : link->outgoing.length < unsent_before)
        link->heard_ms = clock_ms();
    if (link->state == LINK_STARTING && !start_relay(link, err))
        return false;
    if (link->bootstrap.stage != stage_before)
        link->heard_ms = clock_ms();
    if (link->state == LINK_OPEN && !hear_frames(link, err))
        return false;

    if (state == TRANSPORT_CLOSED)
        return explain_close(link, err);
    if (state == TRANSPORT_FAILED) {
        *err = cause;
        return false;
    }
    if (link->state == LINK_OPEN)
        send_frames(link);
    shrink_if_empty(&link->outgoing);
    return check_deadlines(link, err);
}

static bool advance(struct link *link, struct error *err) {
    if (link->state == LINK_PAUSED && clock_ms() >= link->resume_ms && !prepare_attempt(link, err))
        return false;
    if (link->state == LINK_QUEUED &&
        (!link->handshake_limit || handshake_limit_enter(link->handshake_limit, link))) {
        link->state = LINK_CONNECTING;
        link->began_ms = clock_ms();
    }
    return link->state < LINK_CONNECTING || link->state == LINK_FAILED || exchange(link, err);
}

void link_step(struct link *link) {
    struct error err = {0};
    link->step_is_due = false;
    if (!advance(link, &err))
        handle_failure(link, &err);
}

struct link *link_new(const struct host *host, const struct link_options *options) {
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){.host = host, .options = *options};
    talk_init(&link->talk);
    struct error err;
    if (!link_settings_read(host, &link->settings, &err))
        fail(link, &err);
    return link;
}

void link_free(struct link *link) {
    if (!link)
        return;
    disconnect(link);
    handshake_limit_move(&link->handshake_limit, link, NULL);
    talk_release(&link->talk);
    link_settings_release(&link->settings);
    free(link);
}

size_t link_watch(const struct link *link, struct pollfd fds[TRANSPORT_MAX_FDS]) {
    if (!link->transport || link->state == LINK_QUEUED)
        return 0;
    return transport_watch(link->transport, link->outgoing.length > 0, fds);
}

double link_deadline_ms(const struct link *link) {
    if (link->step_is_due || json_array_size(link->talk.news))
        return 0;
    if (link->state == LINK_FAILED)
        return INFINITY;
    if (link->state == LINK_PAUSED)
        return link->resume_ms;
    if (link->state == LINK_QUEUED)
        return handshake_limit_opens_ms(link->handshake_limit);
    double deadline_ms = transport_deadline_ms(link->transport);
    if (link->state != LINK_CONNECTING)
        deadline_ms = fmin(deadline_ms, link->heard_ms + timeout_ms(link));
    if (link->state == LINK_OPEN)
        deadline_ms = fmin(deadline_ms, link->beat_ms + timeout_ms(link) / WIRE_BEATS_PER_TIMEOUT);
    return deadline_ms;
}

json_t *link_take_news(struct link *link) {
    return talk_take_news(&link->talk);
}

void link_offer_file(struct link *link, const char *sha256, const char *local_path) {
    uploads_offer_file(&link->talk.uploads, sha256, local_path);
}

void link_request(struct link *link, json_t *request) {
    if (link->state == LINK_FAILED) {
        json_decref(request);
        return;
    }
    talk_ask(&link->talk, request);
    link->step_is_due = true;
}

bool link_is_idle(const struct link *link) {
    return !talk_is_waiting(&link->talk) && !json_array_size(link->talk.held);
}

bool link_is_up(const struct link *link) {
    return link->state == LINK_OPEN;
}
