#include "cli/play.h"

#include "base/fs.h"
#include "base/text.h"
#include "cli/interrupts.h"
#include "cli/print/output.h"
#include "fleet/job/job_store.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { FOLLOW_POLL_MS = 100 };

static const char *current_job(const struct play *play) {
    return json_get_text(play->record->state, "job", NULL);
}

static size_t next_task(const struct play *play) {
    return (size_t)json_get_int(play->record->state, "next", 0);
}

static bool open_job(struct play *play, const char *id, struct job **out, struct error *err) {
    if (!play->fleet)
        play->fleet = attend_fleet(play->connection, FLEET_NEEDS_GPUS);
    return job_open(play->fleet, id, out, err);
}

static enum exit_status follow_job(struct play *play, const char *id, const char *remote) {
    SCOPED(job) *job = NULL;
    struct error err;
    if (!open_job(play, id, &job, &err))
        return output_error(&err);
    return attend(job, &(struct attendance){JOB_ATTACH, remote,
                                            .interrupt_cancels = play->drives && !play->waits});
}

static enum exit_status rejoin(struct play *play, size_t *end) {
    AUTO_PLAY_ARGS struct play_args args = {0};
    AUTO_FREE char *id = xstrdup(current_job(play));
    size_t index = next_task(play), recorded = json_get_int(play->record->state, "job_end", 0);
    *end = MIN(MAX(recorded, index + 1), play->book->count);
    json_set_bool(play->record->state, "detached", false);
    struct error err;
    if (!play_args_read(play->book, &play->book->tasks[index], play->typed, &args, &err))
        return output_error(&err);
    const char *remote = args.run.connection.remote;
    return follow_job(play, id, remote ? remote : play->connection->remote);
}

static bool is_due(const struct play *play, const struct play_task *task) {
    return task->condition == PLAY_ALWAYS ||
           (task->condition == PLAY_ON_SUCCESS) == (play_status(play) == EXIT_DONE);
}

static enum exit_status conclude(struct play *play, enum exit_status status) {
    json_set_int(play->record->state, "status", status);
    play_save(play);
    return status;
}

/* A job that has begun goes on without this process, and the record says where to carry on. */
static enum exit_status suspend(struct play *play, size_t end, enum exit_status status) {
    play_save(play);
    if (play->last_job && end < play->book->count)
        output_progress("`tunectl wait %s` does the playbook's other tasks", play->last_job);
    return status;
}

static enum exit_status stop_for(struct play *play, int signal) {
    enum exit_status status = (enum exit_status)(128 + signal);
    return signal == SIGINT && !play->waits ? conclude(play, status)
                                            : suspend(play, next_task(play), status);
}

static enum exit_status drive(struct play *play) {
    json_t *state = play->record->state;
    interrupts_catch();
    for (size_t index, end = 0; (index = next_task(play)) < play->book->count;) {
        int signal = interrupts_take(), status = -1;
        if (signal)
            return stop_for(play, signal);
        if (current_job(play))
            status = (int)rejoin(play, &end);
        else if (is_due(play, &play->book->tasks[index]))
            status = (int)play_do_task(play, index, &end);
        else
            end = index + 1;

        bool has_begun = status == EXIT_DONE || status == EXIT_PARTIAL;
        if ((has_begun && json_get_bool(state, "detached")) || (status > 128 && !play->cancelled))
            return suspend(play, end, status);
        for (size_t i = index; i < end; i++)
            play_note_task(play, i, status);
        if (status > 128)
            return conclude(play, status);
        json_set_int(state, "next", (int64_t)end);
        json_object_del(state, "job");
        json_object_del(state, "detached");
        play_save(play);
    }
    return conclude(play, play_status(play));
}

static bool check_tasks(const struct play *play, struct error *err) {
    for (size_t i = 0; i < play->book->count; i++)
        if (!play_check_task(play, i, err))
            return false;
    return true;
}

/* Goes back to the folder, the playbook and the flags that the record names. */
static bool restore(struct play *play, struct error *err) {
    const json_t *state = play->record->state;
    const char *path = json_get_text(state, "playbook", ""), *dir = json_get_text(state, "dir", "");
    json_decref(play->typed);
    play->typed = json_deep_copy(json_object_get(state, "flags"));
    if (json_get_text(state, "cache", NULL)) /* a setting, which a key of the playbook outranks */
        setenv("TUNECTL_CACHE", json_get_text(state, "cache", ""), true);
    playbook_free(TAKE(play->book));
    if (chdir(dir) != 0 && json_array_size(play->typed))
        return error_errno(err, "cannot return to '%s'", dir);
    if (!playbook_read(path, &play->book, err))
        return false;
    if (text_equal(play->book->digest.hex, json_get_text(state, "digest", "")))
        return check_tasks(play, err);
    error_set(err, ERROR_USAGE, "'%s' was edited after it began", path);
    return error_hint(err, "play it again; what is tuned stays in the cache");
}

/* The job's results are worth having even if the tasks after it cannot be done. */
static enum exit_status carry_on(struct play *play) {
    struct error err;
    play->drives = true;
    if (restore(play, &err))
        return drive(play);
    AUTO_FREE char *id = current_job(play) ? xstrdup(current_job(play)) : NULL;
    enum exit_status status = id ? follow_job(play, id, play->connection->remote) : EXIT_DONE;
    if (status > 128 && !play->cancelled)
        return status;
    error_wrap(&err, "the playbook's other tasks are not done");
    output_error(&err);
    return conclude(play, status == EXIT_DONE ? EXIT_PARTIAL : status);
}

