#include "fleet/project/tuned_files.h"

#include "base/fs.h"
#include "model/problem/identity.h"
#include "model/problem/kind.h"

#include <limits.h>
#include <string.h>

#define FOLDER "tuned-files" /* of files "PROBLEM-DIGEST", each of which holds a path */

static void add(struct tuned_files *into, const char *path, const char *problem) {
    if (!path || !digest_is_valid(problem))
        return;
    struct tuned_file *file = APPEND(into->items, into->count);
    file->path = xstrdup(path);
    memcpy(file->problem.hex, problem, sizeof file->problem.hex);
}

static const char *source_of(const json_t *task) {
    return json_get_text(json_object_get(task, "local_paths"),
                         json_get_text(json_object_get(task, "problem"), "source", ""), NULL);
}

/* A kernel that a program called counts as the program's, wherever it is defined. */
static void add_called_kernel(const json_t *record, const json_t *part, struct tuned_files *into) {
    json_t *document = json_object_get(part, "found");
    SCOPED(problem) *problem = NULL;
    struct error ignored;
    if (!document || !problem_new(document, &problem, NULL, &ignored))
        return;
    const json_t *tuning = json_array_get(json_object_get(record, "tunings"),
                                          (size_t)json_get_int(part, "tuning", -1));
    const json_t *task =
        json_array_get(json_object_get(record, "tasks"), (size_t)json_get_int(tuning, "task", -1));
    AUTO_JSON json_t *identity = identity_problem(problem);
    add(into, source_of(task), json_digest(identity).hex);
}

void tuned_files_of_record(const json_t *record, struct tuned_files *into) {
    size_t i = 0, j = 0;
    json_t *task = NULL, *order = NULL, *part = NULL;
    /* A program's own hash changes with its arguments, and names nothing in the cache. */
    json_array_foreach (json_object_get(record, "tasks"), i, task)
        if (!kind_of(json_object_get(task, "problem"))->discovers_kernels)
            add(into, source_of(task), json_get_text(task, "hash", ""));
    json_array_foreach (json_object_get(record, "orders"), i, order)
        json_array_foreach (json_object_get(order, "parts"), j, part)
            add_called_kernel(record, part, into);
}

void tuned_files_of_deleted_jobs(struct tuned_files *into) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, FOLDER);
    AUTO_STRINGS struct strings names = fs_list_quietly(dir);
    struct error ignored;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *note = path_join(dir, names.items[i]);
        AUTO_FREE char *problem = xstrndup(names.items[i], strcspn(names.items[i], "-"));
        AUTO_BUF struct buf path = {0};
        if (fs_read(note, PATH_MAX, &path, &ignored))
            add(into, buf_text(&path), problem);
    }
}

void tuned_files_release(struct tuned_files *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
    *files = (struct tuned_files){0};
}

void tuned_files_remember(const json_t *record) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, FOLDER);
    AUTO_TUNED_FILES struct tuned_files files = {0};
    struct error ignored;
    tuned_files_of_record(record, &files);
    for (const struct tuned_file *file = files.items; file < files.items + files.count; file++) {
        size_t length = strlen(file->path);
        AUTO_FREE char *note =
            xprintf("%s/%s-%.16s", dir, file->problem.hex, sha256_of(file->path, length).hex);
        if (!fs_exists(note) && !(fs_make_dirs(dir, 0700, &ignored) &&
                                  fs_replace(note, file->path, length, 0600, &ignored)))
            return;
    }
}
