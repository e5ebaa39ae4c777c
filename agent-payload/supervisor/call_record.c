#include "supervisor/call_record.h"

#include "base/text.h"

static void tell(const struct call_record *record, struct event event) {
    event.tuning = record->tuning_id;
    record->outside->emit(record->outside->listener, &event);
}

void call_record_note(const struct call_record *record, enum note_level level,
                      const char *message) {
    tell(record, (struct event){EVENT_NOTE, .note = {level, message}});
}

void call_record_add_trial(struct call_record *record, const json_t *trial) {
    json_set_shared(record->trials, json_digest(json_object_get(trial, "config")).hex, trial);
}

json_t *call_record_trials(const struct call_record *record) {
    json_t *trials = json_array(), *trial = NULL;
    const char *key = NULL;
    json_object_foreach (record->trials, key, trial)
        json_array_append(trials, trial);
    return trials;
}

void call_record_crown(struct call_record *record, const json_t *json) {
    struct result result = result_from_json(json);
    if (!text_equal(result.verified, "off") && !(result.waived & AUDIT_BIT(AUDIT_SIZES)))
        record->winner = json_share(result.finalists->config);
}

static void hear(void *listener, const struct event *event) {
    struct call_record *record = listener;
    if (event->kind == EVENT_TRIAL)
        call_record_add_trial(record, event->record);
    if (event->kind == EVENT_RESULT)
        call_record_crown(record, event->record);
    if (event->kind == EVENT_FINISH)
        record->finish.end = END_NONE;
    if (event->kind == EVENT_RESULT && record->winner)
        record->result = json_deep_copy(event->record);
    else if (event->kind == EVENT_FINISH && record->winner)
        record->finish = event->finish;
    else
        tell(record, *event);
}

struct call_record *call_record_new(struct digest id, int64_t tuning_id,
                                    const struct order_context *outside, json_t *known) {
    struct call_record *record = xmalloc(sizeof *record);
    *record = (struct call_record){id, tuning_id, *outside, outside, known, json_object()};
    record->context.emit = hear;
    record->context.listener = record;
    return record;
}

void call_record_revise(struct call_record *record, const json_t *trial) {
    const json_t *result =
        record->result ? record->result : json_object_get(record->known, "result");
    if (record->winner)
        record->ended = result_from_json(result).effort.end;
    json_decref(TAKE(record->winner));
    json_decref(TAKE(record->result));
    record->sizes_passed = record->sizes_untried = 0;
    call_record_add_trial(record, trial);
    tell(record, (struct event){EVENT_TRIAL, .record = trial});
}

void call_record_close(struct call_record *record) {
    if (record->result && record->sizes_passed && !record->sizes_untried) {
        audit_checks audit = result_from_json(record->result).audit | AUDIT_BIT(AUDIT_SIZES);
        json_object_set_new(record->result, "audit", audit_checks_to_json(audit));
    }
    if (record->result)
        tell(record, (struct event){EVENT_RESULT, .record = record->result});
    if (record->finish.end)
        tell(record, (struct event){EVENT_FINISH, .finish = record->finish});
    json_decref(record->known);
    json_decref(record->trials);
    json_decref(record->winner);
    json_decref(record->result);
    free(record);
}
