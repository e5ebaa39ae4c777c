/* One line of a host's journal. docs/protocol.md explains each field. What is read borrows its
 * texts and JSON values from the line, and comes from a host that is not trusted. */
#pragma once

#include "protocol/order.h"

enum event_kind {
    EVENT_UNKNOWN, /* of a later version */
    EVENT_START,
    EVENT_PROGRESS,
    EVENT_SHARE,
    EVENT_TRIAL,
    EVENT_RESULT,
    EVENT_FOUND,
    EVENT_FINISH,
    EVENT_NOTE,
    EVENT_WAITING,
    EVENT_PROFILE,
    EVENT_END,
};

enum note_level { NOTE_DETAIL, NOTE_NOTICE, NOTE_WARNING };
extern const char *const note_level_names[];

/* WAIT_SCHEDULER is in no journal: a batch job that has not started has none. */
enum wait_cause { WAIT_NONE, WAIT_FOREIGN_WORK, WAIT_QUEUE, WAIT_WINDOW, WAIT_SCHEDULER };
extern const char *const wait_cause_names[];

enum { NO_TUNING = -1 };

struct event {
    enum event_kind kind;
    int64_t tuning; /* or NO_TUNING */
    /* The journal adds these as it writes. */
    const char *stream;
    int64_t seq;
    double at;

    union {
        struct event_start {
            const json_t *toolchain;
            double configs;
            bool exact;
            int64_t reused;
        } start;
        struct event_progress {
            int64_t done, planned;
            enum tuning_phase { TUNING_SEARCHES, TUNING_RACES } phase;
            const char *strategy;
            bool adaptive;
        } progress;
        struct allotment share;
        /* A trial or a result, whole, since it is stored as it came: see trial.h and result.h. */
        const json_t *record;
        struct event_found {
            int64_t id, reused;
            json_t *problem;
        } found;
        struct finish finish;
        struct event_note {
            enum note_level level;
            const char *message;
        } note;
        struct event_waiting {
            enum wait_cause cause; /* WAIT_NONE once it has a device again */
            double waited_s;
            int64_t position, until; /* 0 where they do not apply */
            const char *holder, *until_local;
        } waiting;
        struct event_profile {
            double wall_ms, compile_busy_ms;
            int64_t workers;
            const json_t *phases; /* milliseconds by name */
        } profile;
        bool cancelled; /* EVENT_END */
    };
};

/* Fails with ERROR_HOST if no supervisor writes such an event. Else release it. */
MUST_USE bool event_from_json(const json_t *line, struct event *out, struct error *err);
json_t *event_to_json(const struct event *event); /* without the fields that the journal adds */
bool event_is_about_tuning(const struct event *event); /* its kind needs a `tuning` */
void event_release(struct event *event);
