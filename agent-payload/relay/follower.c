#include "relay/follower.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "jobdir/folder.h"
#include "jobdir/liveness.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

/* inotify is silent about what other machines write, so a watched journal is polled too. */
enum { POLL_MS = 20, WATCHED_POLL_MS = 200, LIVENESS_MS = 200 };

struct follower {
    char *dir;
    int64_t after, lines_read;
    off_t offset;
    struct buf text;
    double lost_after_s, read_ms, checked_ms;
    struct heartbeat_watch watch;
    struct liveness liveness;
    bool watched, stalled, done;
};

struct follower *follower_new(const char *dir, int64_t after, double lost_after_s, int inotify_fd) {
    struct follower *follower = xmalloc(sizeof *follower);
    AUTO_FREE char *path = path_join(dir, FOLDER_JOURNAL);
    *follower = (struct follower){
        .dir = xstrdup(dir),
        .after = after,
        .lost_after_s = lost_after_s,
        .watched = inotify_fd >= 0 && inotify_add_watch(inotify_fd, path, IN_MODIFY) >= 0,
    };
    return follower;
}

void follower_free(struct follower *follower) {
    buf_release(&follower->text);
    free(follower->dir);
    free(follower);
}

/* NFS shows what another machine wrote only to those who open the file anew. */
static bool read_more(struct follower *follower) {
    AUTO_FREE char *path = path_join(follower->dir, FOLDER_JOURNAL);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    follower->read_ms = clock_ms();
    if (fd < 0 || lseek(fd, follower->offset, SEEK_SET) < 0)
        return false;
    ssize_t count = buf_read(&follower->text, fd);
    follower->offset += MAX(count, 0);
    return count > 0;
}

static json_t *lose(struct follower *follower, const char *cause) {
    AUTO_FREE char *tail = folder_log_tail(follower->dir);
    AUTO_FREE char *message = xprintf("%s%s", cause, tail);
    follower->done = true;
    return json_pack("{ss so}", "news", "lost", "message", json_text(message));
}

static json_t *next_event(struct follower *follower) {
    const char *line = NULL;
    while (!line || follower->lines_read <= follower->after) {
        line = buf_next_line(&follower->text);
        if (line)
            follower->lines_read++;
        else if (follower->text.length > FOLDER_MAX_EVENT_BYTES)
            return lose(follower, "the journal is damaged");
        else if (!read_more(follower))
            return NULL;
    }
    AUTO_JSON json_t *event = json_loads(line, 0, NULL);
    if (json_get_int(event, "seq", 0) != follower->lines_read)
        return lose(follower, "the journal is damaged");
    follower->done = text_equal(json_get_text(event, "event", ""), "end");
    return json_pack("{ss sO}", "news", "event", "event", event);
}

static json_t *note_stall(struct follower *follower) {
    AUTO_FREE char *marker = path_join(follower->dir, FOLDER_STALLED);
    bool was_stalled = follower->stalled;
    follower->stalled = fs_exists(marker);
    if (was_stalled || !follower->stalled)
        return NULL;
    AUTO_FREE char *message =
        xprintf("the disk under '%s' is full: the job waits until there is room", follower->dir);
    return json_pack("{ss ss so}", "news", "note", "level", "warning", "message",
                     json_text(message));
}

json_t *follower_next(struct follower *follower) {
    if (follower->done)
        return NULL;
    json_t *news = next_event(follower);
    if (news)
        return news;
    if (follower->liveness.state == JOB_LOST)
        return lose(follower, follower->liveness.cause);
    follower->done = follower->liveness.state == JOB_ENDED;
    if (follower->done || clock_ms() < follower->checked_ms + LIVENESS_MS)
        return NULL;
    follower->checked_ms = clock_ms();
    struct liveness before = follower->liveness;
    follower->liveness = liveness_read(follower->dir, follower->lost_after_s, &follower->watch);
    const char *queued = follower->liveness.queued;
    if (*queued && !text_equal(queued, before.queued) && !follower->lines_read && !follower->after)
        return json_pack("{ss so}", "news", "queued", "message", json_text(queued));
    /* What a supervisor wrote just before it went is read before the verdict is given. */
    return follower->liveness.state == JOB_RUNNING ? note_stall(follower) : follower_next(follower);
}

bool follower_is_done(const struct follower *follower) {
    return follower->done;
}

double follower_deadline_ms(const struct follower *follower) {
    return follower->read_ms + (follower->watched ? WATCHED_POLL_MS : POLL_MS);
}
