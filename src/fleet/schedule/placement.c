/* Gives the work that no part covers to the hosts that have none: whole shapes where there are
 * enough, else shares of them, and the race that follows a shared search. */
#include "fleet/schedule/schedule.h"

#include <math.h>

/* What no part covers of one tuning. */
struct open_work {
    const struct job_tuning *tuning;
    struct share share;
    int64_t quota; /* what --trials still allows; 0 without that flag */
    double count;  /* configs that will be evaluated, as far as is known */
    bool whole;    /* no host has done or holds any of it */
    const struct job_host **takers;
    size_t taker_count;
};

struct idle_host {
    const struct host_view *view;
    double load; /* configs given to it in this round */
    bool has_budget, waited, racing;
};

struct placement {
    const struct job_state *state;
    const struct host_view *hosts;
    struct idle_host *idle;
    struct open_work *work;
    size_t idle_count, work_count;
    struct action_list actions;
};

static bool has_backlog(struct placement *pass, const struct job_tuning *tuning) {
    if (!tuning->backlog)
        action_list_add(&pass->actions, (struct action){ACTION_LOAD_BACKLOG, .tuning = tuning});
    return tuning->backlog;
}

static int64_t trials_left(const struct job_state *state, const struct job_tuning *tuning) {
    int64_t left = state->settings.options.trials - tuning->reused;
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct part *part = tuning->parts[i];
        bool holds = part_is_live(part) && part->share.count;
        left -= MAX(part_evaluated(part), holds ? part->quota : 0);
    }
    return left;
}

/* Its `count` is 0 if there is none. */
static struct open_work open_work_of(struct placement *pass, const struct job_tuning *tuning) {
    struct open_work work = {tuning, share_everything()};
    for (size_t i = 0; i < tuning->part_count && work.share.count; i++)
        if (part_covers(tuning->parts[i]))
            share_subtract(&work.share, &tuning->parts[i]->share);
    if (!work.share.count || tuning->only_race)
        return work;
    work.whole = share_width(&work.share) == SPACE_BUCKETS;
    if (work.whole)
        work.count = tuning->size - (double)(tuning->reused + tuning_evaluated(tuning));
    else if (has_backlog(pass, tuning))
        work.count = backlog_count(tuning->backlog, &work.share);
    if (pass->state->settings.options.trials) {
        work.quota = MAX(trials_left(pass->state, tuning), 0);
        work.count = fmin(work.count, (double)work.quota);
    }
    /* A whole tuning is worth a host even so, because it ends with its own race. */
    work.count = work.count > 0 || work.whole ? fmax(work.count, 1) : 0;
    return work;
}

/* A part that has given all of its share away is only waiting for its turn to say so. */
static bool is_under_way(const struct job_tuning *tuning) {
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct part *part = tuning->parts[i];
        if (part_is_live(part) && (part->share.count || part->kind == PART_RACE))
            return true;
    }
    return false;
}

static bool has_a_host(const struct placement *pass, const struct job_tuning *tuning,
                       bool with_budget) {
    for (size_t i = 0; i < pass->state->host_count; i++)
        if (host_serves(pass->state, &pass->hosts[i], tuning) &&
            (!with_budget || host_budget_s(pass->state, pass->hosts[i].host) > 0))
            return true;
    return false;
}

static bool is_out_of_budget(const struct placement *pass, const struct job_tuning *tuning) {
    return pass->state->settings.options.budget_s > 0 && !has_a_host(pass, tuning, true);
}

static const struct part *ended_with(const struct job_tuning *tuning, enum search_end end) {
    const struct part *largest = NULL;
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct part *part = tuning->parts[i];
        if (part_covers(part) && part->finish.end == end &&
            (!largest || part_evaluated(part) > part_evaluated(largest)))
            largest = part;
    }
    return largest;
}

/* How a search that hosts shared has ended. */
static enum search_end shared_end(const struct placement *pass, const struct job_tuning *tuning) {
    AUTO_SHARE struct share everything = share_everything();
    if (backlog_count(tuning->backlog, &everything) <= 0)
        return END_EXHAUSTED;
    if (pass->state->settings.options.trials && trials_left(pass->state, tuning) <= 0)
        return END_TRIALS;
    if (ended_with(tuning, END_BUDGET) || is_out_of_budget(pass, tuning))
        return END_BUDGET;
    if (ended_with(tuning, END_TRIALS))
        return END_TRIALS;
    return ended_with(tuning, END_CONVERGED) ? END_CONVERGED : END_EXHAUSTED;
}

