/* Gives the work that no part covers to the hosts that have none: whole shapes where there are
 * enough, else shares of them, and the race that follows a shared search. */
#include "fleet/job/job_state.h"

#include "base/text.h"
#include "model/python/python_problem.h"

#include <math.h>

/* What is left of one tuning. */
struct vacancy {
    struct tuning *tuning;
    struct share share;
    int64_t quota; /* what --trials still allows; 0 without that flag */
    double count;  /* configs that will be evaluated, as far as is known */
    bool whole;    /* no host has done or holds any of it */
    struct member **takers;
    size_t taker_count;
};

struct candidate {
    struct member *member;
    double load; /* configs given to it in this round */
    bool racing, has_budget;
};

struct round {
    struct job *job;
    size_t first_order;
    struct candidate *candidates;
    struct vacancy *vacancies;
    size_t candidate_count, vacancy_count;
};

static int64_t trials_left(const struct job *job, const struct tuning *tuning) {
    int64_t left = json_get_int(job_options(job), "trials", 0) - tuning->reused;
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct part *part = tuning->parts[i];
        bool holds = part_is_live(part) && part->share.count;
        left -= MAX(part_evaluated(part), holds ? part->quota : 0);
    }
    return left;
}

static struct share uncovered(const struct tuning *tuning) {
    struct share share = share_everything();
    for (size_t i = 0; i < tuning->part_count && share.count; i++)
        if (part_covers(tuning->parts[i]))
            share_subtract(&share, &tuning->parts[i]->share);
    return share;
}

static bool find_vacancy(struct job *job, struct tuning *tuning, struct vacancy *out) {
    AUTO_SHARE struct share share = uncovered(tuning);
    if (!share.count || tuning->only_race[0])
        return false;
    *out = (struct vacancy){.tuning = tuning, .whole = share_width(&share) == SPACE_BUCKETS};
    if (out->whole)
        out->count = tuning->size - (double)(tuning->reused + tuning_evaluated(tuning));
    else if (tuning_backlog(job, tuning))
        out->count = backlog_count(tuning->backlog, &share);
    if (json_get_int(job_options(job), "trials", 0)) {
        out->quota = MAX(trials_left(job, tuning), 0);
        out->count = fmin(out->count, (double)out->quota);
    }
    /* A whole tuning is worth an order even so, because it ends with its own race. */
    if (out->count <= 0 && !out->whole)
        return false;
    out->count = fmax(out->count, 1);
    out->share = share;
    share = (struct share){0};
    return true;
}

/* A part that has given all of its share away is only waiting for its turn to say so. */
static bool is_in_hand(const struct tuning *tuning) {
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct part *part = tuning->parts[i];
        if (part_is_live(part) && (part->share.count || part->kind == PART_RACE))
            return true;
    }
    return false;
}

static bool is_out_of_budget(const struct job *job, const struct tuning *tuning) {
    if (json_get_real(job_options(job), "budget_s", 0) <= 0)
        return false;
    for (size_t i = 0; i < job->member_count; i++) {
        const struct member *member = &job->members[i];
        if (member_serves(job, member, tuning) && member_budget_s(job, member) > 0)
            return false;
    }
    return true;
}

static const struct part *ended_with(const struct tuning *tuning, const char *end) {
    const struct part *largest = NULL;
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct part *part = tuning->parts[i];
        if (part_covers(part) && text_equal(json_get_text(part->finish, "end", ""), end) &&
            (!largest || part_evaluated(part) > part_evaluated(largest)))
            largest = part;
    }
    return largest;
}

const char *tuning_shared_end(const struct job *job, const struct tuning *tuning) {
    if (tuning->only_race[0])
        return tuning->only_race;
    AUTO_SHARE struct share everything = share_everything();
    if (tuning->backlog && backlog_count(tuning->backlog, &everything) <= 0)
        return "exhausted";
    if (json_get_int(job_options(job), "trials", 0) && trials_left(job, tuning) <= 0)
        return "trials";
    if (ended_with(tuning, "budget") || is_out_of_budget(job, tuning))
        return "budget";
    if (ended_with(tuning, "trials"))
        return "trials";
    return ended_with(tuning, "converged") ? "converged" : "exhausted";
}

static struct assignment *assignment_for(struct round *round, struct member *member) {
    for (size_t i = round->job->order_count; i-- > round->first_order;)
        if (round->job->orders[i] == member->order)
            return member->order;
    return assignment_add(round->job, member, NULL);
}

