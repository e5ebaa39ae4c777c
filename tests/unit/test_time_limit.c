#include "support/test.h"

#include "measure/race.h"

static struct time_limit limit_of(const char *winner) {
    AUTO_JSON json_t *json = json_loads(winner, 0, NULL);
    return time_limit_of(json, 0.1);
}

static enum time_verdict judged(const char *winner, double time_ms, double error_ms) {
    struct time_limit limit = limit_of(winner);
    return time_limit_judge(&limit, time_ms, error_ms);
}

static const char quiet[] = "{\"time_ms\": 100, \"error_ms\": 1}";

TEST(a_time_holds_or_is_slower_only_beyond_the_error_bars) {
    assert_int_equal(judged(quiet, 105, 1), TIME_HOLDS);
    assert_int_equal(judged(quiet, 115, 1), TIME_SLOWER);
    assert_int_equal(judged(quiet, 105, 20), TIME_UNDECIDED);
    assert_int_equal(judged(quiet, 115, 20), TIME_UNDECIDED);
}

TEST(noise_in_the_baseline_excuses_nothing) {
    const char *noisy = "{\"time_ms\": 100, \"error_ms\": 150}";
    assert_int_equal(judged(noisy, 200, 1), TIME_UNDECIDED);
    assert_int_equal(judged(noisy, 100, 1), TIME_UNDECIDED);
    assert_int_equal(judged(noisy, 300, 1), TIME_SLOWER);
    assert_int_equal(judged("{\"time_ms\": 100, \"disturbed\": true}", 100, 1), TIME_UNDECIDED);
}

TEST(a_stall_in_the_baseline_does_not_fail_an_unchanged_kernel) {
    const char *stalled = "{\"time_ms\": 100, \"error_ms\": 150, \"fastest_ms\": 99}";
    assert_int_equal(judged(stalled, 100, 1), TIME_HOLDS);
    assert_int_equal(judged(stalled, 120, 1), TIME_UNDECIDED);
}

/* Gives the verdict at the end of a race whose samples are `time_ms`, but for `stalls` at first. */
static enum time_verdict raced(const char *winner, double time_ms, int stalls, double *spent_ms) {
    struct time_limit limit = limit_of(winner);
    struct samples times = {0};
    for (*spent_ms = 0; times.count < 3 || race_needs_extension(&times, &limit, *spent_ms);) {
        double sample_ms = times.count < stalls ? 2 * time_ms : time_ms + times.count % 2;
        samples_add(&times, sample_ms);
        *spent_ms += sample_ms;
    }
    return time_limit_judge(&limit, samples_time_ms(&times), samples_error_ms(&times));
}

TEST(a_race_is_extended_only_while_that_could_change_the_verdict) {
    double spent_ms = 0;
    assert_int_equal(raced(quiet, 100, 0, &spent_ms), TIME_HOLDS);
    assert_in_range(spent_ms, 300, 310);
    assert_int_equal(raced(quiet, 100, 3, &spent_ms), TIME_HOLDS);
    assert_int_equal(raced(quiet, 150, 0, &spent_ms), TIME_SLOWER);
    assert_in_range(spent_ms, 3000, 3200);
    assert_int_equal(raced("{\"time_ms\": 100, \"error_ms\": 90}", 150, 0, &spent_ms),
                     TIME_UNDECIDED);
    assert_in_range(spent_ms, 3000, 3200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_holds_or_is_slower_only_beyond_the_error_bars),
        cmocka_unit_test(noise_in_the_baseline_excuses_nothing),
        cmocka_unit_test(a_stall_in_the_baseline_does_not_fail_an_unchanged_kernel),
        cmocka_unit_test(a_race_is_extended_only_while_that_could_change_the_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
