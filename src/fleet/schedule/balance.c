/* Keeps equal hosts busy while a controller is attached. Work is only ever freed here, and
 * placement.c finds it a host. A busy host is asked to give some up, and its answer comes in its
 * journal after the last trial of what it gave, so nothing is tuned twice. */
#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>

#define SILENCE_MS 10000.0         /* without a connection, before a host's work is moved */
#define ANSWER_PATIENCE_MS 30000.0 /* before an idle host looks for work elsewhere */
#define WORTH_MOVING_S 1.5         /* less is done before another host has started on it */
#define UNKNOWN_PACE_S 0.05
#define FEWEST_FOR_A_NEWCOMER 4

/* A busy host, and the idle ones that will relieve it. */
struct donor {
    struct part *current; /* what it works on now */
    double left_s;
    size_t helpers;
    double helpers_speed; /* theirs together, with the donor's as 1 */
};

static bool has_long_been(const struct member *member, bool up) {
    return member->was_up == up && member->changed_at_ms &&
           clock_ms() > member->changed_at_ms + SILENCE_MS;
}

/* If the helper was cut off too, the fault was probably at this end, and the other is on its way.
 */
static bool is_given_up(const struct member *member, const struct member *helper) {
    return !member_link(member) || (has_long_been(member, false) && has_long_been(helper, true));
}

static bool could_relieve(const struct job *job, const struct assignment *order) {
    for (size_t i = 0; i < job->member_count; i++) {
        const struct member *helper = &job->members[i];
        if (!member_is_idle(helper) || !is_given_up(order->member, helper))
            continue;
        for (size_t j = 0; j < order->part_count; j++)
            if (part_is_live(order->parts[j]) &&
                member_serves(job, helper, order->parts[j]->tuning))
                return true;
    }
    return false;
}

static void abandon_silent_orders(struct job *job) {
    for (size_t i = 0; i < job->order_count; i++) {
        struct assignment *order = job->orders[i];
        if (!assignment_is_live(order) || member_is_up(order->member) || !could_relieve(job, order))
            continue;
        order->abandoned = job->changed = job->reconsider = true;
        if (order->member->failed) {
            job_note(job, order->member, "notice", "its work goes to other hosts");
            continue;
        }
        struct error err;
        error_set(&err, ERROR_TRANSIENT, "does not answer, so its work goes to other hosts");
        error_hint(&err, "once it is back, `tunectl fetch %s` stops it and keeps what it found",
                   job->id.text);
        member_blame(job, order->member, &err);
    }
}

static bool find_donor(const struct assignment *order, struct donor *out) {
    if (order->state != ORDER_RUNNING || order->abandoned || order->follow != FOLLOW_ON ||
        !member_is_up(order->member) || assignment_is_replaying(order))
        return false;
    *out = (struct donor){0};
    double left = 0;
    for (size_t i = 0; i < order->part_count; i++) {
        struct part *part = order->parts[i];
        if (!part_is_live(part) || part->asked_at_ms || !part->share.count ||
            !part->tuning->task->problem->kind->has_spec)
            continue;
        if (!out->current || (part->started && !out->current->started))
            out->current = part;
        left += part_left(part);
    }
    if (out->current)
        out->left_s = left * (out->current->started ? part_pace_s(out->current) : UNKNOWN_PACE_S);
    return out->current;
}

static bool is_queued(const struct donor *donor, const struct part *part) {
    return part != donor->current && part->tuning->task->problem->kind->has_spec &&
           part_is_live(part) && !part->started && !part->asked_at_ms && part->share.count;
}

static size_t count_queued(const struct job *job, const struct donor *donor,
                           const struct member *helper) {
    const struct assignment *order = donor->current->order;
    size_t count = 0;
    for (size_t i = 0; i < order->part_count; i++)
        count += is_queued(donor, order->parts[i]) &&
                 member_serves(job, helper, order->parts[i]->tuning);
    return count;
}

/* A search that ends by converging is not shortened by splitting what it has not looked at. */
static bool is_worth_splitting(const struct job *job, const struct donor *donor,
                               const struct member *helper) {
    const struct part *part = donor->current;
    double each = part_left(part) / (double)(donor->helpers + 2);
    if (each < 1 || !member_serves(job, helper, part->tuning))
        return false;
    if (!helper->order)
        return part_left(part) >= FEWEST_FOR_A_NEWCOMER;
    bool converges = part->tuning->adaptive && !part->quota &&
                     json_get_real(job_options(job), "budget_s", 0) <= 0;
    return !converges && donor->left_s / (double)(donor->helpers + 1) > WORTH_MOVING_S;
}

static bool is_worth_asking(const struct job *job, const struct donor *donor,
                            const struct member *helper) {
    if ((!helper->order || donor->left_s > WORTH_MOVING_S) && count_queued(job, donor, helper))
        return true;
    return is_worth_splitting(job, donor, helper);
}

static void ask(struct part *part, const struct share *kept, int64_t quota) {
    json_t *message = json_pack("{ss si so}", "message", "share", "tuning", (int)part->id, "share",
                                share_to_json(kept));
    if (quota)
        json_set_int(message, "quota", quota);
    part->asked_at_ms = clock_ms();
    assignment_post(part->order, message);
}

/* Asks for the later half of the shapes that the donor has not begun. */
static void ask_for_queued(struct job *job, struct donor *donor, struct member *helper,
                           size_t queued) {
    const struct assignment *order = donor->current->order;
    size_t wanted = (queued + 1) / 2;
    job_note(job, helper, "detail", "takes %zu of the shapes that wait on %s", wanted,
             order->member->host.name);
    for (size_t i = order->part_count; wanted && i-- > 0;) {
        struct part *part = order->parts[i];
        if (!is_queued(donor, part) || !member_serves(job, helper, part->tuning))
            continue;
        ask(part, &(struct share){0}, 0);
        helper->awaits = part;
        wanted--;
    }
    donor->left_s /= 2;
}

