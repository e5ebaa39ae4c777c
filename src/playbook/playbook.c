#include "playbook/playbook.h"

#include "base/fs.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "cache/remote/remote.h"
#include "playbook/webhook.h"
#include "spec/file_kind.h"

#include <glob.h>
#include <string.h>

enum { MAX_TASKS = 10000 };

const char *const play_action_names[] = {"tune", "export", "pull", "push", "notify", NULL};
static const char *const condition_names[] = {"always", "success", "failure", NULL};

bool playbook_blame(const struct playbook *book, const json_t *node, struct error *err) {
    err->kind = ERROR_USAGE;
    return error_wrap(err, "%s:%d", book->yaml->path, MAX(yaml_line(book->yaml, node), 1));
}

static bool refuse(const struct playbook *book, const json_t *node, const char *cause,
                   const char *remedy, struct error *err) {
    error_set(err, ERROR_USAGE, "%s", cause);
    error_hint(err, "%s", remedy);
    return playbook_blame(book, node, err);
}

static bool refuse_actionless(const struct playbook *book, const json_t *keys, struct error *err) {
    error_set(err, ERROR_USAGE, "the task does not say what to do");
    error_hint(err, "start it with `- tune: FILE`, or with export, pull, push or notify");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)keys, key, value) {
        struct nearest nearest = {.typed = key};
        for (const char *const *name = play_action_names; *name; name++)
            nearest_offer(&nearest, *name);
        if (nearest.best)
            error_hint(err, "did you mean '%s' for '%s'?", nearest.best, key);
    }
    return playbook_blame(book, keys, err);
}

static bool read_action(const struct playbook *book, struct play_task *task, struct error *err) {
    const json_t *subject = NULL;
    for (int action = 0; play_action_names[action]; action++) {
        const json_t *value = json_object_get(task->keys, play_action_names[action]);
        if (value && subject)
            return refuse(book, value, "the task has two actions",
                          "start each task with a '-' of its own", err);
        if (value)
            subject = value, task->action = action;
    }
    if (!subject)
        return refuse_actionless(book, task->keys, err);
    bool several = task->action == PLAY_TUNE && json_array_size(subject);
    for (size_t i = 0; i < (several ? json_array_size(subject) : 1); i++) {
        const json_t *item = several ? json_array_get(subject, i) : subject;
        if (!json_string_length(item))
            return refuse(book, subject, "the task does not say what it acts on",
                          play_task_has_kernels(task) ? "give a kernel's file" : "give one URL",
                          err);
        strings_add(&task->subjects, json_string_value(item));
    }
    return true;
}

static bool read_condition(const struct playbook *book, struct play_task *task, struct error *err) {
    const json_t *when = json_object_get(task->keys, "when");
    int condition = when ? name_index(condition_names, json_string_value(when), -1) : PLAY_ALWAYS;
    task->has_condition = when;
    task->condition = MAX(condition, 0);
    return condition >= 0 || refuse(book, when, "'when' is not a condition that tunectl knows",
                                    "give always, success or failure", err);
}

static bool read_play(struct playbook *book, const json_t *play, struct error *err) {
    const json_t *tasks = json_object_get(play, "tasks");
    if (!json_array_size(tasks))
        return refuse(book, tasks ? tasks : play, "the play has no list of tasks",
                      "write `tasks:`, and under it lines such as `- tune: gemm.cu`", err);
    if (book->count + json_array_size(tasks) > MAX_TASKS) {
        error_set(err, ERROR_USAGE, "the playbook has more than the limit of %d tasks", MAX_TASKS);
        return playbook_blame(book, tasks, err);
    }
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        struct play_task *task = APPEND(book->tasks, book->count);
        *task = (struct play_task){.play = play, .keys = json_array_get(tasks, i)};
        if (!read_action(book, task, err) || !read_condition(book, task, err))
            return false;
    }
    return true;
}

