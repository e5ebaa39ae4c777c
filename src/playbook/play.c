#include "playbook/play.h"

#include "base/fs.h"
#include "base/text.h"
#include "cache/history/assurance.h"
#include "fleet/job/job_store.h"
#include "playbook/play_tasks.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { FOLLOW_POLL_MS = 100 };

static void unload(struct play *play) {
    for (size_t i = 0; play->book && i < play->book->count; i++)
        play->ops->release_args(&play->args[i]);
    free(TAKE(play->args));
    playbook_free(TAKE(play->book));
}

/* `digest`, unless it is NULL, is what the playbook must still have. */
static bool load(struct play *play, const char *path, const char *digest,
                 const struct strings *typed, struct error *err) {
    unload(play);
    if (!playbook_read(path, &play->book, err))
        return false;
    play->args = xcalloc(play->book->count, sizeof *play->args);
    if (digest && !text_equal(play->book->digest.hex, digest)) {
        error_set(err, ERROR_USAGE, "'%s' was edited after it began", path);
        return error_hint(err, "play it again; what is tuned stays in the cache");
    }
    for (size_t i = 0; i < play->book->count; i++)
        if (!play->ops->read_args(play->book, &play->book->tasks[i], typed, &play->args[i], err) ||
            !play_check_task(play, i, err))
            return false;
    return true;
}

bool play_load(struct play *play, const char *path, const struct strings *typed,
               struct error *err) {
    return load(play, path, NULL, typed, err);
}

void play_release(struct play *play) {
    fleet_free(play->fleet);
    unload(play);
    play_record_free(play->record);
    free(play->last_job);
}

static void save(const struct play *play) {
    struct error err;
    if (play->drives && !play_record_save(play->record, &err))
        play->listener->warning("%s", err.message);
}

/* A job that is followed twice tells its winners and errors twice. */
static void list_once(json_t *list, const json_t *event) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), event))
            return;
    if (json_array_size(list) < PLAY_MAX_LISTED)
        json_array_append_new(list, json_share(event));
}

static void record_event(struct play *play, const char *name, const json_t *event) {
    struct play_state *state = &play->record->state;
    enum search_end end = finish_from_json(event).end;
    if (text_equal(name, "job")) {
        state->job = arena_adopt(&state->texts, xstrdup(play->last_job));
        strings_add_once(&state->jobs, state->job);
        save(play);
    } else if (text_equal(name, "done") && !json_get_bool(event, "unfinished")) {
        /* A job that is only left will give all its counts again. */
        state->evaluated += json_get_int(event, "evaluated", 0);
        state->reused += json_get_int(event, "reused", 0);
        state->failed_hosts += json_get_int(event, "failed_hosts", 0);
    } else if (text_equal(name, "best") && !json_get_bool(event, "provisional")) {
        AUTO_JSON json_t *winner = json_copy((json_t *)event);
        json_object_del(winner, "answer"); /* a kernel's output is not for a webhook */
        list_once(state->winners, winner);
    } else if (text_equal(name, "withdrawn")) {
        assurance_drop_withdrawn(state->winners, event);
    } else if (text_equal(name, "baseline")) {
        state->gate_failed |= !text_equal(json_get_text(event, "status", ""), "ok");
    } else if (text_ends(name, "_error") || end == END_FAILED || end == END_UNREACHED) {
        list_once(state->errors, event);
    }
}

void play_hear(struct play *play, const json_t *event) {
    const char *name = json_get_text(event, "event", "");
    if (text_equal(name, "job")) {
        free(play->last_job);
        play->last_job = xstrdup(json_get_text(event, "job", ""));
    } else if (text_equal(name, "done")) {
        play->seen.cancelled = json_get_bool(event, "cancelled");
        play->seen.evaluated += json_get_int(event, "evaluated", 0);
        play->seen.reused += json_get_int(event, "reused", 0);
        play->seen.failed_hosts += json_get_int(event, "failed_hosts", 0);
    }
    if (play->drives)
        record_event(play, name, event);
}

