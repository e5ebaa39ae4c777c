/* Whether the tunes so far let a playbook export a file. The cache cannot tell: it may hold an
 * older run's winners, or ones that the gate has just refused. */
#include "cli/play.h"

#include "base/fs.h"
#include "base/text.h"
#include "spec/bundle/sources.h"

/* A sidecar or a T1 problem may stand for any source. */
static bool names_another_file(const char *path) {
    enum language language;
    return fs_exists(path) && !text_ends(path, ".py") && !spec_language_of(path, &language);
}

/* Whether all that failed is known to be in other files. A host's failure names none. */
static bool is_spared(const json_t *state, const char *path) {
    const json_t *errors = json_object_get(state, "errors");
    size_t count = json_array_size(errors);
    for (size_t i = 0; i < count; i++) {
        const char *file = json_get_text(json_array_get(errors, i), "file", NULL);
        if (!file || files_are_same(file, path) || names_another_file(file))
            return false;
    }
    return count && count < PLAY_MAX_LISTED && !json_get_bool(state, "gate_failed") &&
           !names_another_file(path);
}

bool play_allows_export(const struct play *play, const char *path, struct error *err) {
    const json_t *tasks = json_object_get(play->record->state, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *task = json_array_get(tasks, i);
        int64_t status = json_get_int(task, "status", EXIT_DONE);
        if (!text_equal(json_get_text(task, "action", ""), "tune") || status == EXIT_DONE ||
            (status == EXIT_PARTIAL && is_spared(play->record->state, path)))
            continue;
        error_set(err, ERROR_MISSING, "'%s' is not exported, because task %zu (tune: %s) %s", path,
                  i + 1, json_get_text(task, "subject", ""),
                  status == EXIT_SLOWER    ? "did not pass its baseline"
                  : status == EXIT_PARTIAL ? "failed in part"
                                           : "failed");
        return error_hint(err, "mend that and play it again; `when: always` on the export takes "
                               "the final winners that the cache has");
    }
    return true;
}
