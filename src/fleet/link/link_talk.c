#include "fleet/link/link_talk.h"

#include "base/text.h"
#include "fleet/link/link.h"
#include "fleet/link/link_toolkit.h"
#include "protocol/wire.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NOTES = 100, MAX_UPLOAD_ROUNDS = 2 };

enum ask_state {
    ASK_UNSENT,
    ASK_SENT,
    ASK_UPLOADING, /* to be sent again after the blobs that it needs */
    ASK_FOLLOWING, /* answered, and kept for its events */
};

struct open_request {
    json_t *request; /* with the `tag` that its answers carry */
    enum ask_state state;
    int upload_rounds;
};

static const struct {
    const char *request, *answer;
} answers[] = {
    {"describe", "toolchains"}, {"submit", "submitted"}, {"follow", "following"},
    {"status", "status"},       {"post", "posted"},      {"release", "released"},
    {"clean", "cleaned"},
};

static bool ask_is(const struct open_request *ask, const char *name) {
    return text_equal(json_get_text(ask->request, "request", ""), name);
}

static const char *stream_of(const struct open_request *ask) {
    return json_get_text(ask->request, "stream", NULL);
}

static const char *answer_to(const struct open_request *ask) {
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        if (ask_is(ask, answers[i].request))
            return answers[i].answer;
    return NULL;
}

static void drop(struct talk *talk, struct open_request *ask) {
    json_decref(ask->request);
    talk->ask_count--;
    memmove(ask, ask + 1, (talk->asks + talk->ask_count - ask) * sizeof *ask);
}

void talk_init(struct talk *talk) {
    *talk = (struct talk){.news = json_array(), .held = json_array()};
}

void talk_release(struct talk *talk) {
    while (talk->ask_count)
        drop(talk, &talk->asks[talk->ask_count - 1]);
    free(talk->asks);
    uploads_release(&talk->uploads);
    json_decref(talk->news);
    json_decref(talk->held);
    json_decref(talk->facts);
}

static void stop_following(struct talk *talk, const char *stream) {
    for (size_t i = talk->ask_count; i-- > 0;)
        if (ask_is(&talk->asks[i], "follow") && text_equal(stream_of(&talk->asks[i]), stream))
            drop(talk, &talk->asks[i]);
}

void talk_ask(struct talk *talk, json_t *request) {
    struct open_request ask = {.request = json_copy(request)};
    json_decref(request);
    json_set_int(ask.request, "tag", ++talk->last_tag);
    if (ask_is(&ask, "follow") || ask_is(&ask, "release"))
        stop_following(talk, stream_of(&ask));
    *APPEND(talk->asks, talk->ask_count) = ask;
}

bool talk_is_waiting(const struct talk *talk) {
    for (size_t i = 0; i < talk->ask_count; i++)
        if (talk->asks[i].state != ASK_FOLLOWING)
            return true;
    return false;
}

/* The subject comes from the request, so that a host cannot speak for another's stream. */
static void deliver(struct talk *talk, const struct open_request *ask, json_t *news) {
    static const char *const subjects[] = {"stream", "id"};
    json_object_del(news, "tag");
    for (size_t i = 0; i < ARRAY_LEN(subjects); i++) {
        json_object_del(news, subjects[i]);
        json_set_shared(news, subjects[i], json_object_get(ask->request, subjects[i]));
    }
    json_array_append(talk->facts ? talk->news : talk->held, news);
    talk->advanced = true;
}

static void refuse(struct talk *talk, struct open_request *ask, const struct error *err) {
    AUTO_JSON json_t *news = json_pack("{ss}", "news", "refused");
    json_set_shared(news, "request", json_object_get(ask->request, "request"));
    json_set_error(news, err);
    deliver(talk, ask, news);
    drop(talk, ask);
}

static bool waits_for_submit(const struct talk *talk, const struct open_request *ask) {
    for (const struct open_request *earlier = talk->asks; earlier < ask; earlier++)
        if (ask_is(earlier, "submit") && text_equal(stream_of(earlier), stream_of(ask)))
            return true;
    return false;
}

