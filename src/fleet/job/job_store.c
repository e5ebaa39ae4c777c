#include "fleet/job/job_store.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "fleet/project/tuned_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { MAX_RECORD_BYTES = 256 << 20, CLOSED_JOBS_KEPT = 200 };

char *job_store_path(const char *id) {
    AUTO_FREE char *root = path_xdg(XDG_STATE, "jobs");
    return path_join(root, id);
}

static char *file_of(const char *id, const char *name) {
    AUTO_FREE char *dir = job_store_path(id);
    return path_join(dir, name);
}

static bool is_from_future(const char *id) {
    struct tm utc = {0};
    return strptime(id, "%Y%m%d-%H%M%S", &utc) && clock_is_future((double)timegm(&utc));
}

/* A job from the future comes first, or it would pass for the latest until its day. */
bool job_store_list(struct strings *ids, struct error *err) {
    AUTO_FREE char *root = path_xdg(XDG_STATE, "jobs");
    AUTO_STRINGS struct strings names = {0};
    if (!fs_list(root, &names, err))
        return false;
    size_t past = names.count;
    while (past && is_from_future(names.items[past - 1]))
        past--;
    for (size_t i = 0; i < names.count; i++) {
        const char *id = names.items[(past + i) % names.count];
        if (job_store_has_mark(id, "job.json"))
            strings_add(ids, id);
    }
    return true;
}

bool job_store_read(const char *id, json_t **out, struct error *err) {
    AUTO_FREE char *path = file_of(id, "job.json");
    AUTO_JSON json_t *record = NULL;
    if (!json_read_file(path, MAX_RECORD_BYTES, &record, err))
        return false;
    int64_t format = json_get_int(record, "format", 0);
    if (format > RECORD_FORMAT) {
        error_set(err, ERROR_SYSTEM, "%s has format %lld, and this tunectl reads up to %d", path,
                  (long long)format, RECORD_FORMAT);
        return error_hint(err, "use the newer tunectl that started the job");
    }
    *out = TAKE(record);
    return true;
}

static json_t *record_of(const char *id) {
    json_t *record = NULL;
    struct error ignored;
    return job_store_read(id, &record, &ignored) ? record : NULL;
}

static const char *latest_named(const struct strings *ids, const char *name) {
    for (size_t i = ids->count; i-- > 0;) {
        AUTO_JSON json_t *record = record_of(ids->items[i]);
        if (text_equal(json_get_text(json_object_get(record, "settings"), "name", NULL), name))
            return ids->items[i];
    }
    return NULL;
}

bool job_store_is_unfinished(const char *id) {
    AUTO_JSON json_t *record = job_store_has_mark(id, "closed") ? NULL : record_of(id);
    return record && !json_get_bool(record, "over");
}

static bool tunes_file(const char *id, const char *name) {
    AUTO_JSON json_t *record = record_of(id);
    const json_t *tasks = json_object_get(record, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++)
        if (text_equal(path_name(json_get_text(json_array_get(tasks, i), "path", "")), name))
            return true;
    return false;
}

char *job_store_unfinished_on(const char *file) {
    AUTO_STRINGS struct strings ids = {0};
    struct error ignored;
    for (size_t i = job_store_list(&ids, &ignored) ? ids.count : 0; i-- > 0;)
        if (job_store_is_unfinished(ids.items[i]) && tunes_file(ids.items[i], path_name(file)))
            return xstrdup(ids.items[i]);
    return NULL;
}

static const char *latest_unfinished(const struct strings *ids) {
    for (size_t i = ids->count; i-- > 0;)
        if (job_store_is_unfinished(ids->items[i]))
            return ids->items[i];
    return ids->count ? ids->items[ids->count - 1] : NULL;
}

/* Gives how many jobs `word` may mean, and one of them. */
static size_t match(const struct strings *ids, const char *word, const char **found) {
    if (!word)
        *found = latest_unfinished(ids);
    else
        *found = strings_contain(ids, word) ? word : latest_named(ids, word);
    if (*found || !word || !*word)
        return *found != NULL;
    size_t matches = 0;
    for (size_t i = 0; i < ids->count; i++) {
        if (text_starts(ids->items[i], word)) {
            *found = ids->items[i];
            matches++;
        }
    }
    return matches;
}

