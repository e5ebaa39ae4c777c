/* What --budget means for one tuning. Its search stops at its share of the time that is left, but
 * only once it has tried enough configs for a winner to mean something. Until then it takes time
 * from the tunings after it, and at the job's deadline it is given up as `unreached`. So a short
 * budget finishes some shapes, instead of crowning the default on all of them.
 *
 * A job's first tuning has had all the time there is. It therefore always adds a trial, and two
 * timed configs may race. That is why repeating a command finishes the job with any budget. */
#include "tuning/tuning_parts.h"

#include <math.h>

/* A search in which only one config works looks longer for a rival. */
enum { ENOUGH_TRIALS = 10, ENOUGH_WITHOUT_RIVAL = 100 };
#define MOST_RACE_RESERVE_MS 2e3

double budget_share_ms(const struct budget *budget) {
    return budget->left_ms / (double)budget->sharers;
}

static size_t count_timed(const struct tuning *tuning) {
    size_t count = 0;
    for (size_t i = 0; i < tuning->configs.count; i++)
        count += config_has_time(tuning->configs.all[i]);
    return count;
}

/* Whether its trials, cached ones included, can give a winner or show that nothing works. */
static bool can_conclude(const struct tuning *tuning) {
    size_t timed = count_timed(tuning);
    return timed > 1 ||
           tuning->configs.in_stage[CONFIG_DONE] >= (timed ? ENOUGH_WITHOUT_RIVAL : ENOUGH_TRIALS);
}

/* Cached trials do not count here: they say nothing of the values that a spec has gained. */
static bool has_tried_enough(const struct tuning *tuning) {
    return tuning->evaluated >= ENOUGH_TRIALS && can_conclude(tuning);
}

/* Then the search ends by itself, and says better why. */
static bool has_tried_all(const struct tuning *tuning) {
    int64_t tried = (int64_t)tuning->configs.in_stage[CONFIG_DONE];
    int64_t limit = tuning_trial_limit(tuning);
    return (limit && tried >= limit) || (!tuning->problem->kind->searches_itself &&
                                         (double)tried >= space_size(tuning->space, NULL));
}

static bool is_race_only(const struct tuning *tuning) {
    return tuning->ordered->race;
}

bool budget_stops_search(const struct tuning *tuning) {
    const struct budget *budget = &tuning->start.budget;
    double share_ms = budget_share_ms(budget);
    double spent_ms =
        now_ms_of(tuning) - tuning->began_ms + fmin(share_ms / 10, MOST_RACE_RESERVE_MS);
    if (spent_ms <= share_ms || is_race_only(tuning) || has_tried_all(tuning))
        return false;
    enum config_stage stage = tuning->default_entry->stage;
    bool default_is_settled = stage == CONFIG_IDLE || stage == CONFIG_DONE;
    if (has_tried_enough(tuning))
        return default_is_settled;
    return spent_ms > budget->left_ms &&
           (!budget->is_first || (default_is_settled && tuning->evaluated));
}

bool budget_allows_no_winner(const struct tuning *tuning) {
    if (tuning->end != END_BUDGET || tuning->allotment.is_shared || has_tried_enough(tuning))
        return false;
    return !(tuning->start.budget.is_first || is_race_only(tuning)) || !can_conclude(tuning);
}

void tuning_give_up(struct tuning *tuning) {
    /* Whether a shared search has come far enough shows only in the race that follows it. */
    tuning_finish(tuning, tuning->allotment.is_shared ? END_BUDGET : END_UNREACHED,
                  "the budget is spent");
}
