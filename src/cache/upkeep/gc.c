/* Removing what no reader can use. Results always stay: one that supersedes another must still do
 * so when a merge brings the other back. */
#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/history/summary.h"
#include "cache/store/index.h"
#include "cache/store/ledger.h"
#include "cache/store/segment.h"
#include "cache/upkeep/upkeep.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ABANDONED_AFTER_S = 3600, /* a staged file that is younger may still be written */
    SPARE_SEGMENTS = 16,      /* fewer are not worth new names in git and on remotes */
};

struct folder_sweep {
    struct cache *cache;
    const struct gc_request *request;
    const char *root, *folder;
    json_t *report;
};

static void report(const struct folder_sweep *sweep, const char *path, const char *reason,
                   int64_t bytes) {
    json_array_append_new(sweep->report, json_pack("{so ss sI}", "path", json_text(path), "reason",
                                                   reason, "bytes", (json_int_t)bytes));
}

static bool remove_file(const char *path, struct error *err) {
    return unlink(path) == 0 || errno == ENOENT || error_errno(err, "cannot remove '%s'", path);
}

/* Why a file should go, or NULL. One that cannot be read may well be sound, so it stays. */
static const char *flaw_of(const char *path, const struct stat *info) {
    const char *name = path_name(path);
    if (text_starts(name, ".tmp-") && clock_unix_s() - (double)info->st_mtime > ABANDONED_AFTER_S)
        return "left by a write that never finished";
    AUTO_BUF struct buf bytes = {0};
    struct error ignored;
    if (name_is_segment(name) && cache_file_read(path, MAX_SEGMENT_BYTES, &bytes, &ignored) &&
        !segment_check_hash(name, &bytes, &ignored))
        return "damaged";
    return NULL;
}

