#include "playbook/play_record.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "fleet/job/job_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PLAY_FORMAT = 1, KEPT_S = 24 * 3600 };

static const char *const outcome_names[] = {"skipped", "ok",        "partial", "slower",
                                            "failed",  "cancelled", NULL};

#define T struct play_command
static const struct json_field command_fields[] = {
    JSON_FIELD(T, playbook), JSON_FIELD(T, dir), JSON_FIELD(T, cache), JSON_FIELD(T, inputs), {0}};
#undef T

#define T struct task_result
static const struct json_field task_fields[] = {
    JSON_FIELD(T, task),    JSON_ENUM(T, action, play_action_names),
    JSON_FIELD(T, subject), JSON_ENUM(T, outcome, outcome_names),
    JSON_FIELD(T, status),  {0}};
#undef T

#define T struct play_state
static const struct json_field position_fields[] = {JSON_FIELD(T, digest),
                                                    JSON_FIELD(T, next),
                                                    JSON_FIELD(T, job),
                                                    JSON_OPTIONAL(T, job_end),
                                                    JSON_OPTIONAL(T, detached),
                                                    JSON_FIELD(T, status),
                                                    JSON_OPTIONAL(T, gate_failed),
                                                    {0}};
static const struct json_field summary_fields[] = {JSON_FIELD(T, started),
                                                   JSON_FIELD(T, evaluated),
                                                   JSON_FIELD(T, reused),
                                                   JSON_FIELD(T, failed_hosts),
                                                   JSON_FIELD(T, winners),
                                                   JSON_FIELD(T, errors),
                                                   {0}};
#undef T

static json_t *without_unset_status(json_t *object) {
    if (json_get_int(object, "status", 0) == NO_STATUS)
        json_object_del(object, "status");
    return object;
}

static json_t *command_to_json(const struct play_command *command) {
    return json_fields_write(command_fields, command,
                             json_pack("{so}", "flags", strings_to_json(&command->flags)));
}

static json_t *task_to_json(const struct task_result *task) {
    return without_unset_status(
        json_fields_write(task_fields, task, json_pack("{ss}", "event", "task")));
}

static json_t *add_summary_fields(const struct play_state *state, json_t *object) {
    json_t *tasks = json_array();
    for (size_t i = 0; i < state->task_count; i++)
        json_array_append_new(tasks, task_to_json(&state->tasks[i]));
    json_object_set_new(object, "jobs", strings_to_json(&state->jobs));
    json_object_set_new(object, "tasks", tasks);
    return json_fields_write(summary_fields, state, object);
}

/* Takes `document`, which may be NULL. */
static void replace_state(struct play_state *state, json_t *document) {
    strings_release(&state->command.flags);
    strings_release(&state->jobs);
    free(state->tasks);
    arena_release(&state->texts);
    json_decref(state->document);

    *state = (struct play_state){{"", ""},
                                 .digest = "",
                                 .status = document ? NO_STATUS : EXIT_NO_RESULT,
                                 .document = document};
    json_fields_read(command_fields, document, &state->command);
    json_fields_read(position_fields, document, state);
    json_fields_read(summary_fields, document, state);
    strings_add_json(&state->command.flags, json_object_get(document, "flags"));
    strings_add_json(&state->jobs, json_object_get(document, "jobs"));
    const json_t *tasks = json_object_get(document, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        struct task_result *task = APPEND(state->tasks, state->task_count);
        *task = (struct task_result){.subject = "", .status = NO_STATUS};
        json_fields_read(task_fields, json_array_get(tasks, i), task);
    }
}

static void reread(struct play_record *record) {
    AUTO_JSON json_t *document = json_load_file(record->path, 0, NULL);
    bool is_known = json_get_int(document, "format", 0) == PLAY_FORMAT;
    replace_state(&record->state, is_known ? TAKE(document) : NULL);
}

static struct play_record *open_named(const char *name) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "plays");
    struct play_record *record = xmalloc(sizeof *record);
    *record = (struct play_record){.path = path_join(dir, name), .lock_fd = -1};
    reread(record);
    return record;
}

/* The working folder counts only for the flags, which may hold paths. */
struct play_record *play_record_new(const struct play_command *command) {
    AUTO_JSON json_t *identity = command_to_json(command);
    if (!command->flags.count)
        json_object_del(identity, "dir");
    AUTO_FREE char *name = xprintf("%.32s.json", json_digest(identity).hex);
    return open_named(name);
}

struct play_record *play_record_of_job(const char *job) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "plays");
    AUTO_STRINGS struct strings names = fs_list_quietly(dir);
    for (size_t i = 0; i < names.count; i++) {
        SCOPED(play_record) *record =
            text_ends(names.items[i], ".json") ? open_named(names.items[i]) : NULL;
        if (record && play_record_is_open(record) && strings_contain(&record->state.jobs, job))
            return TAKE(record);
    }
    return NULL;
}