static bool open_current_job(struct play *play, struct job **out, struct error *err) {
    if (!play->fleet)
        play->fleet =
            run_fleet_new(play->connection->reconnect_s, FLEET_NEEDS_GPUS, play->listener);
    return job_open(play->fleet, play->record->state.job, out, err);
}

static enum exit_status follow_current_job(struct play *play, const char *remote) {
    SCOPED(job) *job = NULL;
    struct error err;
    return open_current_job(play, &job, &err)
               ? play->ops->follow(job, remote, play->drives && !play->waits)
               : play->listener->error(&err);
}

static enum exit_status rejoin(struct play *play, size_t index, size_t *end) {
    *end = MIN(MAX((size_t)play->record->state.job_end, index + 1), play->book->count);
    play->record->state.detached = false;
    const char *remote = play->args[index].run.connection.remote;
    return follow_current_job(play, remote ? remote : play->connection->remote);
}

static bool is_due(const struct play_task *task, const struct play_state *state) {
    return task->condition == PLAY_ALWAYS ||
           (task->condition == PLAY_ON_SUCCESS) == (play_state_status(state) == EXIT_DONE);
}

static enum exit_status conclude(struct play *play, enum exit_status status) {
    play->record->state.status = status;
    save(play);
    return status;
}

/* A job that has begun goes on without this process, and the record says where to carry on. */
static enum exit_status suspend(struct play *play, size_t end, enum exit_status status) {
    save(play);
    if (play->last_job && end < play->book->count)
        play->listener->progress("`tunectl wait %s` does the playbook's other tasks",
                                 play->last_job);
    return status;
}

static enum exit_status do_tasks(struct play *play) {
    struct play_state *state = &play->record->state;
    const struct play_task *tasks = play->book->tasks;
    play->listener->catch_signals();
    for (size_t index; (index = (size_t)state->next) < play->book->count;) {
        int signal = play->listener->take_signal(), status = NO_STATUS;
        if (signal)
            return signal == SIGINT && !play->waits ? conclude(play, EXIT_INTERRUPTED)
                                                    : suspend(play, index, EXIT_SIGNALLED + signal);
        size_t end = index + 1;
        if (state->job)
            status = (int)rejoin(play, index, &end);
        else if (is_due(&tasks[index], state))
            status = (int)play_do_task(play, index, &end);

        bool has_begun = status == EXIT_DONE || status == EXIT_PARTIAL;
        if ((has_begun && state->detached) || (status > EXIT_SIGNALLED && !play->seen.cancelled))
            return suspend(play, end, status);
        for (size_t i = index; i < end; i++)
            play->listener->event(play_state_add_task(state, i, tasks[i].action,
                                                      play_task_subject(&tasks[i]), status));
        if (status > EXIT_SIGNALLED)
            return conclude(play, status);
        state->next = (int64_t)end;
        state->job = NULL;
        state->detached = false;
        save(play);
    }
    return conclude(play, play_state_status(state));
}

/* Goes back to the folder, the playbook and the flags that the record names. */
static bool restore(struct play *play, struct error *err) {
    const struct play_command *command = &play->record->state.command;
    if (command->cache) /* a setting, which a key of the playbook outranks */
        setenv("TUNECTL_CACHE", command->cache, true);
    if (chdir(command->dir) != 0 && command->flags.count)
        return error_errno(err, "cannot return to '%s'", command->dir);
    return load(play, command->playbook, play->record->state.digest, &command->flags, err);
}

/* The job's results are worth having even if the tasks after it cannot be done. */
static enum exit_status take_over(struct play *play) {
    struct error err;
    play->drives = true;
    if (restore(play, &err))
        return do_tasks(play);
    enum exit_status status =
        play->record->state.job ? follow_current_job(play, play->connection->remote) : EXIT_DONE;
    if (status > EXIT_SIGNALLED && !play->seen.cancelled)
        return status;
    error_wrap(&err, "the playbook's other tasks are not done");
    play->listener->error(&err);
    return conclude(play, status == EXIT_DONE ? EXIT_PARTIAL : status);
}

