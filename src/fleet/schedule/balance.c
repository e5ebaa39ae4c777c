/* Keeps equal hosts busy while a controller is attached. Work is only ever freed here, and
 * placement.c finds it a host. A busy host is asked to give some up, and its answer comes in its
 * journal after the last trial of what it gave, so nothing is tuned twice. */
#include "fleet/schedule/schedule.h"

#include <math.h>

#define SILENCE_MS 10000.0         /* without a connection, before a host's work is moved */
#define ANSWER_PATIENCE_MS 30000.0 /* before an idle host looks for work elsewhere */
#define WORTH_MOVING_S 1.5         /* less is done before another host has started on it */
#define UNKNOWN_PACE_S 0.05
#define FEWEST_FOR_A_NEW_HOST 4

/* A busy host, and the idle ones that will split its current part with it. */
struct donor {
    const struct assignment *assignment;
    const struct part *current;
    double left_s;
    const struct job_host **helpers;
    size_t helper_count;
    double helpers_speed; /* theirs together, with the donor's as 1 */
};

struct balancing {
    const struct job_state *state;
    const struct host_view *hosts;
    double now_ms;
    struct donor *donors;
    size_t donor_count;
    struct map asked; /* the addresses of the parts that this round asks */
    struct action_list actions;
};

static bool has_long_been(const struct host_view *view, bool up, double now_ms) {
    return view->up == up && view->changed_at_ms && now_ms > view->changed_at_ms + SILENCE_MS;
}

static bool is_worth_abandoning(const struct balancing *pass, const struct assignment *assignment) {
    const struct host_view *silent = &pass->hosts[assignment->host->index];
    if (!assignment_is_live(assignment) || silent->up ||
        (silent->linked && !has_long_been(silent, false, pass->now_ms)))
        return false;
    for (size_t i = 0; i < pass->state->host_count; i++) {
        const struct host_view *helper = &pass->hosts[i];
        /* If it was cut off too, the fault was probably at this end, and the other is on its way.
         */
        if (!host_is_idle(helper) || (silent->linked && !has_long_been(helper, true, pass->now_ms)))
            continue;
        for (size_t j = 0; j < assignment->part_count; j++)
            if (part_is_live(assignment->parts[j]) &&
                host_serves(pass->state, helper, assignment->parts[j]->tuning))
                return true;
    }
    return false;
}

static bool may_be_asked(const struct balancing *pass, const struct part *part) {
    return part_is_live(part) && part->share.count && !part->asked_at_ms &&
           !map_get(&pass->asked, &part, sizeof(const struct part *), NULL);
}

static void ask(struct balancing *pass, const struct part *part, struct share kept, int64_t quota) {
    map_add(&pass->asked, &part, sizeof(const struct part *));
    action_list_add(&pass->actions,
                    (struct action){ACTION_SHRINK, .part = part, .share = kept, .quota = quota});
}

static void await(struct balancing *pass, const struct job_host *host, const struct part *part) {
    action_list_add(&pass->actions, (struct action){ACTION_AWAIT, host, .part = part});
}

static void note(struct balancing *pass, const struct job_host *host, char *text) {
    action_list_add(&pass->actions, (struct action){ACTION_NOTE, host, .text = text});
}

static void add_donor(struct balancing *pass, const struct assignment *assignment) {
    if (assignment->stage != ASSIGNMENT_RUNNING || assignment->follow != FOLLOW_ON ||
        !pass->hosts[assignment->host->index].up || assignment_is_replaying(assignment))
        return;
    const struct part *current = NULL;
    double left = 0;
    for (size_t i = 0; i < assignment->part_count; i++) {
        const struct part *part = assignment->parts[i];
        if (!may_be_asked(pass, part) || !part->tuning->problem->kind->has_spec)
            continue;
        if (!current || (part->started && !current->started))
            current = part;
        left += part_left(part);
    }
    if (!current)
        return;
    double pace_s = current->started ? part_pace_s(current, pass->now_ms) : UNKNOWN_PACE_S;
    *APPEND(pass->donors, pass->donor_count) = (struct donor){assignment, current, left * pace_s};
}

/* Whether it is a shape that the donor has not begun, and that the helper could do. */
static bool is_queued(const struct balancing *pass, const struct donor *donor,
                      const struct part *part, const struct host_view *helper) {
    return part != donor->current && part->tuning->problem->kind->has_spec && !part->started &&
           may_be_asked(pass, part) && host_serves(pass->state, helper, part->tuning);
}

static size_t count_queued(const struct balancing *pass, const struct donor *donor,
                           const struct host_view *helper) {
    size_t count = 0;
    for (size_t i = 0; i < donor->assignment->part_count; i++)
        count += is_queued(pass, donor, donor->assignment->parts[i], helper);
    return count;
}

static bool is_worth_asking(const struct balancing *pass, const struct donor *donor,
                            const struct host_view *helper) {
    bool is_new = !helper->host->latest;
    if ((is_new || donor->left_s > WORTH_MOVING_S) && count_queued(pass, donor, helper))
        return true;
    const struct part *part = donor->current;
    double each = part_left(part) / (double)(donor->helper_count + 2);
    if (each < 1 || !host_serves(pass->state, helper, part->tuning))
        return false;
    if (is_new)
        return part_left(part) >= FEWEST_FOR_A_NEW_HOST;
    /* A search that ends by converging is not shortened by splitting what it has not looked at. */
    bool converges =
        part->tuning->adaptive && !part->quota && pass->state->settings.options.budget_s <= 0;
    return !converges && donor->left_s / (double)(donor->helper_count + 1) > WORTH_MOVING_S;
}