static bool can_send(const struct talk *talk, const struct open_request *ask) {
    if (ask->state == ASK_UPLOADING)
        return !uploads_are_pending(&talk->uploads);
    return ask->state == ASK_UNSENT && !waits_for_submit(talk, ask);
}

void talk_send(struct talk *talk, struct buf *outgoing) {
    size_t before = outgoing->length;
    uploads_send(&talk->uploads, outgoing);
    talk->advanced |= outgoing->length > before;
    for (size_t i = 0; i < talk->ask_count;) {
        struct open_request *ask = &talk->asks[i];
        if (!can_send(talk, ask)) {
            i++;
        } else if (wire_put_message(outgoing, ask->request, WIRE_MAX_REQUEST_BYTES)) {
            ask->state = ASK_SENT;
        } else {
            struct error err;
            error_set(&err, ERROR_USAGE, "the request is larger than the limit of %s",
                      text_of_bytes(WIRE_MAX_REQUEST_BYTES).text);
            error_hint(&err, "tune fewer kernels or shapes in one run");
            refuse(talk, ask, &err);
        }
    }
}

static bool queue_missing(struct talk *talk, struct open_request *ask, const json_t *blobs,
                          struct error *err) {
    if (++ask->upload_rounds > MAX_UPLOAD_ROUNDS)
        return error_set(err, ERROR_HOST, "the host does not keep the files that it is sent");
    for (size_t i = 0; i < json_array_size(blobs); i++) {
        const char *sha256 = json_string_value(json_array_get(blobs, i));
        if (!uploads_queue(&talk->uploads, sha256 ? sha256 : "", err))
            return false;
    }
    ask->state = ASK_UPLOADING;
    return true;
}

/* Asks again with this machine's NVRTC, or adds to `refusal` why that cannot be done. */
static bool resend_with_toolkit(struct talk *talk, struct open_request *ask, const char *machine,
                                struct error *refusal) {
    const json_t *toolkit = NULL;
    struct error cause;
    if (!machine || !ask_is(ask, "describe") || json_object_get(ask->request, "toolkit"))
        return false;
    if (!toolkit_offer(machine, &talk->uploads, &toolkit, &cause)) {
        struct error told = *refusal;
        error_set(refusal, told.kind, "%s, and NVRTC cannot be sent: %s", told.message,
                  cause.message);
        return error_hint(refusal, "%s", told.hint);
    }
    if (!talk->toolkit_offered)
        talk_note(talk, "notice", "it has no CUDA compiler: sending NVRTC %s and its headers, once",
                  json_get_text(toolkit, "version", "?"));
    talk->toolkit_offered = true;
    json_set_shared(ask->request, "toolkit", toolkit);
    ask->state = ASK_UNSENT;
    return true;
}

static void warn_of_logout(struct talk *talk, const struct open_request *ask) {
    if (ask_is(ask, "submit") && !json_get_bool(ask->request, "tied") && !talk->logout_told &&
        json_get_bool(talk->facts, "logout_kills")) {
        talk_note(talk, "warning", LINK_LOGOUT_WARNING);
        talk->logout_told = true;
    }
}

static bool hear_answer(struct talk *talk, struct open_request *ask, json_t *message,
                        struct error *err) {
    const char *name = json_get_text(message, "news", "");
    struct error refusal;
    if (text_equal(name, "refused")) {
        json_get_error(message, &refusal);
        if (!resend_with_toolkit(talk, ask, json_get_text(message, "wants_toolkit", NULL),
                                 &refusal))
            refuse(talk, ask, &refusal);
    } else if (text_equal(name, "missing")) {
        if (!queue_missing(talk, ask, json_object_get(message, "blobs"), &refusal))
            refuse(talk, ask, &refusal);
    } else if (!text_equal(name, answer_to(ask))) {
        return error_set(err, ERROR_HOST, "'%.40s' where '%s' was due", name, answer_to(ask));
    } else if (ask_is(ask, "follow")) {
        ask->state = ASK_FOLLOWING;
    } else {
        warn_of_logout(talk, ask);
        deliver(talk, ask, message);
        drop(talk, ask);
    }
    return true;
}

