#include "protocol/event.h"

#include "base/json_fields.h"

const char *const note_level_names[] = {"detail", "notice", "warning", NULL};
const char *const wait_cause_names[] = {"", "foreign_work", "queue", "window", "scheduler", NULL};
static const char *const phase_names[] = {"search", "race", NULL};
static const char *const kind_names[] = {"",        "start", "progress", "share", "trial",
                                         "result",  "found", "finish",   "note",  "waiting",
                                         "profile", "end",   NULL};

#define FIELDS(...) ((const struct json_field[]){__VA_ARGS__, {0}})

/* Each is relative to the union. */
static const struct json_field *const fields_by_kind[] = {
#define T struct event_start
    [EVENT_START] = FIELDS(JSON_FIELD(T, toolchain), JSON_FIELD(T, configs), JSON_FIELD(T, exact),
                           JSON_FIELD(T, reused)),
#undef T
#define T struct event_progress
    [EVENT_PROGRESS] =
        FIELDS(JSON_FIELD(T, done), JSON_FIELD(T, planned), JSON_ENUM(T, phase, phase_names),
               JSON_FIELD(T, strategy), JSON_FIELD(T, adaptive)),
#undef T
#define T struct event_found
    [EVENT_FOUND] = FIELDS(JSON_FIELD(T, id), JSON_FIELD(T, problem), JSON_FIELD(T, reused)),
#undef T
#define T struct event_note
    [EVENT_NOTE] = FIELDS(JSON_ENUM(T, level, note_level_names), JSON_FIELD(T, message)),
#undef T
#define T struct event_waiting
    [EVENT_WAITING] =
        FIELDS({"for", MEMBER_ENUM, offsetof(T, cause), false, wait_cause_names},
               JSON_FIELD(T, waited_s), JSON_OPTIONAL(T, position), JSON_FIELD(T, holder),
               JSON_OPTIONAL(T, until), JSON_FIELD(T, until_local)),
#undef T
#define T struct event_profile
    [EVENT_PROFILE] = FIELDS(JSON_FIELD(T, wall_ms), JSON_FIELD(T, workers),
                             JSON_FIELD(T, compile_busy_ms), JSON_FIELD(T, phases)),
#undef T
    [EVENT_END] = FIELDS({"cancelled", MEMBER_BOOL, 0}),
};

bool event_from_json(const json_t *line, struct event *out, struct error *err) {
    *out = (struct event){name_index(kind_names, json_get_text(line, "event", ""), EVENT_UNKNOWN),
                          json_get_int(line, "tuning", NO_TUNING),
                          json_get_text(line, "stream", ""),
                          json_get_int(line, "seq", 0),
                          json_get_real(line, "at", 0),
                          .finish = {0}};
    if (out->kind == EVENT_NOTE)
        out->note.message = "";
    else if (out->kind == EVENT_PROGRESS)
        out->progress.strategy = "";
    else if (out->kind == EVENT_FOUND)
        out->found.id = NO_TUNING;
    else if (out->kind == EVENT_TRIAL || out->kind == EVENT_RESULT)
        out->record = line;
    else if (out->kind == EVENT_FINISH)
        out->finish = finish_from_json(line);
    if (fields_by_kind[out->kind])
        json_fields_read(fields_by_kind[out->kind], line, &out->start);

    if (out->kind == EVENT_START && !json_is_object(out->start.toolchain))
        return error_set(err, ERROR_HOST, "its journal holds a start without a toolchain");
    if (out->kind == EVENT_SHARE &&
        !(allotment_from_json(line, &out->share) && out->share.is_shared))
        return error_set(err, ERROR_HOST, "its journal holds a share that it was not given");
    return true;
}

json_t *event_to_json(const struct event *event) {
    json_t *line = json_pack("{ss}", "event", kind_names[event->kind]);
    if (event->tuning != NO_TUNING)
        json_set_int(line, "tuning", event->tuning);
    if (event->kind == EVENT_TRIAL || event->kind == EVENT_RESULT)
        json_object_update(line, (json_t *)event->record);
    else if (event->kind == EVENT_SHARE)
        allotment_to_json(&event->share, line);
    else if (event->kind == EVENT_FINISH)
        finish_to_json(&event->finish, line);
    else
        json_fields_write(fields_by_kind[event->kind], &event->start, line);
    return line;
}

bool event_is_about_tuning(const struct event *event) {
    return event->kind >= EVENT_START && event->kind <= EVENT_FINISH;
}

void event_release(struct event *event) {
    if (event->kind == EVENT_SHARE)
        share_release(&event->share.share);
}