static bool took_part(const struct job_tuning *tuning, const struct job_host *host) {
    for (size_t i = 0; i < tuning->part_count; i++)
        if (tuning->parts[i]->assignment->host == host && part_evaluated(tuning->parts[i]))
            return true;
    return false;
}

/* Best is a host that did not have to wait, then one with no other race, and then one that has the
 * sources and some builds. */
static void place_race(struct placement *pass, const struct job_tuning *tuning) {
    /* If every config failed, there is nothing to race, and a share's cause stands for them all. */
    const struct part *failed = ended_with(tuning, END_FAILED);
    if (failed && !isfinite(tuning->best_ms) && !tuning->has_winner) {
        action_list_add(&pass->actions,
                        (struct action){ACTION_FIND_WINNER, .tuning = tuning, .part = failed});
        return;
    }
    if (!tuning->only_race && !has_backlog(pass, tuning))
        return;
    struct idle_host *best = NULL;
    int best_score = -1;
    for (size_t i = 0; i < pass->idle_count; i++) {
        struct idle_host *idle = &pass->idle[i];
        int score = 4 * !idle->waited + 2 * !idle->racing + took_part(tuning, idle->view->host);
        if (score > best_score && host_serves(pass->state, idle->view, tuning))
            best = idle, best_score = score;
    }
    if (!best)
        return;
    best->racing = true;
    enum search_end end = tuning->only_race ? tuning->only_race : shared_end(pass, tuning);
    action_list_add(&pass->actions, (struct action){ACTION_ASSIGN, best->view->host, tuning,
                                                    .part_kind = PART_RACE, .search_end = end});
}

/* The hosts spent their budgets on others. Only a race that ends this job's search may overrun. */
static bool is_unreached(const struct placement *pass, const struct job_tuning *tuning,
                         bool has_work) {
    if (tuning_evaluated(tuning) || !has_a_host(pass, tuning, false))
        return false;
    if (tuning->problem->kind->discovers_kernels && tuning->part_count)
        return false; /* its kernels hold its trials */
    return ended_with(tuning, END_BUDGET) ||
           ((has_work || tuning->only_race) && is_out_of_budget(pass, tuning));
}

/* Lists what the tuning has left to search; or, if its search is over, ends it. */
static void consider(struct placement *pass, const struct job_tuning *tuning) {
    struct open_work work = open_work_of(pass, tuning);
    if (work.count > 0 && !is_out_of_budget(pass, tuning)) {
        *APPEND(pass->work, pass->work_count) = work;
        return;
    }
    share_release(&work.share);
    if (is_under_way(tuning))
        return;
    if (is_unreached(pass, tuning, work.count > 0))
        action_list_add(&pass->actions, (struct action){ACTION_GIVE_UP, .tuning = tuning});
    else
        place_race(pass, tuning);
}

static bool is_fit(const struct placement *pass, const struct idle_host *idle,
                   const struct open_work *work) {
    return !idle->racing && idle->has_budget && host_serves(pass->state, idle->view, work->tuning);
}

/* A host that had to wait gets work only if no other is there to take it. */
static bool can_take(const struct placement *pass, const struct idle_host *idle,
                     const struct open_work *work) {
    for (size_t i = 0; idle->waited && i < pass->idle_count; i++)
        if (!pass->idle[i].waited && is_fit(pass, &pass->idle[i], work))
            return false;
    return is_fit(pass, idle, work);
}

static void take(struct idle_host *idle, struct open_work *work) {
    *APPEND(work->takers, work->taker_count) = idle->view->host;
    idle->load += work->count;
}

/* An even load for the hosts that can take `work`. */
static double fair_load(const struct placement *pass, const struct open_work *work) {
    double count = 0, hosts = 0;
    for (size_t i = 0; i < pass->work_count; i++)
        if (device_equal(&pass->work[i].tuning->device, &work->tuning->device))
            count += pass->work[i].count;
    for (size_t i = 0; i < pass->idle_count; i++)
        hosts += can_take(pass, &pass->idle[i], work);
    return count / fmax(hosts, 1);
}

