#include "playbook/play_record.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "fleet/job/job_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PLAY_FORMAT = 1, KEPT_S = 24 * 3600 };

static void reread(struct play_record *record) {
    json_decref(record->state);
    record->state = json_load_file(record->path, 0, NULL);
    if (json_get_int(record->state, "format", 0) != PLAY_FORMAT)
        json_decref(TAKE(record->state));
}

static struct play_record *open_named(const char *name) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "plays");
    struct play_record *record = xmalloc(sizeof *record);
    *record = (struct play_record){.path = path_join(dir, name), .lock_fd = -1};
    reread(record);
    return record;
}

/* The working folder counts only for the flags, which may hold paths. */
struct play_record *play_record_new(const json_t *command) {
    AUTO_JSON json_t *identity = json_deep_copy(command);
    if (!json_array_size(json_object_get(command, "flags")))
        json_object_del(identity, "dir");
    AUTO_FREE char *name = xprintf("%.32s.json", json_digest(identity).hex);
    return open_named(name);
}

static bool has_started(const struct play_record *record, const char *job) {
    const json_t *jobs = json_object_get(record->state, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (text_equal(json_string_value(json_array_get(jobs, i)), job))
            return true;
    return false;
}

struct play_record *play_record_of_job(const char *job) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "plays");
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    if (!fs_list(dir, &names, &ignored))
        return NULL;
    for (size_t i = 0; i < names.count; i++) {
        SCOPED(play_record) *record =
            text_ends(names.items[i], ".json") ? open_named(names.items[i]) : NULL;
        if (record && play_record_is_open(record) && has_started(record, job))
            return TAKE(record);
    }
    return NULL;
}

void play_record_free(struct play_record *record) {
    if (!record)
        return;
    fd_close(&record->lock_fd);
    json_decref(record->state);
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
    return record->state && !json_object_get(record->state, "status");
}

/* Nobody plays it, and no `wait` could carry it on. */
static bool is_over(struct play_record *record) {
    const char *job = json_get_text(record->state, "job", NULL);
    bool awaited = play_record_is_open(record) && job && job_store_has_mark(job, "job.json");
    return record->state && !awaited && play_record_claim(record);
}

/* Each edit of a kernel leaves a record. */
static void forget_old_plays(void) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "plays");
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    if (!fs_list(dir, &names, &ignored))
        return;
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

void play_record_reset(struct play_record *record, const json_t *command, const char *digest) {
    forget_old_plays();
    json_decref(record->state);
    record->state =
        json_pack("{si ss sf si s[] s[] s[] s[]}", "format", PLAY_FORMAT, "digest", digest,
                  "started", clock_unix_s(), "next", 0, "jobs", "tasks", "winners", "errors");
    json_object_update(record->state, (json_t *)command);
}

bool play_record_save(const struct play_record *record, struct error *err) {
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, record->state);
    return fs_publish(record->path, text.data, text.length, 0600, err) ||
           error_wrap(err, "cannot record how far the playbook is");
}