bool playbook_read(const char *path, struct playbook **out, struct error *err) {
    SCOPED(playbook) *book = xcalloc(1, sizeof *book);
    if (!yaml_read_file(path, YAML_STRICT, &book->yaml, err)) {
        err->kind = ERROR_USAGE;
        return false;
    }
    const json_t *root = book->yaml->root;
    AUTO_JSON json_t *plays = json_array_size(root) ? json_share(root) : json_pack("[O]", root);
    book->dir = path_parent(path);
    book->digest = json_digest(plays);
    for (size_t i = 0; i < json_array_size(plays); i++)
        if (!read_play(book, json_array_get(plays, i), err))
            return false;
    *out = TAKE(book);
    return true;
}

void playbook_free(struct playbook *book) {
    if (!book)
        return;
    for (size_t i = 0; i < book->count; i++)
        strings_release(&book->tasks[i].subjects);
    free(book->tasks);
    free(book->dir);
    yaml_free(book->yaml);
    free(book);
}

bool play_task_has_kernels(const struct play_task *task) {
    return task->action == PLAY_TUNE || task->action == PLAY_EXPORT;
}

/* The names are `include`, `verify` and `kernel`. The first two flags are only for programs, which
 * have no spec; and a bare `kernel` only selects, like its flag. */
bool play_task_means_spec_key(const struct play_task *task, const char *key, const json_t *value) {
    if (!kind_of_file(task->subjects.items[0])->has_spec)
        return false;
    return !text_equal(key, "kernel") || json_object_get(task->keys, "args") ||
           (json_is_string(value) && strchr(json_string_value(value), '<'));
}

char *play_task_subject(const struct play_task *task) {
    const char *subject = task->subjects.items[0];
    if (play_task_has_kernels(task))
        return strings_join(&task->subjects, " ");
    if (task->action != PLAY_NOTIFY)
        return remote_label(subject);
    char *origin = NULL;
    struct error ignored;
    if (webhook_origin(subject, &origin, &ignored))
        return origin;
    return text_starts(subject, "${") ? xstrndup(subject, strcspn(subject, "}") + 1)
                                      : xstrdup("a webhook");
}

static char *task_path(const char *dir, const char *written) {
    return text_equal(dir, ".") ? path_expand_home(written) : path_from(dir, written);
}

char *playbook_path(const struct playbook *book, const char *written) {
    return task_path(book->dir, written);
}

bool playbook_match(const struct playbook *book, const char *pattern, struct strings *files,
                    struct error *err) {
    AUTO_FREE char *plain = playbook_path(book, pattern);
    if (fs_exists(plain) || !strpbrk(pattern, "*?[{")) {
        strings_add(files, plain);
        return true;
    }
    AUTO_BUF struct buf dir = {0};
    for (const char *at = book->dir; *at; at++)
        buf_printf(&dir, "%s%c", strchr("*?[]{}\\", *at) ? "\\" : "", *at);
    AUTO_FREE char *full = task_path(buf_text(&dir), pattern);
    glob_t found = {0};
    glob(full, GLOB_BRACE, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++)
        strings_add(files, found.gl_pathv[i]);
    globfree(&found);
    if (count)
        return true;
    error_set(err, ERROR_USAGE, "no file matches '%s'", plain);
    return error_hint(err, "paths start at the playbook's folder");
}

bool playbook_address(const struct playbook *book, const char *written, char **out,
                      struct error *err) {
    AUTO_BUF struct buf text = {0};
    for (const char *at = written; *at; at++) {
        size_t length = text_starts(at, "${") ? text_name_length(at + 2) : 0;
        if (!length || at[2 + length] != '}') {
            buf_putc(&text, *at);
            continue;
        }
        AUTO_FREE char *name = xstrndup(at + 2, length);
        const char *value = getenv(name);
        if (!value || !*value) {
            error_set(err, ERROR_USAGE, "the variable %s is not set", name);
            return error_hint(err, "cron passes on only the variables that the crontab sets");
        }
        buf_puts(&text, value);
        at += 2 + length;
    }
    *out = strstr(buf_text(&text), "://") ? buf_take(&text) : playbook_path(book, buf_text(&text));
    return true;
}
