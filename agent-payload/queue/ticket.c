#include "queue/ticket.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/rng.h"
#include "base/strings.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define RENEW_EVERY_MS 1e3
#define STOPPED_AFTER_S 15.0
enum { MAX_DEVICE_NAME = 64, MOST_NAMES_READ = 1 << 16 };
/* Anyone may have put anything there, such as a link or a FIFO. */
enum { UNTRUSTED = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

/* What a ticket's name says. */
struct queue_place {
    int64_t priority, since_us;
    int64_t overdue_us; /* when it became so; 0 if it is not */
    int64_t lot;        /* random, so that no two are equal */
    int64_t holds;
};

struct ticket {
    int folder, file, lock;
    char *device, *name, *lock_name;
    struct queue_place place;
    double looked_ms, renewed_ms;
    double passed_over_ms, overdue_turn_ms;
};

bool queue_folder_open(const char *path, bool may_be_link, int *out, struct error *err) {
    AUTO_FREE char *parent = path_parent(path);
    if (!fs_is_dir(path) && !fs_make_dirs(parent, 0755, err))
        return false;
    mode_t mask = umask(0);
    bool there = mkdir(path, S_ISVTX | 0777) == 0 || errno == EEXIST;
    umask(mask);
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (may_be_link ? 0 : O_NOFOLLOW);
    int folder = there ? open(path, flags) : -1;
    if (folder < 0)
        return error_errno(err, "cannot open the folder");
    flock(folder, LOCK_SH | LOCK_NB); /* systemd-tmpfiles spares a locked folder */
    *out = folder;
    return true;
}

static int create_readable(int folder, const char *name) {
    mode_t mask = umask(0);
    int fd = openat(folder, name, UNTRUSTED | O_CREAT | O_EXCL, 0444);
    umask(mask);
    return fd;
}

/* Under fs.protected_regular, O_CREAT fails on another user's file, so it comes second. */
static int open_lock(const struct ticket *ticket) {
    int fd = openat(ticket->folder, ticket->lock_name, UNTRUSTED);
    if (fd < 0 && errno == ENOENT)
        fd = create_readable(ticket->folder, ticket->lock_name);
    if (fd < 0 && errno == EEXIST)
        fd = openat(ticket->folder, ticket->lock_name, UNTRUSTED);
    return fd;
}

static char *name_for(const struct ticket *ticket) {
    const struct queue_place *place = &ticket->place;
    return xprintf("%s,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64, ticket->device,
                   place->priority, place->since_us, place->overdue_us, place->lot, place->holds);
}

/* Later versions may add fields. */
static bool read_name(const char *name, const char *device, struct queue_place *out) {
    if (!text_starts(name, device) || name[strlen(device)] != ',')
        return false;
    AUTO_STRINGS struct strings parts = strings_of_parts(name + strlen(device), ",");
    int64_t *fields[] = {&out->priority, &out->since_us, &out->overdue_us, &out->lot, &out->holds};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (i >= parts.count || !text_to_int(parts.items[i], fields[i]))
            return false;
    return true;
}

static bool publish_claim(struct ticket *ticket) {
    AUTO_FREE char *name = name_for(ticket);
    if (renameat(ticket->folder, ticket->name, ticket->folder, name) < 0)
        return false;
    free(ticket->name);
    ticket->name = TAKE(name);
    return true;
}

/* It is locked before it has a ticket's name, or another job would clear it away as dead. */
static bool create_file(struct ticket *ticket) {
    fd_close(&ticket->file);
    free(ticket->name);
    ticket->name = xprintf(".new-%016" PRIx64, rng_entropy());
    ticket->file = create_readable(ticket->folder, ticket->name);
    return ticket->file >= 0 && flock(ticket->file, LOCK_EX | LOCK_NB) == 0 &&
           publish_claim(ticket);
}

static char *device_name(const char *id) {
    char *name = xstrndup(id, MIN(strlen(id), MAX_DEVICE_NAME));
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '-';
    return name;
}

bool ticket_new(int folder, const char *device_id, int64_t priority, double since_ms,
                struct ticket **out, struct error *err) {
    SCOPED(ticket) *ticket = xmalloc(sizeof *ticket);
    *ticket = (struct ticket){.folder = folder, .file = -1, .lock = -1, .looked_ms = NAN};
    ticket->place = (struct queue_place){priority, (int64_t)(since_ms * 1e3),
                                         .lot = (int64_t)(rng_entropy() >> 32)};
    ticket->device = device_name(device_id);
    ticket->lock_name = xprintf("%s.lock", ticket->device);
    AUTO_CLOSE int lock = open_lock(ticket);
    if (lock < 0)
        return error_errno(err, "cannot open '%s'", ticket->lock_name);
    if (!create_file(ticket))
        return error_errno(err, "cannot make a ticket");
    *out = TAKE(ticket);
    return true;
}

void ticket_free(struct ticket *ticket) {
    if (!ticket)
        return;
    fd_close(&ticket->lock);
    if (ticket->file >= 0)
        unlinkat(ticket->folder, ticket->name, 0);
    fd_close(&ticket->file);
    free(ticket->device);
    free(ticket->name);
    free(ticket->lock_name);
    free(ticket);
}

static bool goes_before(const struct queue_place *a, const struct queue_place *b) {
    if (a->overdue_us != b->overdue_us)
        return !b->overdue_us || (a->overdue_us && a->overdue_us < b->overdue_us);
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->since_us != b->since_us ? a->since_us < b->since_us : a->lot < b->lot;
}

/* A stopped job keeps its locks. Unless it has the device, it must not hold up the others. */
static bool is_live(int folder, const char *name, const struct queue_place *place, uid_t *owner) {
    struct stat info;
    AUTO_CLOSE int fd = openat(folder, name, UNTRUSTED);
    if (fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return false;
    if (flock(fd, LOCK_SH | LOCK_NB) == 0) {
        if (info.st_uid == geteuid())
            unlinkat(folder, name, 0);
        return false;
    }
    *owner = info.st_uid;
    return place->holds || fabs(clock_unix_s() - (double)info.st_mtime) < STOPPED_AFTER_S;
}

/* Sets `*passed_over` if a job of another priority has the device. */
static struct standing survey(const struct ticket *ticket, bool *passed_over) {
    struct standing standing = {.place = 1, .holder = (uid_t)-1};
    int fd = openat(ticket->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        fd_close(&fd);
        return standing;
    }
    const struct dirent *item = NULL;
    for (size_t count = 0; count < MOST_NAMES_READ && (item = readdir(dir)); count++) {
        struct queue_place other;
        uid_t owner = 0;
        if (text_equal(item->d_name, ticket->name) ||
            !read_name(item->d_name, ticket->device, &other) ||
            (other.holds && ticket_holds(ticket)) ||
            !is_live(ticket->folder, item->d_name, &other, &owner))
            continue;
        bool before = goes_before(&other, &ticket->place);
        standing.ahead += before;
        standing.place += before && !other.holds;
        if (other.holds) {
            standing.holder = owner;
            *passed_over = other.priority != ticket->place.priority;
        }
    }
    closedir(dir);
    return standing;
}

static void age(struct ticket *ticket, bool passed_over, double now_ms) {
    double elapsed_ms = isnan(ticket->looked_ms) ? 0 : now_ms - ticket->looked_ms;
    ticket->looked_ms = now_ms;
    if (!ticket->place.overdue_us) {
        ticket->passed_over_ms += passed_over ? elapsed_ms : 0;
        if (ticket->passed_over_ms < OVERDUE_AFTER_MS)
            return;
        ticket->place.overdue_us = (int64_t)(now_ms * 1e3);
    } else {
        ticket->overdue_turn_ms += ticket_holds(ticket) ? elapsed_ms : 0;
        if (ticket->overdue_turn_ms < OVERDUE_TURN_MS)
            return;
        ticket->place.overdue_us = 0;
    }
    ticket->passed_over_ms = ticket->overdue_turn_ms = 0;
    publish_claim(ticket);
}

/* Also brings back a ticket that someone has deleted. */
static void renew(struct ticket *ticket) {
    if (utimensat(ticket->folder, ticket->name, NULL, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
        create_file(ticket);
}

struct standing ticket_look(struct ticket *ticket, double now_ms) {
    if (now_ms - ticket->renewed_ms >= RENEW_EVERY_MS) {
        ticket->renewed_ms = now_ms;
        renew(ticket);
    }
    bool passed_over = false;
    struct standing standing = survey(ticket, &passed_over);
    age(ticket, passed_over, now_ms);
    return standing;
}

bool ticket_seize(struct ticket *ticket) {
    ticket->lock = open_lock(ticket);
    if (ticket->lock < 0 || flock(ticket->lock, LOCK_EX | LOCK_NB) < 0) {
        fd_close(&ticket->lock);
        return false;
    }
    ticket->place.holds = true;
    publish_claim(ticket);
    return true;
}

bool ticket_holds(const struct ticket *ticket) {
    return ticket->lock >= 0;
}

void ticket_let_go(struct ticket *ticket) {
    if (!ticket_holds(ticket))
        return;
    ticket->place.holds = false;
    publish_claim(ticket);
    fd_close(&ticket->lock);
}