static bool hear_journal(struct talk *talk, struct open_request *ask, json_t *message,
                         struct error *err) {
    const char *name = json_get_text(message, "news", "");
    const json_t *event = json_object_get(message, "event");
    bool lost = text_equal(name, "lost");
    int64_t due = json_get_int(ask->request, "after", 0) + 1;
    if (text_equal(name, "queued") && due == 1) {
        deliver(talk, ask, message);
        return true;
    }
    if (!lost && (!text_equal(name, "event") || json_get_int(event, "seq", 0) != due ||
                  !text_equal(json_get_text(event, "stream", ""), stream_of(ask))))
        return error_set(err, ERROR_HOST, "'%.40s' where event %lld of the job was due", name,
                         (long long)due);
    json_set_int(ask->request, "after", due);
    deliver(talk, ask, message);
    if (lost || text_equal(json_get_text(event, "event", ""), "end"))
        drop(talk, ask);
    return true;
}

static bool hear_facts(struct talk *talk, json_t *message, struct error *err) {
    json_t *facts = json_object_get(message, "facts");
    if (talk->facts || !json_is_object(facts))
        return error_set(err, ERROR_HOST, "facts that were not asked for");
    talk->facts = json_incref(facts);
    json_array_append(talk->news, message);
    json_array_extend(talk->news, talk->held);
    json_array_clear(talk->held);
    talk->advanced = true;
    return true;
}

static bool hear_note(struct talk *talk, const json_t *message, struct error *err) {
    if (++talk->notes > MAX_NOTES)
        return error_set(err, ERROR_HOST, "more than the limit of %d notes", MAX_NOTES);
    talk_note(talk, json_get_text(message, "level", "detail"), "%s",
              json_get_text(message, "message", ""));
    return true;
}

bool talk_hear(struct talk *talk, json_t *message, struct error *err) {
    const char *name = json_get_text(message, "news", "");
    if (text_equal(name, "facts"))
        return hear_facts(talk, message, err);
    if (text_equal(name, "note"))
        return hear_note(talk, message, err);
    int64_t tag = json_get_int(message, "tag", 0);
    for (size_t i = 0; i < talk->ask_count; i++) {
        struct open_request *ask = &talk->asks[i];
        if (json_get_int(ask->request, "tag", 0) != tag)
            continue;
        if (ask->state == ASK_SENT)
            return hear_answer(talk, ask, message, err);
        if (ask->state == ASK_FOLLOWING && talk->facts)
            return hear_journal(talk, ask, message, err);
        return error_set(err, ERROR_HOST, "'%.40s' out of turn", name);
    }
    /* A `follow` that was replaced or released may still have news on the way. */
    bool of_journal = text_equal(name, "following") || text_equal(name, "queued") ||
                      text_equal(name, "event") || text_equal(name, "lost");
    if (of_journal && tag > 0 && tag <= talk->last_tag)
        return true;
    return error_set(err, ERROR_HOST, "'%.40s', which was not asked for", name);
}

void talk_restart(struct talk *talk) {
    for (size_t i = 0; i < talk->ask_count; i++)
        talk->asks[i] = (struct open_request){.request = talk->asks[i].request};
    uploads_forget_queue(&talk->uploads);
    talk->notes = 0;
}

void talk_note(struct talk *talk, const char *level, const char *format, ...) {
    char text[sizeof((struct error){0}).message];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_array_append_new(talk->news, json_pack("{ss so so}", "news", "note", "level",
                                                json_text(level), "message", json_text(text)));
}

void talk_fail(struct talk *talk, const struct error *err) {
    while (talk->ask_count)
        drop(talk, &talk->asks[talk->ask_count - 1]);
    json_t *news = json_pack("{ss}", "news", "failed");
    json_set_error(news, err);
    json_array_append_new(talk->news, news);
}

json_t *talk_take_news(struct talk *talk) {
    json_t *news = json_incref(json_array_get(talk->news, 0));
    json_array_remove(talk->news, 0);
    return news;
}