static enum exit_status only_name_job(struct play *play) {
    play->last_job = xstrdup(current_job(play));
    if (!output_mode.quiet)
        output_result("%s", play->last_job);
    return EXIT_DONE;
}

/* Shows the jobs of the process that holds the record, and takes its place if it goes early. */
static enum exit_status accompany(struct play *play) {
    output_progress("joining the playbook, which is still being played");
    struct pollfd wake = {.fd = interrupts_catch(), .events = POLLIN};
    while (!play_record_claim(play->record)) {
        const char *id = play_record_is_open(play->record) ? current_job(play) : NULL;
        if (id && play->detaching)
            return only_name_job(play);
        if (id && !text_equal(id, play->last_job) && job_store_has_mark(id, "job.json")) {
            enum exit_status status = follow_job(play, id, NULL);
            if (status > 128)
                return status;
        }
        int signal = poll(&wake, 1, FOLLOW_POLL_MS) ? interrupts_take() : 0;
        if (signal)
            return (enum exit_status)(128 + signal);
    }
    if (!play_record_is_open(play->record))
        return (enum exit_status)json_get_int(play->record->state, "status", EXIT_NO_RESULT);
    return play->detaching && current_job(play) ? only_name_job(play) : carry_on(play);
}

static bool job_is_at_work(struct play *play) {
    SCOPED(job) *job = NULL;
    struct error ignored;
    if (!play_record_is_open(play->record) || !current_job(play) ||
        job_store_has_mark(current_job(play), "closed") ||
        !text_equal(play->book->digest.hex, json_get_text(play->record->state, "digest", "")) ||
        !open_job(play, current_job(play), &job, &ignored))
        return false;
    job_begin(job, JOB_PEEK, &(struct job_listener){0});
    while (job_step(job, -1))
        continue;
    AUTO_JSON json_t *view = job_describe(job);
    const char *state = json_get_text(view, "state", "");
    return text_equal(state, "running") || text_equal(state, "waiting");
}

/* All that makes two plays the same one. How they are watched does not, and a URL is a secret. */
static json_t *command_of(const struct invocation *call) {
    static const char *const passing[] = {
        "detach=", "remote=", "reconnect=", "json=", "quiet=", "verbose="};
    json_t *flags = json_array();
    for (size_t i = 0; i < call->typed.count; i++) {
        bool lasts = true;
        for (size_t j = 0; j < ARRAY_LEN(passing); j++)
            lasts &= !text_starts(call->typed.items[i], passing[j]);
        if (lasts)
            json_array_append_new(flags, json_text(call->typed.items[i]));
    }
    const char *path = call->operands.items[0];
    AUTO_FREE char *folder = path_parent(path), *dir = getcwd(NULL, 0);
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    AUTO_FREE char *full = path_join(real_folder ? real_folder : folder, path_name(path));
    json_t *command = json_pack("{so so so}", "playbook", json_text(full), "dir",
                                json_text(dir ? dir : "/"), "flags", flags);
    json_set_text(command, "cache", call->cache);
    return command;
}

static enum exit_status begin(struct play *play, const struct invocation *call) {
    const struct run_args *args = call->args;
    struct error err;
    if (!playbook_read(call->operands.items[0], &play->book, &err) || !check_tasks(play, &err))
        return output_spec_error(call->operands.items[0], &err);
    AUTO_JSON json_t *command = command_of(call);
    json_set_text(command, "inputs", play_inputs_digest(play).hex);
    play->record = play_record_new(command);
    play->detaching = args->detach && !args->dry_run;
    if (!args->dry_run && !play_record_claim(play->record))
        return accompany(play);
    play->drives = !args->dry_run;
    if (args->dry_run || !job_is_at_work(play)) {
        play_record_reset(play->record, command, play->book->digest.hex);
        play_save(play);
        return drive(play);
    }
    output_progress("joining job %s, which is still running", current_job(play));
    return play->detaching ? only_name_job(play) : drive(play);
}

static void play_release(struct play *play) {
    play_summary_end(play);
    fleet_free(play->fleet);
    playbook_free(play->book);
    play_record_free(play->record);
    json_decref(play->typed);
}

enum exit_status play_start(const struct invocation *call) {
    const struct run_args *args = call->args;
    struct play play = {.connection = &args->connection, .typed = json_array()};
    for (size_t i = 0; i < call->typed.count; i++)
        json_array_append_new(play.typed, json_text(call->typed.items[i]));
    play_summary_begin(&play);
    enum exit_status status = begin(&play, call);
    play_release(&play);
    return status;
}

enum exit_status play_wait(const char *word, const struct connection_request *connection) {
    AUTO_FREE char *id = NULL;
    struct error err;
    if (!job_store_resolve(word, &id, &err))
        return output_error(&err);
    struct play play = {play_record_of_job(id), .connection = connection, .waits = true};
    if (!play.record)
        return attend_recorded(id, connection, &(struct attendance){.mode = JOB_ATTACH});
    play_summary_begin(&play);
    bool is_ours = play_record_claim(play.record) && play_record_is_open(play.record);
    enum exit_status status = is_ours ? carry_on(&play) : accompany(&play);
    play_release(&play);
    return status;
}
