#include "measure/race.h"

#include <math.h>

enum { LEAST_ROUNDS = 3, SETTLED_ROUNDS = 10 };
#define PRECISION 0.001      /* no more samples are spent on an error bar below this */
#define NEAR_TIE 0.01        /* an error bar from few samples may be too small, so these stay in */
#define LONGEST_STALL_MS 3e3 /* a machine that is slow for less than this fails no gate */

size_t race_leader(const struct race *race) {
    size_t leader = 0;
    double leader_ms = INFINITY;
    for (size_t i = 0; i < race->count; i++) {
        double time_ms = samples_time_ms(&race->entrants[i].samples);
        if (race->entrants[i].may_win && time_ms < leader_ms) {
            leader = i;
            leader_ms = time_ms;
        }
    }
    return leader;
}

static bool is_beaten(const struct samples *entrant, const struct samples *leader) {
    double gap_ms = samples_time_ms(entrant) - samples_time_ms(leader);
    double doubt_ms = hypot(samples_error_ms(entrant), samples_error_ms(leader));
    if (entrant->count < SETTLED_ROUNDS)
        doubt_ms += NEAR_TIE * samples_time_ms(leader);
    return entrant->count >= LEAST_ROUNDS && gap_ms > doubt_ms;
}

static bool is_settled(const struct samples *samples) {
    return samples->count == MAX_SAMPLES ||
           (samples->count >= SETTLED_ROUNDS &&
            samples_error_ms(samples) <= PRECISION * samples_time_ms(samples));
}

bool race_needs_extension(const struct samples *times, const struct time_limit *limit,
                          double spent_ms) {
    double error_ms = samples_error_ms(times);
    enum time_verdict verdict = time_limit_judge(limit, samples_time_ms(times), error_ms);
    if (verdict == TIME_HOLDS)
        return false;
    if (spent_ms < LONGEST_STALL_MS)
        return true;
    /* No sample of today's lessens the doubt that the baseline brings. */
    bool baseline_dominates = 4 * error_ms < fmin(limit->below_ms, limit->above_ms);
    return verdict == TIME_UNDECIDED && !is_settled(times) && !baseline_dominates;
}

size_t race_next_round(struct race *race, double spent_ms, size_t order[MAX_ENTRANTS]) {
    const struct samples *leader = &race->entrants[race_leader(race)].samples;
    size_t count = 0;
    bool wanting = race->extended;
    for (size_t i = 0; i < race->count; i++) {
        struct race_entrant *entrant = &race->entrants[i];
        /* Judged anew each round: the leader that beat it may since have slowed. */
        entrant->beaten = !entrant->stays && is_beaten(&entrant->samples, leader);
        if (entrant->beaten)
            continue;
        wanting |= entrant->samples.count < LEAST_ROUNDS ||
                   (spent_ms < race->budget_ms && !is_settled(&entrant->samples));
        size_t place = rng_below(&race->rng, count + 1);
        order[count] = place == count ? i : order[place];
        order[place] = i;
        count++;
    }
    return wanting ? count : 0;
}