static bool sweep_files(const struct folder_sweep *sweep, const char *dir, struct error *err) {
    AUTO_STRINGS struct strings names = {0};
    if (!fs_list(dir, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        struct stat info;
        const char *flaw =
            lstat(path, &info) == 0 && S_ISREG(info.st_mode) ? flaw_of(path, &info) : NULL;
        if (!flaw)
            continue;
        if (sweep->request->remove && !remove_file(path, err))
            return false;
        report(sweep, path, flaw, info.st_size);
    }
    return true;
}

/* A segment with lines that this version cannot read is neither rewritten nor removed. */
static bool is_understood(const struct segment_note *note) {
    return !note->unread && !note->unknown;
}

struct rewrite {
    const struct folder_sweep *sweep;
    struct buf lines;
    struct strings written;
    struct error *err;
    bool failed;
};

static bool flush_lines(struct rewrite *rewrite) {
    struct name name;
    if (!rewrite->lines.length)
        return true;
    rewrite->failed = !segment_publish(rewrite->sweep->root, rewrite->sweep->folder,
                                       &rewrite->lines, &name, rewrite->err);
    strings_add(&rewrite->written, name.text);
    buf_truncate(&rewrite->lines, 0);
    return !rewrite->failed;
}

/* Lines are copied byte for byte, so fields that this version does not know survive. */
static bool copy_line(void *context, const struct ledger_row *row, const char *line,
                      size_t length) {
    struct rewrite *rewrite = context;
    (void)row;
    buf_append(&rewrite->lines, line, length);
    buf_putc(&rewrite->lines, '\n');
    return rewrite->lines.length < SEGMENT_TARGET_BYTES || flush_lines(rewrite);
}

/* The new segments are on the disk before an old one goes. */
static bool replace_segments(const struct folder_sweep *sweep, const struct ledger *ledger,
                             const struct ledger_row **kept, size_t count, struct error *err) {
    struct rewrite rewrite = {sweep, .err = err};
    bool done = ledger_visit(ledger, kept, count, copy_line, &rewrite, err) && !rewrite.failed &&
                flush_lines(&rewrite);
    for (size_t i = 0; done && i < ledger->segment_count; i++) {
        const char *name = ledger->texts.items[ledger->segments[i].name_text];
        AUTO_FREE char *path = segment_path(sweep->root, sweep->folder, name);
        if (is_understood(&ledger->segments[i]) && !strings_contain(&rewrite.written, name))
            done = remove_file(path, err);
    }
    buf_release(&rewrite.lines);
    strings_release(&rewrite.written);
    return done;
}

static bool compact(const struct folder_sweep *sweep, const struct ledger *ledger, const char *dir,
                    struct error *err) {
    enum { RECORDS_IN_FULL_SEGMENT = 2000 }; /* at the least */
    size_t segments = 0, stored = 0, count = 0, unusable = 0;
    double bytes = 0;
    for (size_t i = 0; i < ledger->segment_count; i++) {
        const struct segment_note *note = &ledger->segments[i];
        if (is_understood(note))
            segments++, stored += note->records, bytes += (double)note->size_bytes;
    }
    AUTO_FREE const struct ledger_row **kept = xcalloc(ledger->row_count, sizeof *kept);
    for (size_t i = 0; i < ledger->row_count; i++) {
        const struct ledger_row *row = &ledger->rows[i];
        if (!is_understood(&ledger->segments[row->segment]))
            continue;
        if (row_is_never_reused(row))
            unusable++;
        else
            kept[count++] = row;
    }
    if (count == stored && segments <= SPARE_SEGMENTS + count / RECORDS_IN_FULL_SEGMENT)
        return true;
    if (sweep->request->remove && !replace_segments(sweep, ledger, kept, count, err))
        return false;
    AUTO_FREE char *reason = xprintf(
        "%zu repeated and %zu never reused of %zu records; the rest of %zu segments is packed anew",
        stored - count - unusable, unusable, stored, segments);
    report(sweep, dir, reason,
           stored ? (int64_t)(bytes * (double)(stored - count) / (double)stored) : 0);
    return true;
}

/* A record from the future is at least as old as the file that holds it. */
static double latest_time_s(const struct ledger *ledger, const struct ledger_row *row) {
    double file_s = (double)ledger->segments[row->segment].changed_ns / 1e9;
    return clock_is_future(row->at) ? file_s : row->at;
}

static bool is_expired(const struct folder_sweep *sweep, const struct ledger *ledger) {
    double oldest_s = clock_unix_s() - sweep->request->older_than_s;
    if (sweep->request->older_than_s <= 0 || !ledger->row_count || ledger->damage.count)
        return false;
    for (size_t i = 0; i < ledger->segment_count; i++)
        if (!is_understood(&ledger->segments[i]))
            return false;
    for (size_t i = 0; i < ledger->row_count; i++)
        if (latest_time_s(ledger, &ledger->rows[i]) >= oldest_s)
            return false;
    return true;
}

/* Removes only the segments that were read, so that one published meanwhile keeps its folder. */
static bool expire(const struct folder_sweep *sweep, const struct ledger *ledger, const char *dir,
                   struct error *err) {
    int64_t bytes = 0;
    for (size_t i = 0; i < ledger->segment_count; i++) {
        const char *name = ledger->texts.items[ledger->segments[i].name_text];
        AUTO_FREE char *path = segment_path(sweep->root, sweep->folder, name);
        bytes += ledger->segments[i].size_bytes;
        if (sweep->request->remove && !remove_file(path, err))
            return false;
    }
    AUTO_FREE char *reason = xprintf("its %zu records are older than %s", ledger->row_count,
                                     text_of_seconds(sweep->request->older_than_s).text);
    report(sweep, dir, reason, bytes);
    AUTO_FREE char *segments = path_join(dir, SEGMENT_DIR);
    AUTO_FREE char *problem = path_join(dir, PROBLEM_FILE), *summary = path_join(dir, SUMMARY_FILE);
    if (!sweep->request->remove || rmdir(segments) < 0)
        return true;
    index_remove(sweep->root, sweep->folder);
    if (!remove_file(problem, err) || !remove_file(summary, err))
        return false;
    AUTO_FREE char *empty = xstrdup(dir);
    for (enum folder_part part = PART_TAG; part > PART_FORMAT && rmdir(empty) == 0; part--)
        empty[path_name(empty) - empty - 1] = '\0';
    return true;
}

static bool sweep_folder(const struct folder_sweep *sweep, struct error *err) {
    AUTO_FREE char *dir = path_join(sweep->root, sweep->folder);
    AUTO_FREE char *segments = path_join(dir, SEGMENT_DIR);
    size_t reported = json_array_size(sweep->report);
    SCOPED(ledger) *ledger = NULL;
    if (!sweep_files(sweep, dir, err) || !sweep_files(sweep, segments, err) ||
        !ledger_read_afresh(sweep->root, sweep->folder, &ledger, err))
        return false;
    if (is_expired(sweep, ledger))
        return expire(sweep, ledger, dir, err);
    if (!compact(sweep, ledger, dir, err))
        return false;
    if (sweep->request->remove && json_array_size(sweep->report) > reported)
        summary_write(sweep->cache, sweep->folder);
    return true;
}

bool cache_gc(struct cache *cache, const struct gc_request *request, json_t *into,
              struct error *err) {
    const char *root = cache_dir(cache);
    /* Two at once could each remove what the other has just written. */
    AUTO_CLOSE int lock = request->remove ? open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        error_set(err, ERROR_SYSTEM, "another gc is at work in '%s'", root);
        return error_hint(err, "wait for it to end");
    }
    AUTO_STRINGS struct strings folders = {0};
    if (!formats_check(root, err) || !cache_folders(cache, request->tag, &folders, err))
        return false;
    for (size_t i = 0; i < folders.count; i++)
        if (!sweep_folder(&(struct folder_sweep){cache, request, root, folders.items[i], into},
                          err))
            return false;
    return true;
}
