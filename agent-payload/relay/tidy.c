#include "relay/tidy.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "host/workdir.h"
#include "jobdir/blobs.h"
#include "jobdir/folder.h"
#include "jobdir/liveness.h"

#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP "tidied"
#define DAY_S 86400.0
#define KEPT_S (14 * DAY_S)
#define RECENT_S 3600.0 /* what is younger may be about to be used */
#define MAX_BLOB_BYTES (16LL << 30)
#define MAX_BUILD_BYTES (2LL << 30)

struct tidied_entry {
    char *path;
    double used_s;
    int64_t bytes;
};

/* nftw() passes no context. */
static struct tidy_walk {
    struct tidied_entry *entries;
    size_t count;
} walk;

static int note_file(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)place;
    if (type == FTW_F || type == FTW_SL)
        *APPEND(walk.entries, walk.count) =
            (struct tidied_entry){xstrdup(path), (double)MAX(info->st_mtime, info->st_atime),
                                  (int64_t)info->st_size / (int64_t)MAX(info->st_nlink, 1)};
    return 0;
}

static int newest_first(const void *a, const void *b) {
    double first = ((const struct tidied_entry *)a)->used_s,
           second = ((const struct tidied_entry *)b)->used_s;
    return (first < second) - (first > second);
}

static struct tidy_walk list_files(const char *dir) {
    walk = (struct tidy_walk){0};
    nftw(dir, note_file, 16, FTW_PHYS);
    if (walk.count)
        qsort(walk.entries, walk.count, sizeof *walk.entries, newest_first);
    return walk;
}

static void walk_release(struct tidy_walk *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->entries[i].path);
    free(files->entries);
}

#define AUTO_WALK __attribute__((cleanup(walk_release)))

static int64_t size_of_tree(const char *dir) {
    AUTO_WALK struct tidy_walk files = list_files(dir);
    int64_t bytes = 0;
    for (size_t i = 0; i < files.count; i++)
        bytes += files.entries[i].bytes;
    return bytes;
}

static double age_s(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 ? clock_unix_s() - (double)info.st_mtime : INFINITY;
}

static void list_paths(const char *workdir, const char *name, struct strings *paths) {
    AUTO_FREE char *dir = path_join(workdir, name);
    AUTO_STRINGS struct strings names = fs_list_quietly(dir);
    for (size_t i = 0; i < names.count; i++)
        strings_adopt(paths, path_join(dir, names.items[i]));
}

static bool is_leftover(const char *path) {
    return text_starts(path_name(path), ".old-") ||
           (path_name(path)[0] == '.' && age_s(path) > RECENT_S);
}

static void note_blobs(const char *job_dir, struct map *needed) {
    AUTO_JSON json_t *document = NULL;
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    if (folder_read_order(job_dir, &document, &ignored))
        blobs_of_order(document, &names);
    for (size_t i = 0; i < names.count; i++)
        map_put_text(needed, names.items[i], 0);
}

/* Counts the jobs that stay, and notes the blobs of the live ones in `needed`. */
static void sweep_jobs(const char *workdir, struct cleaning *cleaning, struct map *needed) {
    AUTO_STRINGS struct strings dirs = {0};
    list_paths(workdir, WORKDIR_JOBS, &dirs);
    for (size_t i = 0; i < dirs.count; i++) {
        const char *dir = dirs.items[i];
        if (is_leftover(dir)) {
            fs_remove_tree(dir);
        } else if (liveness_read(dir, cleaning->lost_after_s, NULL).state == JOB_RUNNING) {
            cleaning->live_jobs++;
            note_blobs(dir, needed);
        } else if (!cleaning->unfetched || !workdir_discard(dir)) {
            cleaning->unfetched_jobs++;
        }
    }
}

/* Keeps the most recently used files that fit `limit_bytes`. */
static void trim_files(const char *workdir, const char *name, int64_t limit_bytes, double kept_s,
                       const struct map *needed) {
    AUTO_FREE char *dir = path_join(workdir, name);
    AUTO_WALK struct tidy_walk files = list_files(dir);
    double now_s = clock_unix_s();
    int64_t bytes = 0;
    for (size_t i = 0; i < files.count; i++) {
        const struct tidied_entry *file = &files.entries[i];
        double unused_s = now_s - file->used_s;
        bytes += file->bytes;
        bool surplus = unused_s >= kept_s || (bytes > limit_bytes && unused_s > RECENT_S);
        if ((surplus || is_leftover(file->path)) &&
            !map_get_text(needed, path_name(file->path), NULL))
            unlink(file->path);
    }
}

static void drop_unused(const char *workdir, const char *name) {
    AUTO_STRINGS struct strings paths = {0};
    list_paths(workdir, name, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (is_leftover(paths.items[i]) || age_s(paths.items[i]) > KEPT_S)
            workdir_discard(paths.items[i]);
}

bool tidy_is_due(const char *workdir) {
    AUTO_FREE char *stamp = path_join(workdir, STAMP);
    double since_s = age_s(stamp);
    if (since_s < DAY_S)
        return false;
    AUTO_CLOSE int fd = open(stamp, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 && futimens(fd, NULL) == 0 && isfinite(since_s);
}

void tidy_old(const char *workdir) {
    struct cleaning cleaning = {.lost_after_s = DAY_S};
    struct map needed = {0};
    sweep_jobs(workdir, &cleaning, &needed);
    trim_files(workdir, WORKDIR_BLOBS, MAX_BLOB_BYTES, KEPT_S, &needed);
    trim_files(workdir, WORKDIR_BUILD, MAX_BUILD_BYTES, KEPT_S, &needed);
    drop_unused(workdir, WORKDIR_FACTS);
    drop_unused(workdir, WORKDIR_RELEASED);
    if (!cleaning.live_jobs) {
        drop_unused(workdir, WORKDIR_BIN);
        drop_unused(workdir, WORKDIR_TOOLKITS);
    }
    map_release(&needed);
}

static void remove_all_but_jobs(const char *workdir) {
    AUTO_STRINGS struct strings paths = {0};
    list_paths(workdir, "", &paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (text_equal(path_name(paths.items[i]), WORKDIR_JOBS))
            rmdir(paths.items[i]);
        else
            fs_remove_tree(paths.items[i]);
    }
    AUTO_FREE char *parent = path_parent(workdir);
    if (rmdir(workdir) == 0 && text_ends(workdir, "/tunectl/host"))
        rmdir(parent);
}

void tidy_all(const char *workdir, struct cleaning *cleaning) {
    int64_t bytes_before = size_of_tree(workdir), live_before = cleaning->live_jobs;
    struct map needed = {0};
    sweep_jobs(workdir, cleaning, &needed);
    if (cleaning->live_jobs > live_before)
        trim_files(workdir, WORKDIR_BLOBS, 0, -INFINITY, &needed);
    else
        remove_all_but_jobs(workdir);
    int64_t freed_bytes = bytes_before - size_of_tree(workdir);
    cleaning->freed_bytes += MAX(freed_bytes, 0);
    map_release(&needed);
}
