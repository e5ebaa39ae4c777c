#include "queue/sharing_policy.h"

#include "base/clock.h"
#include "base/text.h"
#include "protocol/window.h"
#include "queue/ticket.h"

#include <fcntl.h>
#include <math.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_QUEUE_DIR "/tmp/tunectl-queue"
#define LOOK_EVERY_MS 10.0
#define FIRST_ASIDE_MS 250.0
#define LONGEST_ASIDE_MS 30e3
#define REST_SLACK_MS 25.0 /* a rest that the loop's tick made longer shortens the next */

/* What the journal was last told. */
struct wait_report {
    enum wait_cause cause;
    size_t place;
    uid_t holder;
};

struct sharing_policy {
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

    struct device_claim *claims;
    struct wait_report report;
    double reported_ms, waited_ms;
};

struct device_claim {
    struct sharing_policy *policy;
    struct device_claim *next;
    char *device_id;
    struct ticket *ticket; /* NULL outside the window, and without a queue */
    struct standing standing;
    bool has_device, is_idle;
    enum wait_cause cause;
    double looked_ms, rest_until_ms;
    double aside_until_ms, aside_ms, patience_ms;
};

/* The default folder may be out of reach, as in a container whose /tmp is read-only. */
static void do_without_queue(struct sharing_policy *policy, struct error *err) {
    error_wrap(err, "the queue in '%s'", policy->queue_dir);
    policy->queues = false;
    if (policy->insists_on_queue) {
        policy->error = *err;
        policy->error.kind = ERROR_HOST;
        error_hint(&policy->error, "set tunectl_queue_dir to a local folder that all users can "
                                   "write to, such as one of mode 1777");
        return;
    }
    AUTO_FREE char *message = xprintf(
        "%s; measuring without waiting for other jobs (set tunectl_queue_dir)", err->message);
    journal_tell(policy->journal,
                 &(struct event){EVENT_NOTE, NO_TUNING, .note = {NOTE_WARNING, message}});
}

static void open_queue(struct sharing_policy *policy, const char *named) {
    const char *set = getenv("TUNECTL_QUEUE_DIR");
    const char *chosen = named ? named : set && *set ? set : NULL;
    struct error err;
    policy->insists_on_queue = named != NULL;
    policy->queue_dir = chosen ? chosen : DEFAULT_QUEUE_DIR;
    policy->may_be_link = chosen != NULL;
    policy->queues = !text_equal(chosen, "none");
    if (policy->queues &&
        !queue_folder_open(policy->queue_dir, policy->may_be_link, &policy->queue, &err))
        do_without_queue(policy, &err);
}

/* If someone removes the folder, a new one takes its descriptor, and the tickets move in. */
static void keep_queue(struct sharing_policy *policy) {
    struct stat info;
    struct error err;
    AUTO_CLOSE int fresh = -1;
    if (!policy->queues || fstat(policy->queue, &info) < 0 || info.st_nlink)
        return;
    if (queue_folder_open(policy->queue_dir, policy->may_be_link, &fresh, &err))
        dup3(fresh, policy->queue, O_CLOEXEC);
    else
        do_without_queue(policy, &err);
}

static time_t next_opening(const struct sharing_policy *policy) {
    return windows_next_opening(policy->windows, ARRAY_LEN(policy->windows),
                                (time_t)clock_unix_s());
}

static bool read_windows(struct sharing_policy *policy, const char *hosts, const char *own,
                         struct error *err) {
    tzset();
    if (!window_parse(hosts, &policy->windows[0], err) ||
        !window_parse(own, &policy->windows[1], err))
        return false;
    if (!hosts || !own || next_opening(policy) >= 0)
        return true;
    error_set(err, ERROR_HOST, "--window '%s' lies wholly outside the host's window, '%s'", own,
              hosts);
    return error_hint(err, "a flag can only narrow tunectl_window; choose hours within it");
}

struct sharing_policy *sharing_new(const struct order *order, struct journal *journal) {
    struct sharing_policy *policy = xcalloc(1, sizeof *policy);
    policy->journal = journal;
    policy->max_load = order->limits.max_load;
    policy->patience_ms = order->limits.patience_s * 1e3;
    policy->priority = order->options.priority;
    policy->since_ms = clock_ms();
    policy->queue = -1;
    if (read_windows(policy, order->limits.window, order->options.window, &policy->error))
        open_queue(policy, order->limits.queue_dir);
    return policy;
}

void sharing_free(struct sharing_policy *policy) {
    fd_close(&policy->queue);
    free(policy);
}

const struct error *sharing_error(const struct sharing_policy *policy) {
    return policy->error.kind ? &policy->error : NULL;
}

bool sharing_window_is_open(const struct sharing_policy *policy) {
    return windows_are_open(policy->windows, ARRAY_LEN(policy->windows), (time_t)clock_unix_s());
}

/* That of the claim which is nearest to work. */
static struct wait_report current_wait(const struct sharing_policy *policy) {
    struct wait_report least = {0};
    bool any = false;
    for (const struct device_claim *claim = policy->claims; claim; claim = claim->next) {
        struct wait_report own = {claim->cause};
        if (claim->cause == WAIT_QUEUE)
            own = (struct wait_report){WAIT_QUEUE, claim->standing.place, claim->standing.holder};
        if (!claim->is_idle && (!any || own.cause < least.cause ||
                                (own.cause == least.cause && own.place < least.place)))
            least = own;
        any |= !claim->is_idle;
    }
    return least;
}

