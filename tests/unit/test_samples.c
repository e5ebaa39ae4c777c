#include "support/test.h"

#include "measure/race.h"

#include <math.h>

static struct samples samples_of(const double *times_ms, size_t count) {
    struct samples samples = {0};
    for (size_t i = 0; i < count; i++)
        samples_add(&samples, times_ms[i]);
    return samples;
}
#define SAMPLES(...) samples_of((double[]){__VA_ARGS__}, ARRAY_LEN(((double[]){__VA_ARGS__})))

static double noisy(struct rng *rng, double time_ms, double noise) {
    return time_ms * (1 + noise * (rng_unit(rng) + rng_unit(rng) + rng_unit(rng) - 1.5) * 2);
}

TEST(an_outlier_moves_neither_time_nor_error) {
    struct samples calm = SAMPLES(1.02, 1, 0.98, 1.01, 0.99);
    struct samples spiked = SAMPLES(400, 1, 0.98, 1.01, 0.99);
    assert_float_equal(samples_time_ms(&calm), 1, 1e-9);
    assert_float_equal(samples_time_ms(&spiked), 1, 1e-9);
    assert_float_equal(samples_error_ms(&spiked), samples_error_ms(&calm), 1e-9);
}

TEST(the_error_bar_holds_the_truth_19_times_in_20) {
    struct rng rng = {1};
    int held = 0;
    for (int round = 0; round < 2000; round++) {
        struct samples samples = {0};
        while (samples.count < 20)
            samples_add(&samples, noisy(&rng, 5, 0.03));
        held += fabs(samples_time_ms(&samples) - 5) <= samples_error_ms(&samples);
    }
    assert_in_range(held, 1860, 1940);
}

TEST(a_slow_config_is_dropped_after_one_sample_on_a_gpu_and_two_on_a_cpu) {
    struct samples one = SAMPLES(2), two = SAMPLES(2, 2);
    assert_int_equal(samples_judge(&one, 1, 0, sampling_rules_for(false)), SAMPLE_TOO_SLOW);
    assert_int_equal(samples_judge(&one, 1, 0, sampling_rules_for(true)), SAMPLE_MORE);
    assert_int_equal(samples_judge(&two, 1, 0, sampling_rules_for(true)), SAMPLE_TOO_SLOW);
}

TEST(a_config_that_could_win_is_never_dropped) {
    const struct sampling_rules *rules = sampling_rules_for(false);
    struct samples samples = SAMPLES(1.04, 9, 9, 9, 9, 9);
    assert_int_equal(samples_judge(&samples, 1, 0, rules), SAMPLE_MORE);
    assert_int_equal(samples_judge(&samples, 1, 1000, rules), SAMPLE_ENOUGH);
    assert_int_equal(samples_judge(&samples, INFINITY, 1000, rules), SAMPLE_ENOUGH);
}

/* The clock slows by `drift` with every sample. */
static void run_race(struct race *race, const double *times_ms, double noise, double drift) {
    struct rng rng = race->rng;
    double spent_ms = 0, slowness = 1;
    size_t order[MAX_ENTRANTS];
    for (size_t count; (count = race_next_round(race, spent_ms, order));) {
        for (size_t i = 0; i < count; i++) {
            double time_ms = noisy(&rng, times_ms[order[i]], noise) * (slowness += drift);
            samples_add(&race->entrants[order[i]].samples, time_ms);
            spent_ms += time_ms;
        }
    }
}

static struct race *race_of(size_t count, double budget_ms, uint64_t seed) {
    struct race *race = xcalloc(1, sizeof *race);
    *race = (struct race){.count = count, .budget_ms = budget_ms, .rng = {seed}};
    for (size_t i = 0; i < count; i++)
        race->entrants[i].may_win = true;
    return race;
}

TEST(the_race_tells_one_percent_through_three_of_noise) {
    static const double times_ms[] = {1.02, 1.01, 1, 1.01, 1.04, 3};
    int right = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        AUTO_FREE struct race *race = race_of(ARRAY_LEN(times_ms), 1000, seed);
        run_race(race, times_ms, 0.03, 0);
        right += race_leader(race) == 2;
        assert_in_range(race->entrants[5].samples.count, 3, 4);
    }
    assert_in_range(right, 95, 100);
}

TEST(a_drifting_clock_does_not_crown_one_who_left_early) {
    static const double times_ms[] = {1.03, 1, 1.001};
    AUTO_FREE struct race *race = race_of(ARRAY_LEN(times_ms), 1000, 1);
    run_race(race, times_ms, 0.001, 0.0005);
    assert_int_not_equal(race_leader(race), 0);
}

TEST(an_entrant_that_may_not_win_is_timed_and_passed_over) {
    static const double times_ms[] = {0.5, 2, 1};
    AUTO_FREE struct race *race = race_of(ARRAY_LEN(times_ms), 0, 1);
    race->entrants[0].may_win = false;
    run_race(race, times_ms, 0.01, 0);
    assert_int_equal(race_leader(race), 2);
    assert_int_equal(race->entrants[0].samples.count, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outlier_moves_neither_time_nor_error),
        cmocka_unit_test(the_error_bar_holds_the_truth_19_times_in_20),
        cmocka_unit_test(a_slow_config_is_dropped_after_one_sample_on_a_gpu_and_two_on_a_cpu),
        cmocka_unit_test(a_config_that_could_win_is_never_dropped),
        cmocka_unit_test(the_race_tells_one_percent_through_three_of_noise),
        cmocka_unit_test(a_drifting_clock_does_not_crown_one_who_left_early),
        cmocka_unit_test(an_entrant_that_may_not_win_is_timed_and_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
