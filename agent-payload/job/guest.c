#include "job/guest.h"

#include "common/clock.h"
#include "common/text.h"
#include "common/window.h"
#include "job/ticket.h"

#include <fcntl.h>
#include <math.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_QUEUE_DIR "/tmp/tunectl-queue"
#define DEFAULT_PATIENCE_S 60.0
#define LOOK_EVERY_MS 10.0
#define FIRST_ASIDE_MS 250.0
#define LONGEST_ASIDE_MS 30e3
#define REST_SLACK_MS 25.0 /* a rest that the loop's tick made longer shortens the next */

enum wait_cause { WAIT_NONE, WAIT_FOREIGN_WORK, WAIT_QUEUE, WAIT_WINDOW };

/* What the journal was last told. */
struct wait_report {
    enum wait_cause cause;
    size_t place;
    uid_t holder;
};

struct guest {
    struct journal *journal;
    struct error error;
    struct window windows[2]; /* the host's and the job's; both must be open */
    double max_load, patience_ms;

    const char *queue_dir;
    bool insists_on_queue; /* the inventory named it */
    bool may_be_link;
    bool queues;
    int queue; /* the folder */
    int64_t priority;
    double since_ms;

    struct turn *turns;
    struct wait_report report;
    double reported_ms, waited_ms;
};

struct turn {
    struct guest *guest;
    struct turn *next;
    char *device_id;
    struct ticket *ticket; /* NULL outside the window, and without a queue */
    struct standing standing;
    bool has_device;
    enum wait_cause cause;
    double looked_ms, rest_until_ms;
    double aside_until_ms, aside_ms, patience_ms;
};

/* The default folder may be out of reach, as in a container whose /tmp is read-only. */
static void do_without_queue(struct guest *guest, struct error *err) {
    error_wrap(err, "the queue in '%s'", guest->queue_dir);
    guest->queues = false;
    if (guest->insists_on_queue) {
        guest->error = *err;
        guest->error.kind = ERROR_HOST;
        error_hint(&guest->error, "set tunectl_queue_dir to a local folder that all users can "
                                  "write to, such as one of mode 1777");
        return;
    }
    AUTO_FREE char *message = xprintf(
        "%s; measuring without waiting for other jobs (set tunectl_queue_dir)", err->message);
    journal_append(guest->journal, json_pack("{ss ss so}", "event", "note", "level", "warning",
                                             "message", json_text(message)));
}

static void open_queue(struct guest *guest, const json_t *limits) {
    const char *named = json_get_text(limits, "queue_dir", NULL);
    const char *set = getenv("TUNECTL_QUEUE_DIR");
    const char *chosen = named ? named : set && *set ? set : NULL;
    struct error err;
    guest->insists_on_queue = named != NULL;
    guest->queue_dir = chosen ? chosen : DEFAULT_QUEUE_DIR;
    guest->may_be_link = chosen != NULL;
    guest->queues = !text_equal(chosen, "none");
    if (guest->queues &&
        !queue_folder_open(guest->queue_dir, guest->may_be_link, &guest->queue, &err))
        do_without_queue(guest, &err);
}

/* If someone removes the folder, a new one takes its descriptor, and the tickets move in. */
static void keep_queue(struct guest *guest) {
    struct stat info;
    struct error err;
    AUTO_CLOSE int fresh = -1;
    if (!guest->queues || fstat(guest->queue, &info) < 0 || info.st_nlink)
        return;
    if (queue_folder_open(guest->queue_dir, guest->may_be_link, &fresh, &err))
        dup3(fresh, guest->queue, O_CLOEXEC);
    else
        do_without_queue(guest, &err);
}

static time_t next_opening(const struct guest *guest) {
    return windows_next_opening(guest->windows, ARRAY_LEN(guest->windows), (time_t)clock_unix_s());
}

static bool read_windows(struct guest *guest, const char *hosts, const char *own,
                         struct error *err) {
    tzset();
    if (!window_parse(hosts, &guest->windows[0], err) ||
        !window_parse(own, &guest->windows[1], err))
        return false;
    if (!hosts || !own || next_opening(guest) >= 0)
        return true;
    error_set(err, ERROR_HOST, "--window '%s' lies wholly outside the host's window, '%s'", own,
              hosts);
    return error_hint(err, "a flag can only narrow tunectl_window; choose hours within it");
}

struct guest *guest_new(const json_t *options, const json_t *limits, struct journal *journal) {
    struct guest *guest = xcalloc(1, sizeof *guest);
    guest->journal = journal;
    guest->max_load = json_get_real(limits, "max_load", 1);
    guest->patience_ms = json_get_real(limits, "patience_s", DEFAULT_PATIENCE_S) * 1e3;
    guest->priority = json_get_int(options, "priority", 0);
    guest->since_ms = clock_ms();
    guest->queue = -1;
    if (read_windows(guest, json_get_text(limits, "window", NULL),
                     json_get_text(options, "window", NULL), &guest->error))
        open_queue(guest, limits);
    return guest;
}

void guest_free(struct guest *guest) {
    fd_close(&guest->queue);
    free(guest);
}

const struct error *guest_error(const struct guest *guest) {
    return guest->error.kind ? &guest->error : NULL;
}

bool guest_window_is_open(const struct guest *guest) {
    return windows_are_open(guest->windows, ARRAY_LEN(guest->windows), (time_t)clock_unix_s());
}

double guest_max_load(const struct guest *guest) {
    return guest->max_load;
}