/* A host that waits may do so for hours, so it gives up all that the helper can do. */
static bool relieve_waiting(struct job *job, struct member *helper, const struct donor *donor) {
    const struct assignment *order = donor->current->order;
    for (size_t i = 0; !member_was_waiting(helper) && i < order->part_count; i++) {
        struct part *part = order->parts[i];
        if (part_left(part) <= 0 || part->asked_at_ms || !part->share.count ||
            !member_serves(job, helper, part->tuning))
            continue;
        ask(part, &(struct share){0}, 0);
        helper->awaits = part;
    }
    if (helper->awaits)
        job_note(job, helper, "detail", "takes the work of %s, which waits",
                 order->member->host.name);
    return helper->awaits;
}

static double relative_speed(const struct part *part, const struct member *helper) {
    for (size_t i = part->tuning->part_count; part_evaluated(part) && i-- > 0;) {
        const struct part *own = part->tuning->parts[i];
        if (own->order->member == helper && own->started && part_evaluated(own))
            return part_pace_s(part) / part_pace_s(own);
    }
    return 1;
}

static void find_work(struct job *job, struct member *helper, struct donor *donors, size_t count) {
    struct donor *best = NULL;
    double most_s = -1;
    for (struct donor *donor = donors; donor < donors + count; donor++) {
        double each_s = donor->left_s / (double)(donor->helpers + 1);
        bool waits = assignment_wait(donor->current->order);
        if (waits && relieve_waiting(job, helper, donor))
            return;
        if (!waits && each_s > most_s && is_worth_asking(job, donor, helper))
            best = donor, most_s = each_s;
    }
    size_t queued = best ? count_queued(job, best, helper) : 0;
    if (queued) {
        ask_for_queued(job, best, helper, queued);
    } else if (best) {
        best->helpers++;
        best->helpers_speed += relative_speed(best->current, helper);
        helper->awaits = best->current;
    }
}

/* The donor keeps as much as it can do in the time that its helpers need for the rest. */
static void ask_for_share(struct job *job, const struct donor *donor) {
    struct part *part = donor->current;
    const struct backlog *backlog = tuning_backlog(job, part->tuning);
    double untried = backlog ? backlog_count(backlog, &part->share) : 0;
    double fraction = 1 / (1 + donor->helpers_speed);
    double keep = fmax(round(untried * fraction), 1);
    if (keep >= untried)
        return;
    int64_t done = part_evaluated(part), quota = 0;
    if (part->quota)
        quota = done + (int64_t)fmax(round((double)(part->quota - done) * fraction), 1);
    AUTO_SHARE struct share given = share_clip(&part->share, 0, SPACE_BUCKETS);
    AUTO_SHARE struct share kept = backlog_take(backlog, &given, keep);
    if (backlog_count(backlog, &given) <= 0)
        return;
    job_note(job, part->order->member, "detail", "gives up %.0f%% of what it has left of %s",
             100 * (1 - keep / untried), part->tuning->task->problem->name);
    ask(part, &kept, quota);
}

static bool is_answer_due(const struct part *part) {
    return part && part->asked_at_ms && part_is_live(part) && !part->racing &&
           member_link(part->order->member) && clock_ms() < part->asked_at_ms + ANSWER_PATIENCE_MS;
}

static void forget_answered(struct job *job) {
    for (size_t i = 0; i < job->member_count; i++)
        if (!is_answer_due(job->members[i].awaits))
            job->members[i].awaits = NULL;
}

void job_balance(struct job *job) {
    abandon_silent_orders(job);
    forget_answered(job);
    AUTO_FREE struct donor *donors = xcalloc(job->order_count + 1, sizeof *donors);
    size_t count = 0;
    for (size_t i = 0; i < job->order_count; i++)
        count += find_donor(job->orders[i], &donors[count]);
    for (struct member *member = job->members; member < job->members + job->member_count; member++)
        if (member_is_idle(member) && !member->awaits && member_budget_s(job, member) > 0 &&
            (job->mode == JOB_ATTACH || !member->order))
            find_work(job, member, donors, count);
    for (size_t i = 0; i < count; i++)
        if (donors[i].helpers)
            ask_for_share(job, &donors[i]);
    forget_answered(job);
}

static void pass_on(const struct part *part, const json_t *trials) {
    json_t *others = json_array();
    for (size_t i = 0; i < json_array_size(trials); i++) {
        json_t *trial = json_array_get(trials, i);
        if (!text_equal(json_get_text(trial, "stream", ""), part->order->stream))
            json_array_append(others, trial);
    }
    if (json_array_size(others))
        assignment_post(part->order, json_pack("{ss si sO}", "message", "known", "tuning",
                                               (int)part->id, "trials", others));
    json_decref(others);
}

void job_pass_on_results(struct job *job) {
    for (size_t i = 0; i < job->tuning_count; i++) {
        struct tuning *tuning = job->tunings[i];
        AUTO_JSON json_t *trials = TAKE(tuning->to_pass_on);
        for (size_t j = 0; json_array_size(trials) && j < tuning->part_count; j++) {
            const struct part *part = tuning->parts[j];
            if (part->kind == PART_SHARED && part_is_live(part) &&
                part->order->state == ORDER_RUNNING && member_is_up(part->order->member))
                pass_on(part, trials);
        }
    }
}