/* The caller frees it. */
static char *asked_here_mark(void) {
    AUTO_FREE char *dir = getcwd(NULL, 0);
    return xprintf("asked-%.16s", sha256_of(dir ? dir : "", dir ? strlen(dir) : 0).hex);
}

void job_store_mark_asked_here(const char *id) {
    AUTO_FREE char *mark = asked_here_mark();
    job_store_mark(id, mark);
}

static bool is_gate(const char *id) {
    AUTO_JSON json_t *record = record_of(id);
    return json_object_get(json_object_get(record, "settings"), "baseline");
}

/* Two checkouts on one machine may give their gates one name, and each wants its own verdict. */
static char *prefer_own_gate(const struct strings *ids, const char *word, const char *found) {
    AUTO_FREE char *mark = asked_here_mark();
    AUTO_STRINGS struct strings own = {0};
    if (!job_store_has_mark(found, mark) && is_gate(found))
        for (size_t i = 0; i < ids->count; i++)
            if (job_store_has_mark(ids->items[i], mark))
                strings_add(&own, ids->items[i]);
    const char *own_found = NULL;
    return xstrdup(match(&own, word, &own_found) == 1 ? own_found : found);
}

bool job_store_resolve(const char *word, char **id, struct error *err) {
    AUTO_STRINGS struct strings ids = {0};
    if (!job_store_list(&ids, err))
        return false;
    const char *found = NULL;
    size_t matches = match(&ids, word, &found);
    if (matches == 1) {
        *id = prefer_own_gate(&ids, word, found);
        return true;
    }
    if (!word)
        error_set(err, ERROR_USAGE, "there are no jobs");
    else if (matches)
        error_set(err, ERROR_USAGE, "%zu jobs start with '%s'", matches, word);
    else
        error_set(err, ERROR_USAGE, "there is no job '%s'", word);
    return error_hint(err, word ? "`tunectl jobs` lists them" : "`tunectl run` starts one");
}

bool job_store_has_mark(const char *id, const char *mark) {
    AUTO_FREE char *path = file_of(id, mark);
    return fs_exists(path);
}

static int open_private(const char *path) {
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

bool job_store_mark(const char *id, const char *mark) {
    AUTO_FREE char *path = file_of(id, mark);
    AUTO_CLOSE int fd = open_private(path);
    return fd >= 0;
}

int job_store_try_lock(const char *id) {
    AUTO_FREE char *path = file_of(id, "lock");
    int fd = open_private(path);
    /* A file system without locks must not stop every job. */
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fd_close(&fd);
    return fd;
}

bool job_store_has_driver(const char *id) {
    AUTO_CLOSE int fd = job_store_try_lock(id);
    return fd < 0;
}

int job_store_follow(const char *id) {
    AUTO_FREE char *path = file_of(id, "followers");
    int fd = open_private(path);
    if (fd >= 0)
        flock(fd, LOCK_SH | LOCK_NB);
    return fd;
}

bool job_store_has_follower(const char *id) {
    AUTO_FREE char *path = file_of(id, "followers");
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

int job_store_lock_name(const char *name) {
    AUTO_FREE char *dir = path_xdg(XDG_STATE, "job-names");
    AUTO_FREE char *path = path_join(dir, sha256_of(name, strlen(name)).hex);
    struct error ignored;
    int fd = fs_make_dirs(dir, 0700, &ignored) ? open_private(path) : -1;
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

void job_store_close(const char *id) {
    job_store_mark(id, "closed");
    AUTO_FREE char *blobs = file_of(id, "blobs");
    fs_remove_tree(blobs);

    AUTO_STRINGS struct strings ids = {0};
    struct error ignored;
    if (!job_store_list(&ids, &ignored))
        return;
    for (size_t i = 0; i + CLOSED_JOBS_KEPT < ids.count; i++) {
        AUTO_FREE char *dir = job_store_path(ids.items[i]);
        if (!text_equal(ids.items[i], id) && job_store_has_mark(ids.items[i], "closed")) {
            AUTO_JSON json_t *record = record_of(ids.items[i]);
            tuned_files_remember(record);
            fs_remove_tree(dir);
        }
    }
}