static char *name_of_holder(uid_t holder) {
    if (holder == (uid_t)-1)
        return NULL;
    const struct passwd *user = getpwuid(holder);
    return user ? xstrdup(user->pw_name) : xprintf("uid %u", holder);
}

void sharing_report(struct sharing_policy *policy) {
    struct wait_report now = current_wait(policy), *last = &policy->report;
    if (now.cause == last->cause && now.place == last->place && now.holder == last->holder)
        return;
    policy->waited_ms += last->cause ? clock_ms() - policy->reported_ms : 0;
    policy->reported_ms = clock_ms();
    *last = now;
    AUTO_FREE char *holder = now.cause == WAIT_QUEUE ? name_of_holder(now.holder) : NULL;
    struct event_waiting waiting = {now.cause, round(policy->waited_ms) / 1e3, (int64_t)now.place,
                                    .holder = holder};
    time_t opening = now.cause == WAIT_WINDOW ? next_opening(policy) : -1;
    struct tm local;
    char text[64];
    if (opening >= 0 && localtime_r(&opening, &local) &&
        strftime(text, sizeof text, "%a %H:%M %Z", &local)) {
        waiting.until = opening;
        waiting.until_local = text;
    }
    journal_tell(policy->journal, &(struct event){EVENT_WAITING, NO_TUNING, .waiting = waiting});
}

struct device_claim *claim_new(struct sharing_policy *policy, const char *device_id) {
    struct device_claim *claim = xmalloc(sizeof *claim);
    *claim = (struct device_claim){policy, policy->claims, xstrdup(device_id),
                                   .patience_ms = policy->patience_ms};
    return policy->claims = claim;
}

void claim_free(struct device_claim *claim) {
    if (!claim)
        return;
    struct device_claim **link = &claim->policy->claims;
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    ticket_free(claim->ticket);
    free(claim->device_id);
    free(claim);
}

static void look_at_queue(struct device_claim *claim, double now_ms) {
    struct sharing_policy *policy = claim->policy;
    struct error err;
    if (now_ms - claim->looked_ms >= LOOK_EVERY_MS)
        keep_queue(policy);
    if (policy->queues && !claim->ticket &&
        !ticket_new(policy->queue, claim->device_id, policy->priority, policy->since_ms,
                    &claim->ticket, &err))
        do_without_queue(policy, &err);
    if (!policy->queues) {
        ticket_free(TAKE(claim->ticket));
        claim->standing = (struct standing){0};
    } else if (!claim->has_device || now_ms - claim->looked_ms >= LOOK_EVERY_MS) {
        claim->standing = ticket_look(claim->ticket, now_ms);
        claim->looked_ms = now_ms;
    }
}

static enum wait_cause obstacle(struct device_claim *claim, double now_ms) {
    if (!sharing_window_is_open(claim->policy)) {
        if (!claim->has_device)
            ticket_free(TAKE(claim->ticket));
        return WAIT_WINDOW;
    }
    look_at_queue(claim, now_ms);
    if (claim->standing.ahead || sharing_error(claim->policy))
        return WAIT_QUEUE;
    if (now_ms < claim->aside_until_ms)
        return WAIT_FOREIGN_WORK;
    bool is_ours = claim->has_device || !claim->ticket || ticket_seize(claim->ticket);
    return is_ours ? WAIT_NONE : WAIT_QUEUE;
}

enum claim_advice claim_step(struct device_claim *claim, bool wanted) {
    claim->is_idle = !wanted && sharing_window_is_open(claim->policy);
    if (claim->is_idle) {
        claim->has_device = false;
        ticket_free(TAKE(claim->ticket));
        return CLAIM_IDLE;
    }
    double now_ms = clock_ms();
    enum wait_cause cause = obstacle(claim, now_ms);
    if (cause && claim->has_device)
        return CLAIM_LEAVE;
    claim->cause = cause;
    claim->has_device = !cause;
    if (cause)
        return CLAIM_WAIT;
    return now_ms < claim->rest_until_ms ? CLAIM_REST : CLAIM_GO;
}

void claim_leave(struct device_claim *claim) {
    claim->has_device = false;
    if (claim->ticket)
        ticket_let_go(claim->ticket);
}

bool claim_is_outranked(const struct device_claim *claim) {
    return claim->cause == WAIT_WINDOW || (claim->cause == WAIT_QUEUE && claim->standing.ahead);
}

void claim_count_work(struct device_claim *claim, double busy_ms) {
    const struct sharing_policy *policy = claim->policy;
    if (policy->max_load < 1)
        claim->rest_until_ms = fmax(claim->rest_until_ms, clock_ms() - busy_ms - REST_SLACK_MS) +
                               busy_ms / policy->max_load;
}

void claim_count_peace(struct device_claim *claim, double peace_ms) {
    claim->patience_ms = fmin(claim->patience_ms + peace_ms, claim->policy->patience_ms);
    claim->aside_ms = fmax(claim->aside_ms - peace_ms, 0);
}

bool claim_step_aside(struct device_claim *claim) {
    if (claim->patience_ms < FIRST_ASIDE_MS)
        return false;
    claim->aside_ms = fmin(fmax(2 * claim->aside_ms, FIRST_ASIDE_MS), LONGEST_ASIDE_MS);
    double pause_ms = fmin(claim->aside_ms, claim->patience_ms);
    claim->patience_ms -= pause_ms;
    claim->aside_until_ms = clock_ms() + pause_ms;
    return true;
}