/* If every config failed, there is nothing to race, and a share's cause stands for them all. */
static bool fails_without_race(struct job *job, struct tuning *tuning) {
    const struct part *failed = ended_with(tuning, "failed");
    SCOPED(history) *history = NULL;
    struct winner winner;
    if (!failed || isfinite(tuning->best_ms) || !tuning_history(job, tuning, &history) ||
        history_winner(history, &winner))
        return false;
    tuning->finish = json_share(failed->finish);
    return true;
}

static bool took_part(const struct tuning *tuning, const struct member *member) {
    for (size_t i = 0; i < tuning->part_count; i++)
        if (tuning->parts[i]->order->member == member && part_evaluated(tuning->parts[i]))
            return true;
    return false;
}

/* Best is a host that did not have to wait, then one with no other race, and then one that has the
 * sources and some builds. */
static void place_race(struct round *round, struct tuning *tuning) {
    if (fails_without_race(round->job, tuning) || !tuning_backlog(round->job, tuning))
        return;
    struct candidate *best = NULL;
    int best_score = -1;
    for (size_t i = 0; i < round->candidate_count; i++) {
        struct candidate *candidate = &round->candidates[i];
        int score = 4 * !member_was_waiting(candidate->member) + 2 * !candidate->racing +
                    took_part(tuning, candidate->member);
        if (score > best_score && member_serves(round->job, candidate->member, tuning))
            best = candidate, best_score = score;
    }
    if (!best)
        return;
    best->racing = true;
    assignment_add_part(assignment_for(round, best->member), tuning, PART_RACE);
}

static bool has_a_host(const struct job *job, const struct tuning *tuning) {
    for (size_t i = 0; i < job->member_count; i++)
        if (member_serves(job, &job->members[i], tuning))
            return true;
    return false;
}

/* The hosts spent their budgets on others. Only a race that ends this job's search may overrun. */
static bool is_unreached(const struct job *job, const struct tuning *tuning, bool vacant) {
    if (tuning_evaluated(tuning) || !has_a_host(job, tuning))
        return false;
    if (tuning->task->problem->kind->discovers_kernels && tuning->part_count)
        return false; /* its kernels hold its trials */
    return ended_with(tuning, "budget") ||
           ((vacant || tuning->only_race[0]) && is_out_of_budget(job, tuning));
}

static void survey(struct round *round, struct tuning *tuning) {
    struct vacancy vacancy;
    bool vacant = find_vacancy(round->job, tuning, &vacancy);
    if (vacant && !is_out_of_budget(round->job, tuning)) {
        *APPEND(round->vacancies, round->vacancy_count) = vacancy;
        return;
    }
    if (vacant)
        share_release(&vacancy.share);
    if (is_in_hand(tuning) || tuning->finish)
        return;
    if (!is_unreached(round->job, tuning, vacant)) {
        place_race(round, tuning);
        return;
    }
    tuning->finish = json_pack("{ss}", "end", "unreached");
    round->job->changed = true;
}

static bool is_fit(const struct round *round, const struct candidate *candidate,
                   const struct vacancy *vacancy) {
    return !candidate->racing && candidate->has_budget &&
           member_serves(round->job, candidate->member, vacancy->tuning);
}

/* A host that had to wait gets work only if no other is there to take it. */
static bool can_take(const struct round *round, const struct candidate *candidate,
                     const struct vacancy *vacancy) {
    for (size_t i = 0; member_was_waiting(candidate->member) && i < round->candidate_count; i++)
        if (!member_was_waiting(round->candidates[i].member) &&
            is_fit(round, &round->candidates[i], vacancy))
            return false;
    return is_fit(round, candidate, vacancy);
}

static void take(struct candidate *candidate, struct vacancy *vacancy) {
    *APPEND(vacancy->takers, vacancy->taker_count) = candidate->member;
    candidate->load += vacancy->count;
}

/* An even load for the hosts that can take `vacancy`. */
static double fair_load(const struct round *round, const struct vacancy *vacancy) {
    double count = 0, hosts = 0;
    for (size_t i = 0; i < round->vacancy_count; i++)
        if (json_equal(round->vacancies[i].tuning->device, vacancy->tuning->device))
            count += round->vacancies[i].count;
    for (size_t i = 0; i < round->candidate_count; i++)
        hosts += can_take(round, &round->candidates[i], vacancy);
    return count / fmax(hosts, 1);
}

