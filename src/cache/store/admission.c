#include "cache/store/admission.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/store/ledger.h"
#include "cache/store/record.h"
#include "cache/store/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

enum { LOCK_PATIENCE_MS = 10000, RETRY_MS = 2 };

/* Gives what holds the lock. A command that was suspended with it, or a file system without
 * locks, must not stop us: at worst a record is repeated, and readers drop the repeat. */
static int lock_folder(const char *dir) {
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    double deadline_ms = clock_ms() + LOCK_PATIENCE_MS;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
           clock_ms() < deadline_ms)
        clock_sleep_ms(RETRY_MS);
    return fd;
}

/* The ids of a ledger's records, gathered only for the streams that are asked about. */
struct known_ids {
    const struct ledger *ledger;
    struct map streams, ids;
};

static void gather(struct known_ids *known, const char *stream) {
    const struct ledger *ledger = known->ledger;
    for (size_t i = 0; i < ledger->row_count; i++) {
        if (!text_equal(ledger_stream(ledger, &ledger->rows[i]), stream))
            continue;
        AUTO_FREE char *id = record_id(stream, ledger->rows[i].seq);
        map_put_text(&known->ids, id, 0);
    }
}

static bool holds(struct known_ids *known, const json_t *event) {
    const char *stream = json_get_text(event, "stream", "");
    if (map_add_text(&known->streams, stream))
        gather(known, stream);
    AUTO_FREE char *id = record_id(stream, json_get_int(event, "seq", 0));
    return map_get_text(&known->ids, id, NULL);
}

static void copy_new_lines(const struct ledger *ledger, const struct buf *lines, struct buf *into) {
    struct known_ids known = {ledger};
    AUTO_READER struct record_reader reader = {0};
    for (const char *line = buf_text(lines), *end; (end = strchr(line, '\n')); line = end + 1) {
        AUTO_JSON json_t *event =
            record_reader_split(&reader, line, end - line) ? record_reader_event(&reader) : NULL;
        if (!holds(&known, event))
            buf_append(into, line, end - line + 1);
    }
    map_release(&known.streams);
    map_release(&known.ids);
}

bool admission_publish(struct cache *cache, const char *folder, const struct buf *lines,
                       struct error *err) {
    AUTO_FREE char *dir = path_join(cache_dir(cache), folder);
    AUTO_CLOSE int lock = lock_folder(dir);
    SCOPED(ledger) *ledger = NULL;
    struct error ignored;
    if (!cache_open_ledger(cache, folder, &ledger, &ignored) || !ledger->row_count)
        return segment_publish(cache_dir(cache), folder, lines, NULL, err);
    AUTO_BUF struct buf fresh = {0};
    copy_new_lines(ledger, lines, &fresh);
    return !fresh.length || segment_publish(cache_dir(cache), folder, &fresh, NULL, err);
}
