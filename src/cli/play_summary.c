#include "cli/play.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/print/output.h"

#include <math.h>

static const char *const counts[] = {"evaluated", "reused", "failed_hosts"};

void play_save(const struct play *play) {
    struct error err;
    if (play->drives && !play_record_save(play->record, &err))
        output_warning("%s", err.message);
}

static void add_counts(json_t *into, const json_t *done) {
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        json_set_int(into, counts[i],
                     json_get_int(into, counts[i], 0) + json_get_int(done, counts[i], 0));
}

/* A job that is followed twice tells its winners and errors twice. */
static void list_once(const struct play *play, const char *list, const json_t *entry) {
    json_t *entries = json_object_get(play->record->state, list);
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (json_equal(json_array_get(entries, i), entry))
            return;
    if (json_array_size(entries) < PLAY_MAX_LISTED)
        json_array_append_new(entries, json_share(entry));
}

static void release_held(struct play *play) {
    AUTO_JSON json_t *held = TAKE(play->held);
    for (size_t i = 0; i < json_array_size(held); i++)
        output_event(json_share(json_array_get(held, i)));
}

static void hear_job(struct play *play, const json_t *event) {
    free(play->last_job);
    play->last_job = xstrdup(json_get_text(event, "job", ""));
    if (play->drives) {
        json_set_text(play->record->state, "job", play->last_job);
        list_once(play, "jobs", json_object_get(event, "job"));
        play_save(play);
    }
    if (play->first_job || play->detaching)
        return;
    play->first_job = xstrdup(play->last_job);
    output_event_unfiltered(event);
    release_held(play);
}

static void hear_done(struct play *play, const json_t *event) {
    play->cancelled = json_get_bool(event, "cancelled");
    add_counts(play->totals, event);
    /* A job that is only left will give all its counts again. */
    if (play->drives && !json_get_bool(event, "unfinished"))
        add_counts(play->record->state, event);
}

static bool hear(void *context, const json_t *event) {
    struct play *play = context;
    const char *name = json_get_text(event, "event", "");
    if (text_equal(name, "job") || text_equal(name, "done")) {
        (text_equal(name, "job") ? hear_job : hear_done)(play, event);
        return false;
    }
    if (play->drives && text_equal(name, "best") && !json_get_bool(event, "provisional")) {
        AUTO_JSON json_t *winner = json_copy((json_t *)event);
        json_object_del(winner, "answer"); /* a kernel's output is not for a webhook */
        list_once(play, "winners", winner);
    }
    const char *end = json_get_text(event, "end", "");
    if (play->drives &&
        (text_ends(name, "_error") || text_equal(end, "failed") || text_equal(end, "unreached")))
        list_once(play, "errors", event);
    if (play->drives && text_equal(name, "baseline") &&
        !text_equal(json_get_text(event, "status", ""), "ok"))
        json_set_bool(play->record->state, "gate_failed", true);
    if (play->held)
        json_array_append_new(play->held, json_share(event));
    return !play->held && !play->detaching;
}

void play_summary_begin(struct play *play) {
    play->held = json_array();
    play->totals = json_object();
    add_counts(play->totals, NULL);
    output_set_filter(hear, play);
}

void play_summary_end(struct play *play) {
    output_set_filter(NULL, NULL);
    struct job_id unused = job_id_new();
    const char *id = play->first_job ? play->first_job : play->last_job;
    if (!play->first_job)
        output_event(json_pack("{ss ss}", "event", "job", "job", id ? id : unused.text));
    if (!play->detaching) {
        release_held(play);
        json_t *done = json_pack("{ss ss}", "event", "done", "job", id ? id : unused.text);
        json_object_update(done, play->totals);
        json_set_bool(done, "cancelled", play->cancelled);
        json_set_bool(done, "unfinished", play->record && play_record_is_open(play->record));
        output_event(done);
    }
    json_decref(play->held);
    json_decref(play->totals);
    free(play->first_job);
    free(play->last_job);
}

static const char *outcome_of(int status) {
    if (status < 0)
        return "skipped";
    if (status == EXIT_DONE || status == EXIT_PARTIAL)
        return status == EXIT_DONE ? "ok" : "partial";
    if (status == EXIT_SLOWER)
        return "slower";
    return status >= EXIT_INTERRUPTED ? "cancelled" : "failed";
}

void play_note_task(struct play *play, size_t index, int status) {
    const struct play_task *task = &play->book->tasks[index];
    AUTO_FREE char *subject = play_describe_task(task);
    json_t *event = json_pack("{ss sI ss so ss}", "event", "task", "task", (json_int_t)index + 1,
                              "action", play_action_names[task->action], "subject",
                              json_text(subject), "outcome", outcome_of(status));
    if (status >= 0)
        json_set_int(event, "status", status);
    json_array_append(json_object_get(play->record->state, "tasks"), event);
    output_event(event);
}

enum exit_status play_status(const struct play *play) {
    const json_t *tasks = json_object_get(play->record->state, "tasks");
    bool tunes = false, tuned = false, delivered = false;
    enum exit_status first_failure = EXIT_DONE;
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        const char *action = json_get_text(task, "action", "");
        int64_t status = json_get_int(task, "status", -1);
        if (status == EXIT_SLOWER)
            return EXIT_SLOWER;
        if (status < 0)
            continue;
        bool useful = status == EXIT_DONE || status == EXIT_PARTIAL;
        tunes |= text_equal(action, "tune");
        tuned |= useful && text_equal(action, "tune");
        delivered |= useful && !text_equal(action, "notify");
        first_failure = first_failure ? first_failure : status;
    }
    return first_failure && (tunes ? tuned : delivered) ? EXIT_PARTIAL : first_failure;
}

json_t *play_summary(const struct play *play, const char *name) {
    const json_t *state = play->record->state;
    enum exit_status status = play_status(play);
    json_t *summary = json_pack("{si so ss si}", "format", 1, "name", json_text(name), "outcome",
                                outcome_of(status), "status", status);
    static const char *const copied[] = {"playbook", "started", "jobs",
                                         "tasks",    "winners", "errors"};
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_set_shared(summary, copied[i], json_object_get(state, copied[i]));
    add_counts(summary, state);
    double seconds = fmax(clock_unix_s() - json_get_real(state, "started", 0), 0);
    json_set_real(summary, "seconds", seconds);
    AUTO_FREE char *text =
        xprintf("tunectl %s: %s after %s. Winners: %zu. Configs evaluated: %lld. Errors: %zu.",
                name, outcome_of(status), text_of_seconds(seconds).text,
                json_array_size(json_object_get(state, "winners")),
                (long long)json_get_int(state, "evaluated", 0),
                json_array_size(json_object_get(state, "errors")));
    json_set_text(summary, "text", text);
    return summary;
}