/* That of the turn which is nearest to work. */
static struct wait_report current_wait(const struct guest *guest) {
    struct wait_report least = {0};
    for (const struct turn *turn = guest->turns; turn; turn = turn->next) {
        struct wait_report own = {turn->cause};
        if (turn->cause == WAIT_QUEUE)
            own = (struct wait_report){WAIT_QUEUE, turn->standing.place, turn->standing.holder};
        if (turn == guest->turns || own.cause < least.cause ||
            (own.cause == least.cause && own.place < least.place))
            least = own;
    }
    return least;
}

static void describe_holder(json_t *event, uid_t holder) {
    if (holder == (uid_t)-1)
        return;
    const struct passwd *user = getpwuid(holder);
    AUTO_FREE char *name = user ? xstrdup(user->pw_name) : xprintf("uid %u", holder);
    json_set_text(event, "holder", name);
}

static void describe_opening(json_t *event, time_t opening) {
    struct tm local;
    char text[64];
    if (opening < 0 || !localtime_r(&opening, &local) ||
        !strftime(text, sizeof text, "%a %H:%M %Z", &local))
        return;
    json_set_int(event, "until", opening);
    json_set_text(event, "until_local", text);
}

void guest_report(struct guest *guest) {
    static const char *const names[] = {
        [WAIT_FOREIGN_WORK] = "foreign_work", [WAIT_QUEUE] = "queue", [WAIT_WINDOW] = "window"};
    struct wait_report now = current_wait(guest), *last = &guest->report;
    if (now.cause == last->cause && now.place == last->place && now.holder == last->holder)
        return;
    guest->waited_ms += last->cause ? clock_ms() - guest->reported_ms : 0;
    guest->reported_ms = clock_ms();
    *last = now;
    json_t *event =
        json_pack("{ss sf}", "event", "waiting", "waited_s", round(guest->waited_ms) / 1e3);
    json_set_text(event, "for", names[now.cause]);
    if (now.cause == WAIT_QUEUE) {
        json_set_int(event, "position", (int64_t)now.place);
        describe_holder(event, now.holder);
    } else if (now.cause == WAIT_WINDOW) {
        describe_opening(event, next_opening(guest));
    }
    journal_append(guest->journal, event);
}

struct turn *turn_new(struct guest *guest, const char *device_id) {
    struct turn *turn = xmalloc(sizeof *turn);
    *turn =
        (struct turn){guest, guest->turns, xstrdup(device_id), .patience_ms = guest->patience_ms};
    return guest->turns = turn;
}

void turn_free(struct turn *turn) {
    if (!turn)
        return;
    struct turn **link = &turn->guest->turns;
    while (*link != turn)
        link = &(*link)->next;
    *link = turn->next;
    ticket_free(turn->ticket);
    free(turn->device_id);
    free(turn);
}

static void look_at_queue(struct turn *turn, double now_ms) {
    struct guest *guest = turn->guest;
    struct error err;
    if (now_ms - turn->looked_ms >= LOOK_EVERY_MS)
        keep_queue(guest);
    if (guest->queues && !turn->ticket &&
        !ticket_new(guest->queue, turn->device_id, guest->priority, guest->since_ms, &turn->ticket,
                    &err))
        do_without_queue(guest, &err);
    if (!guest->queues) {
        ticket_free(TAKE(turn->ticket));
        turn->standing = (struct standing){0};
    } else if (!turn->has_device || now_ms - turn->looked_ms >= LOOK_EVERY_MS) {
        turn->standing = ticket_look(turn->ticket, now_ms);
        turn->looked_ms = now_ms;
    }
}

static enum wait_cause obstacle(struct turn *turn, double now_ms) {
    if (!guest_window_is_open(turn->guest)) {
        if (!turn->has_device)
            ticket_free(TAKE(turn->ticket));
        return WAIT_WINDOW;
    }
    look_at_queue(turn, now_ms);
    if (turn->standing.ahead || guest_error(turn->guest))
        return WAIT_QUEUE;
    if (now_ms < turn->aside_until_ms)
        return WAIT_FOREIGN_WORK;
    bool is_ours = turn->has_device || !turn->ticket || ticket_seize(turn->ticket);
    return is_ours ? WAIT_NONE : WAIT_QUEUE;
}

enum turn_advice turn_step(struct turn *turn) {
    double now_ms = clock_ms();
    enum wait_cause cause = obstacle(turn, now_ms);
    if (cause && turn->has_device)
        return TURN_LEAVE;
    turn->cause = cause;
    turn->has_device = !cause;
    if (cause)
        return TURN_WAIT;
    return now_ms < turn->rest_until_ms ? TURN_REST : TURN_GO;
}

void turn_leave(struct turn *turn) {
    turn->has_device = false;
    if (turn->ticket)
        ticket_let_go(turn->ticket);
}

void turn_count_work(struct turn *turn, double busy_ms) {
    const struct guest *guest = turn->guest;
    if (guest->max_load < 1)
        turn->rest_until_ms = fmax(turn->rest_until_ms, clock_ms() - busy_ms - REST_SLACK_MS) +
                              busy_ms / guest->max_load;
}

void turn_count_peace(struct turn *turn, double peace_ms) {
    turn->patience_ms = fmin(turn->patience_ms + peace_ms, turn->guest->patience_ms);
    turn->aside_ms = fmax(turn->aside_ms - peace_ms, 0);
}

bool turn_step_aside(struct turn *turn) {
    if (turn->patience_ms < FIRST_ASIDE_MS)
        return false;
    turn->aside_ms = fmin(fmax(2 * turn->aside_ms, FIRST_ASIDE_MS), LONGEST_ASIDE_MS);
    double pause_ms = fmin(turn->aside_ms, turn->patience_ms);
    turn->patience_ms -= pause_ms;
    turn->aside_until_ms = clock_ms() + pause_ms;
    return true;
}