static struct candidate *least_loaded(const struct round *round, const struct vacancy *vacancy) {
    struct candidate *least = NULL;
    for (size_t i = 0; i < round->candidate_count; i++) {
        struct candidate *candidate = &round->candidates[i];
        if ((!least || candidate->load < least->load) && can_take(round, candidate, vacancy))
            least = candidate;
    }
    return least;
}

/* One compile serves all of a kernel's shapes, so they stay together until a host has its fill. */
static void give_each_vacancy_a_host(struct round *round) {
    struct candidate *current = NULL;
    double fair = 0;
    for (size_t i = 0; i < round->vacancy_count; i++) {
        struct vacancy *vacancy = &round->vacancies[i];
        if (!i || vacancy->tuning->task != vacancy[-1].tuning->task ||
            vacancy->tuning->device != vacancy[-1].tuning->device) {
            fair = fair_load(round, vacancy);
            current = NULL;
        }
        if (!current || current->load + vacancy->count > fair || !can_take(round, current, vacancy))
            current = least_loaded(round, vacancy);
        if (current)
            take(current, vacancy);
    }
}

static void give_each_host_a_vacancy(struct round *round) {
    for (size_t i = 0; i < round->candidate_count; i++) {
        struct candidate *candidate = &round->candidates[i];
        struct vacancy *best = NULL;
        double most = 0;
        for (size_t j = 0; j < round->vacancy_count && candidate->load == 0; j++) {
            struct vacancy *vacancy = &round->vacancies[j];
            double each = vacancy->count / (double)(vacancy->taker_count + 1);
            if (each >= 1 && each > most && can_take(round, candidate, vacancy))
                best = vacancy, most = each;
        }
        if (best)
            take(candidate, best);
    }
}

static void place_whole(struct round *round, struct vacancy *vacancy) {
    struct assignment *order = assignment_for(round, vacancy->takers[0]);
    struct part *part = assignment_add_part(order, vacancy->tuning, PART_WHOLE);
    part->share = share_everything();
    part->quota = vacancy->quota;
    part->planned = vacancy->count;
}

static void place_shares(struct round *round, struct vacancy *vacancy) {
    const struct backlog *backlog = tuning_backlog(round->job, vacancy->tuning);
    double untried = backlog ? backlog_count(backlog, &vacancy->share) : 0;
    int64_t quota = vacancy->quota;
    for (size_t i = 0; backlog && i < vacancy->taker_count && vacancy->share.count; i++) {
        int64_t takers = (int64_t)(vacancy->taker_count - i);
        struct part *part = assignment_add_part(assignment_for(round, vacancy->takers[i]),
                                                vacancy->tuning, PART_SHARED);
        double wanted = takers > 1 ? fmax(untried / (double)takers, 1) : INFINITY;
        part->share = backlog_take(backlog, &vacancy->share, wanted);
        part->planned = backlog_count(backlog, &part->share);
        untried -= part->planned;
        part->quota = (quota + takers - 1) / takers;
        quota -= part->quota;
        if (part->quota)
            part->planned = fmin(part->planned, (double)part->quota);
    }
}

static void fill_vacancies(struct round *round) {
    give_each_vacancy_a_host(round);
    give_each_host_a_vacancy(round);
    for (size_t i = 0; i < round->vacancy_count; i++) {
        struct vacancy *vacancy = &round->vacancies[i];
        if (vacancy->whole && vacancy->taker_count == 1)
            place_whole(round, vacancy);
        else if (vacancy->taker_count)
            place_shares(round, vacancy);
        share_release(&vacancy->share);
        free(vacancy->takers);
    }
}

void job_place_work(struct job *job) {
    struct round round = {.job = job, .first_order = job->order_count};
    for (struct member *member = job->members; member < job->members + job->member_count; member++)
        if (member_is_idle(member))
            *APPEND(round.candidates, round.candidate_count) =
                (struct candidate){member, .has_budget = member_budget_s(job, member) > 0};
    for (size_t i = 0; round.candidate_count && i < job->planned_count; i++)
        if (!job->planned[i]->finish)
            survey(&round, job->planned[i]);
    fill_vacancies(&round);
    assignments_send(job, round.first_order);
    free(round.candidates);
    free(round.vacancies);
}
