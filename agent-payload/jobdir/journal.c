#include "jobdir/journal.h"

#include "base/clock.h"
#include "base/fs.h"
#include "jobdir/folder.h"
#include "jobdir/liveness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RESERVE "reserve" /* room kept for the last events of a job that fills its disk */

enum {
    BEAT_MS = 500,
    SYNC_MS = 5000,
    INBOX_MS = 10,
    RETRY_MS = 100,
    CLOSE_MS = 3600 * 1000,
    CLOSE_CANCELLED_MS = 2000,
    RESERVE_BYTES = 64 << 10,
    MAX_LOG_BYTES = 8 << 20,
    KEPT_MESSAGE_BYTES = 4096,
};

struct journal {
    char *dir, *stream;
    int fd, heartbeat_fd, tie_fd;
    int64_t seq;
    struct buf unwritten;
    bool stalled, unsynced, abandoned, cancel_told;
    double beat_ms, synced_ms, inbox_ms;
};

static volatile sig_atomic_t terminated;

static void note_termination(int number) {
    (void)number;
    terminated = true;
}

static int open_within(const struct journal *journal, const char *name, int flags) {
    AUTO_FREE char *path = path_join(journal->dir, name);
    return open(path, flags | O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static void remove_within(const struct journal *journal, const char *name) {
    AUTO_FREE char *path = path_join(journal->dir, name);
    unlink(path);
}

static void journal_free(struct journal *journal) {
    if (!journal)
        return;
    fd_close(&journal->fd);
    fd_close(&journal->heartbeat_fd);
    buf_release(&journal->unwritten);
    free(journal->dir);
    free(journal->stream);
    free(journal);
}
DEFINE_SCOPED(journal);

static bool start_heartbeat(struct journal *journal) {
    AUTO_JSON json_t *identity = liveness_identity();
    AUTO_FREE char *text = json_canonical(identity);
    journal->heartbeat_fd = open_within(journal, FOLDER_HEARTBEAT, O_TRUNC);
    return journal->heartbeat_fd >= 0 && fs_write_all(journal->heartbeat_fd, text, strlen(text));
}

bool journal_open(const char *dir, const char *stream, struct journal **out, struct error *err) {
    SCOPED(journal) *journal = xmalloc(sizeof *journal);
    *journal = (struct journal){.dir = xstrdup(dir),
                                .stream = xstrdup(stream),
                                .heartbeat_fd = -1,
                                .tie_fd = -1,
                                .synced_ms = clock_ms()};
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_termination, .sa_flags = SA_RESTART},
              NULL);
    journal->fd = open_within(journal, FOLDER_JOURNAL, O_EXCL);
    if (journal->fd < 0)
        return error_errno(err, "cannot start the journal in '%s'", dir);
    if (!start_heartbeat(journal)) {
        error_errno(err, "cannot write in '%s'", dir);
        remove_within(journal, FOLDER_JOURNAL);
        return false;
    }
    AUTO_CLOSE int reserve = open_within(journal, RESERVE, 0);
    if (reserve >= 0)
        fallocate(reserve, 0, 0, RESERVE_BYTES);
    *out = TAKE(journal);
    return true;
}

/* A line that was cut short is carried on later; readers wait for its newline. */
static void flush(struct journal *journal) {
    while (journal->unwritten.length && buf_write(&journal->unwritten, journal->fd) > 0)
        journal->unsynced = true;
    bool stalled = journal->unwritten.length;
    if (stalled && !journal->stalled) {
        fprintf(stderr, "cannot write the journal: %m\n");
        int marker = open_within(journal, FOLDER_STALLED, 0);
        fd_close(&marker);
    } else if (!stalled && journal->stalled) {
        remove_within(journal, FOLDER_STALLED);
    }
    journal->stalled = stalled;
}

/* Only a message, such as a compiler's, can make an event that large. */
static void shorten(json_t *event) {
    AUTO_FREE char *start = xstrndup(json_get_text(event, "message", ""), KEPT_MESSAGE_BYTES);
    json_set_text(event, "message", start);
}

void journal_append(struct journal *journal, json_t *event) {
    json_set_text(event, "stream", journal->stream);
    json_set_int(event, "seq", ++journal->seq);
    json_set_real(event, "at", clock_unix_s());
    size_t start = journal->unwritten.length;
    json_append_line(&journal->unwritten, event);
    if (journal->unwritten.length - start > FOLDER_MAX_EVENT_BYTES) {
        buf_truncate(&journal->unwritten, start);
        shorten(event);
        json_append_line(&journal->unwritten, event);
    }
    json_decref(event);
    flush(journal);
}

bool journal_is_stalled(const struct journal *journal) {
    return journal->stalled;
}

/* A kernel that prints without end must not fill the disk. */
static void limit_log(const struct journal *journal) {
    AUTO_FREE char *path = path_join(journal->dir, FOLDER_LOG);
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size > MAX_LOG_BYTES && truncate(path, 0) < 0)
        perror(path);
}

void journal_tick(struct journal *journal) {
    double now_ms = clock_ms();
    flush(journal);
    if (now_ms >= journal->beat_ms + BEAT_MS) {
        journal->beat_ms = now_ms;
        futimens(journal->heartbeat_fd, NULL);
        journal->abandoned = access(journal->dir, F_OK) < 0 && errno == ENOENT;
        limit_log(journal);
    }
    if (journal->unsynced && now_ms >= journal->synced_ms + SYNC_MS) {
        fdatasync(journal->fd);
        journal->synced_ms = clock_ms();
        journal->unsynced = false;
    }
}

void journal_tie(struct journal *journal, int fd) {
    journal->tie_fd = fd;
}

static bool is_cancelled(const struct journal *journal) {
    AUTO_FREE char *path = path_join(journal->dir, FOLDER_CANCEL);
    return terminated || journal->abandoned || fs_exists(path) ||
           poll(&(struct pollfd){journal->tie_fd, POLLIN, 0}, 1, 0) > 0;
}

static json_t *take_from_inbox(const struct journal *journal) {
    AUTO_FREE char *inbox = path_join(journal->dir, FOLDER_INBOX);
    AUTO_STRINGS struct strings names = fs_list_quietly(inbox);
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i][0] == '.')
            continue;
        AUTO_FREE char *path = path_join(inbox, names.items[i]);
        AUTO_JSON json_t *message = json_load_file(path, 0, NULL);
        if (unlink(path) == 0 && message)
            return TAKE(message);
    }
    return NULL;
}

json_t *journal_next_message(struct journal *journal) {
    if (clock_ms() < journal->inbox_ms + INBOX_MS)
        return NULL;
    if (!journal->cancel_told && is_cancelled(journal)) {
        journal->cancel_told = true;
        remove_within(journal, RESERVE);
        return json_pack("{ss}", "message", "cancel");
    }
    json_t *message = take_from_inbox(journal);
    if (!message)
        journal->inbox_ms = clock_ms();
    return message;
}

bool journal_close(struct journal *journal) {
    remove_within(journal, RESERVE);
    double began_ms = clock_ms();
    for (flush(journal); journal->stalled; journal_tick(journal)) {
        if (clock_ms() > began_ms + (is_cancelled(journal) ? CLOSE_CANCELLED_MS : CLOSE_MS))
            break;
        clock_sleep_ms(RETRY_MS);
    }
    bool whole = !journal->stalled;
    fdatasync(journal->fd);
    journal_free(journal);
    return whole;
}