static struct idle_host *least_loaded(const struct placement *pass, const struct open_work *work) {
    struct idle_host *least = NULL;
    for (size_t i = 0; i < pass->idle_count; i++)
        if ((!least || pass->idle[i].load < least->load) && can_take(pass, &pass->idle[i], work))
            least = &pass->idle[i];
    return least;
}

static bool share_builds(const struct job_tuning *a, const struct job_tuning *b) {
    return a->task == b->task && device_equal(&a->device, &b->device) &&
           json_equal(a->toolchain, b->toolchain);
}

/* One compile serves all of a kernel's shapes, so they stay together until a host has its fill. */
static void give_all_work_a_host(struct placement *pass) {
    struct idle_host *current = NULL;
    double fair = 0;
    for (size_t i = 0; i < pass->work_count; i++) {
        struct open_work *work = &pass->work[i];
        if (!i || !share_builds(work->tuning, work[-1].tuning)) {
            fair = fair_load(pass, work);
            current = NULL;
        }
        if (!current || current->load + work->count > fair || !can_take(pass, current, work))
            current = least_loaded(pass, work);
        if (current)
            take(current, work);
    }
}

/* A host that is left over joins the work of which it gets most. */
static void give_all_hosts_work(struct placement *pass) {
    for (size_t i = 0; i < pass->idle_count; i++) {
        struct idle_host *idle = &pass->idle[i];
        struct open_work *best = NULL;
        double most = 0;
        for (size_t j = 0; j < pass->work_count && idle->load == 0; j++) {
            struct open_work *work = &pass->work[j];
            double each = work->count / (double)(work->taker_count + 1);
            if (each >= 1 && each > most && can_take(pass, idle, work))
                best = work, most = each;
        }
        if (best)
            take(idle, best);
    }
}

static void place_shares(struct placement *pass, struct open_work *work) {
    const struct backlog *backlog = work->tuning->backlog;
    double untried = backlog_count(backlog, &work->share);
    for (size_t i = 0; i < work->taker_count && work->share.count; i++) {
        int64_t takers = (int64_t)(work->taker_count - i);
        struct action part = {ACTION_ASSIGN, work->takers[i], work->tuning,
                              .part_kind = PART_SHARED};
        double wanted = takers > 1 ? fmax(untried / (double)takers, 1) : INFINITY;
        part.share = backlog_take(backlog, &work->share, wanted);
        part.planned = backlog_count(backlog, &part.share);
        untried -= part.planned;
        part.quota = (work->quota + takers - 1) / takers;
        work->quota -= part.quota;
        if (part.quota)
            part.planned = fmin(part.planned, (double)part.quota);
        action_list_add(&pass->actions, part);
    }
}

struct action_list schedule_placement(const struct situation *situation) {
    const struct job_state *state = situation->state;
    struct placement pass = {state, situation->hosts};
    for (size_t i = 0; i < state->host_count; i++)
        if (host_is_idle(&pass.hosts[i]))
            *APPEND(pass.idle, pass.idle_count) = (struct idle_host){
                &pass.hosts[i], .has_budget = host_budget_s(state, &state->hosts[i]) > 0,
                .waited = host_was_waiting(&state->hosts[i])};
    for (size_t i = 0; pass.idle_count && i < state->planned_count; i++)
        if (!state->planned[i]->finish.end)
            consider(&pass, state->planned[i]);
    if (!pass.actions.has_questions) {
        give_all_work_a_host(&pass);
        give_all_hosts_work(&pass);
    }
    for (size_t i = 0; i < pass.work_count; i++) {
        struct open_work *work = &pass.work[i];
        if (work->whole && work->taker_count == 1)
            action_list_add(&pass.actions,
                            (struct action){ACTION_ASSIGN, work->takers[0], work->tuning,
                                            .part_kind = PART_WHOLE, .share = share_everything(),
                                            .quota = work->quota, .planned = work->count});
        else if (work->taker_count && has_backlog(&pass, work->tuning))
            place_shares(&pass, work);
        share_release(&work->share);
        free(work->takers);
    }
    free(pass.idle);
    free(pass.work);
    return pass.actions;
}