static enum exit_status only_name_job(struct play *play) {
    play->last_job = xstrdup(play->record->state.job);
    play->listener->summary("%s", play->last_job);
    return EXIT_DONE;
}

/* Shows the jobs of the process that holds the record, and takes its place if it goes early. */
static enum exit_status follow_other_process(struct play *play) {
    const struct play_state *state = &play->record->state;
    play->listener->progress("joining the playbook, which is still being played");
    struct pollfd wake = {.fd = play->listener->catch_signals(), .events = POLLIN};
    while (!play_record_claim(play->record)) {
        const char *id = play_record_is_open(play->record) ? state->job : NULL;
        if (id && play->detaching)
            return only_name_job(play);
        if (id && !text_equal(id, play->last_job) && job_store_has_mark(id, "job.json")) {
            enum exit_status status = follow_current_job(play, NULL);
            if (status > EXIT_SIGNALLED)
                return status;
        }
        int signal = poll(&wake, 1, FOLLOW_POLL_MS) ? play->listener->take_signal() : 0;
        if (signal)
            return EXIT_SIGNALLED + signal;
    }
    if (!play_record_is_open(play->record))
        return (enum exit_status)state->status;
    return play->detaching && state->job ? only_name_job(play) : take_over(play);
}

static bool job_is_at_work(struct play *play) {
    const struct play_state *state = &play->record->state;
    SCOPED(job) *job = NULL;
    struct error ignored;
    if (!play_record_is_open(play->record) || !state->job ||
        job_store_has_mark(state->job, "closed") ||
        !text_equal(play->book->digest.hex, state->digest) ||
        !open_current_job(play, &job, &ignored))
        return false;
    AUTO_JSON json_t *view = job_peek(job, &(struct job_listener){0});
    return text_is_any(json_get_text(view, "state", ""), "running waiting");
}

/* How a play is watched does not make it another, and a URL is a secret. */
static void add_lasting_flags(struct strings *into, const struct strings *typed) {
    for (size_t i = 0; i < typed->count; i++) {
        AUTO_FREE char *name = xstrndup(typed->items[i], strcspn(typed->items[i], "="));
        if (!text_is_any(name, "detach remote reconnect json quiet verbose"))
            strings_add(into, typed->items[i]);
    }
}

enum exit_status play_start(struct play *play, const struct run_args *args,
                            const struct strings *typed, const char *cache) {
    AUTO_FREE char *dir = getcwd(NULL, 0), *folder = realpath(play->book->dir, NULL);
    AUTO_FREE char *path =
        path_join(folder ? folder : play->book->dir, path_name(play->book->yaml->path));
    AUTO_STRINGS struct strings flags = {0};
    add_lasting_flags(&flags, typed);
    struct digest inputs = play_inputs_digest(play);
    struct play_command command = {path, dir ? dir : "/", cache, inputs.hex, flags};

    play->record = play_record_new(&command);
    play->detaching = args->detach && !args->dry_run;
    if (!args->dry_run && !play_record_claim(play->record))
        return follow_other_process(play);
    play->drives = !args->dry_run;
    if (args->dry_run || !job_is_at_work(play)) {
        play_record_reset(play->record, &command, play->book->digest.hex);
        save(play);
        return do_tasks(play);
    }
    play->listener->progress("joining job %s, which is still running", play->record->state.job);
    return play->detaching ? only_name_job(play) : do_tasks(play);
}

enum exit_status play_resume(struct play *play, struct play_record *record) {
    play->record = record;
    play->waits = true;
    bool is_ours = play_record_claim(record) && play_record_is_open(record);
    return is_ours ? take_over(play) : follow_other_process(play);
}