/* Asks for the later half of the shapes that the donor has not begun. */
static void ask_for_queued(struct balancing *pass, struct donor *donor,
                           const struct host_view *helper) {
    size_t wanted = (count_queued(pass, donor, helper) + 1) / 2;
    note(pass, helper->host,
         xprintf("takes %zu of the shapes that wait on %s", wanted,
                 donor->assignment->host->host.name));
    for (size_t i = donor->assignment->part_count; wanted && i-- > 0;) {
        const struct part *part = donor->assignment->parts[i];
        if (!is_queued(pass, donor, part, helper))
            continue;
        ask(pass, part, (struct share){0}, 0);
        if (!--wanted)
            await(pass, helper->host, part);
    }
    donor->left_s /= 2;
}

/* A host that waits may do so for hours, so it gives up all that the helper can do. */
static bool relieve_waiting(struct balancing *pass, const struct assignment *waiting,
                            const struct host_view *helper) {
    const struct part *last = NULL;
    for (size_t i = 0; !host_was_waiting(helper->host) && i < waiting->part_count; i++) {
        const struct part *part = waiting->parts[i];
        if (part_left(part) <= 0 || !may_be_asked(pass, part) ||
            !host_serves(pass->state, helper, part->tuning))
            continue;
        ask(pass, part, (struct share){0}, 0);
        last = part;
    }
    if (!last)
        return false;
    note(pass, helper->host,
         xprintf("takes the work of %s, which waits", waiting->host->host.name));
    await(pass, helper->host, last);
    return true;
}

static double relative_speed(const struct part *part, const struct job_host *helper,
                             double now_ms) {
    for (size_t i = part->tuning->part_count; part_evaluated(part) && i-- > 0;) {
        const struct part *own = part->tuning->parts[i];
        if (own->assignment->host == helper && own->started && part_evaluated(own))
            return part_pace_s(part, now_ms) / part_pace_s(own, now_ms);
    }
    return 1;
}

static void find_work(struct balancing *pass, const struct host_view *helper) {
    struct donor *best = NULL;
    double most_s = -1;
    for (size_t i = 0; i < pass->donor_count; i++) {
        struct donor *donor = &pass->donors[i];
        double each_s = donor->left_s / (double)(donor->helper_count + 1);
        bool waits = assignment_waits(donor->assignment);
        if (waits && relieve_waiting(pass, donor->assignment, helper))
            return;
        if (!waits && each_s > most_s && is_worth_asking(pass, donor, helper))
            best = donor, most_s = each_s;
    }
    if (best && count_queued(pass, best, helper)) {
        ask_for_queued(pass, best, helper);
    } else if (best) {
        *APPEND(best->helpers, best->helper_count) = helper->host;
        best->helpers_speed += relative_speed(best->current, helper->host, pass->now_ms);
    }
}

/* The donor keeps as much as it can do in the time that its helpers need for the rest. */
static void ask_for_share(struct balancing *pass, const struct donor *donor) {
    const struct part *part = donor->current;
    const struct job_tuning *tuning = part->tuning;
    if (!tuning->backlog) {
        if (!tuning->finish.end)
            action_list_add(&pass->actions, (struct action){ACTION_LOAD_BACKLOG, .tuning = tuning});
        return;
    }
    double untried = backlog_count(tuning->backlog, &part->share);
    double fraction = 1 / (1 + donor->helpers_speed);
    double keep = fmax(round(untried * fraction), 1);
    int64_t done = part_evaluated(part), quota = 0;
    if (part->quota)
        quota = done + (int64_t)fmax(round((double)(part->quota - done) * fraction), 1);
    AUTO_SHARE struct share given = share_copy(&part->share);
    AUTO_SHARE struct share kept = backlog_take(tuning->backlog, &given, keep);
    if (keep >= untried || backlog_count(tuning->backlog, &given) <= 0)
        return;
    note(pass, donor->assignment->host,
         xprintf("gives up %.0f%% of what it has left of %s", 100 * (1 - keep / untried),
                 tuning->problem->name));
    ask(pass, part, share_copy(&kept), quota);
    for (size_t i = 0; i < donor->helper_count; i++)
        await(pass, donor->helpers[i], part);
}

static bool is_answer_due(const struct balancing *pass, const struct part *part) {
    return part && part->asked_at_ms && part_is_live(part) && !part->racing &&
           pass->hosts[part->assignment->host->index].linked &&
           pass->now_ms < part->asked_at_ms + ANSWER_PATIENCE_MS;
}

struct action_list schedule_balancing(const struct situation *situation) {
    const struct job_state *state = situation->state;
    struct balancing pass = {state, situation->hosts, situation->now_ms};
    for (size_t i = 0; i < state->assignment_count; i++) {
        const struct assignment *assignment = state->assignments[i];
        if (is_worth_abandoning(&pass, assignment))
            action_list_add(&pass.actions,
                            (struct action){ACTION_ABANDON, .assignment = assignment});
        add_donor(&pass, assignment);
    }
    for (size_t i = 0; i < state->host_count; i++) {
        const struct job_host *host = &state->hosts[i];
        if (is_answer_due(&pass, host->awaits))
            continue;
        if (host->awaits)
            await(&pass, host, NULL);
        if (host_is_idle(&pass.hosts[i]) && host_budget_s(state, host) > 0 &&
            (situation->attached || !host->latest))
            find_work(&pass, &pass.hosts[i]);
    }
    for (size_t i = 0; i < pass.donor_count; i++) {
        if (pass.donors[i].helper_count)
            ask_for_share(&pass, &pass.donors[i]);
        free(pass.donors[i].helpers);
    }
    free(pass.donors);
    map_release(&pass.asked);
    return pass.actions;
}