void play_record_free(struct play_record *record) {
    if (!record)
        return;
    fd_close(&record->lock_fd);
    replace_state(&record->state, NULL);
    free(record->path);
    free(record);
}

bool play_record_claim(struct play_record *record) {
    AUTO_FREE char *dir = path_parent(record->path), *path = xprintf("%s.lock", record->path);
    struct error ignored;
    fd_close(&record->lock_fd);
    if (fs_make_dirs(dir, 0700, &ignored))
        record->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    /* A file system without locks must not stop every play. */
    bool taken = record->lock_fd >= 0 && flock(record->lock_fd, LOCK_EX | LOCK_NB) != 0 &&
                 errno == EWOULDBLOCK;
    reread(record);
    return !taken;
}

bool play_record_is_open(const struct play_record *record) {
    return record->state.status == NO_STATUS;
}

/* Nobody plays it, and no `wait` could carry it on. */
static bool is_over(struct play_record *record) {
    const char *job = record->state.job;
    bool awaited = play_record_is_open(record) && job && job_store_has_mark(job, "job.json");
    return record->state.document && !awaited && play_record_claim(record);
}

/* Each edit of a kernel leaves a record. */
static void forget_old_plays(void) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "plays");
    AUTO_STRINGS struct strings names = fs_list_quietly(dir);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]), *lock = xprintf("%s.lock", path);
        struct stat file;
        if (!text_ends(path, ".json") || stat(path, &file) != 0 ||
            clock_unix_s() - (double)file.st_mtime < KEPT_S)
            continue;
        SCOPED(play_record) *record = open_named(names.items[i]);
        if (is_over(record) && unlink(path) == 0)
            unlink(lock);
    }
}

void play_record_reset(struct play_record *record, const struct play_command *command,
                       const char *digest) {
    forget_old_plays();
    json_t *document = json_pack("{ss sf s[] s[]}", "digest", digest, "started", clock_unix_s(),
                                 "winners", "errors");
    json_object_update_new(document, command_to_json(command));
    replace_state(&record->state, document);
}

bool play_record_save(const struct play_record *record, struct error *err) {
    AUTO_JSON json_t *document = command_to_json(&record->state.command);
    json_set_int(document, "format", PLAY_FORMAT);
    json_fields_write(position_fields, &record->state, document);
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, add_summary_fields(&record->state, without_unset_status(document)));
    return fs_publish(record->path, text.data, text.length, 0600, err) ||
           error_wrap(err, "cannot record how far the playbook is");
}

static enum task_outcome outcome_of(int status) {
    if (status == NO_STATUS)
        return TASK_SKIPPED;
    if (status == EXIT_DONE || status == EXIT_PARTIAL)
        return status == EXIT_DONE ? TASK_OK : TASK_PARTIAL;
    if (status == EXIT_SLOWER)
        return TASK_SLOWER;
    return status >= EXIT_INTERRUPTED ? TASK_CANCELLED : TASK_FAILED;
}

json_t *play_state_add_task(struct play_state *state, size_t index, enum play_action action,
                            char *subject, int status) {
    struct task_result *task = APPEND(state->tasks, state->task_count);
    *task = (struct task_result){(int64_t)index + 1, action, arena_adopt(&state->texts, subject),
                                 outcome_of(status), status};
    return task_to_json(task);
}

enum exit_status play_state_status(const struct play_state *state) {
    bool tunes = false, tuned = false, delivered = false;
    enum exit_status first_failure = EXIT_DONE;
    for (size_t i = 0; i < state->task_count; i++) {
        const struct task_result *task = &state->tasks[i];
        if (task->outcome == TASK_SLOWER)
            return EXIT_SLOWER;
        if (task->outcome == TASK_SKIPPED)
            continue;
        bool useful = task->outcome == TASK_OK || task->outcome == TASK_PARTIAL;
        tunes |= task->action == PLAY_TUNE;
        tuned |= useful && task->action == PLAY_TUNE;
        delivered |= useful && task->action != PLAY_NOTIFY;
        first_failure = first_failure ? first_failure : task->status;
    }
    return first_failure && (tunes ? tuned : delivered) ? EXIT_PARTIAL : first_failure;
}

json_t *play_state_summary(const struct play_state *state, const char *name) {
    enum exit_status status = play_state_status(state);
    const char *outcome = outcome_names[outcome_of(status)];
    double seconds = MAX(clock_unix_s() - state->started, 0);
    AUTO_FREE char *text =
        xprintf("tunectl %s: %s after %s. Winners: %zu. Configs evaluated: %lld. Errors: %zu.",
                name, outcome, text_of_seconds(seconds).text, json_array_size(state->winners),
                (long long)state->evaluated, json_array_size(state->errors));
    return add_summary_fields(
        state, json_pack("{si so ss si so sf so}", "format", 1, "name", json_text(name), "outcome",
                         outcome, "status", status, "playbook", json_text(state->command.playbook),
                         "seconds", seconds, "text", json_text(text)));
}
