#include "protocol/window.h"
#include "support/test.h"

static const time_t MINUTE = 60, HOUR = 3600, DAY = 86400;
static const time_t MONDAY = 1767571200;         /* 2026-01-05 00:00 UTC */
static const time_t SPRING_FORWARD = 1774746000; /* 2026-03-29 01:00 UTC: 02:00 becomes 03:00 */
static const time_t FALL_BACK = 1792890000;      /* 2026-10-25 01:00 UTC: 03:00 becomes 02:00 */

static void use_zone(const char *zone) {
    setenv("TZ", zone, 1);
    tzset();
}

static struct window parsed(const char *text) {
    struct window window;
    struct error err;
    assert_ok(window_parse(text, &window, &err), err);
    return window;
}

static bool is_open(const char *text, time_t when) {
    struct window window = parsed(text);
    return windows_are_open(&window, 1, when);
}

static time_t opening(const char *text, time_t when) {
    struct window window = parsed(text);
    return windows_next_opening(&window, 1, when);
}

TEST(a_span_holds_its_start_and_not_its_end) {
    use_zone("UTC0");
    assert_true(is_open(NULL, MONDAY));
    assert_false(is_open("9:00-17:30", MONDAY + 9 * HOUR - 1));
    assert_true(is_open("9:00-17:30", MONDAY + 9 * HOUR));
    assert_false(is_open("9:00-17:30", MONDAY + 17 * HOUR + 30 * MINUTE));
    assert_true(is_open("00:00-24:00", MONDAY - 1));
    assert_int_equal(opening("01:00-02:00, 12:00:30-13:00", MONDAY + 2 * HOUR),
                     MONDAY + 12 * HOUR + 30);
}

TEST(a_night_belongs_to_the_day_on_which_it_starts) {
    use_zone("UTC0");
    const char *nights = "Mon-Fri 22:00-06:00";
    assert_false(is_open(nights, MONDAY + HOUR));
    assert_true(is_open(nights, MONDAY + 23 * HOUR));
    assert_true(is_open(nights, MONDAY + 5 * DAY + HOUR));
    assert_int_equal(opening(nights, MONDAY + 5 * DAY + 6 * HOUR), MONDAY + 7 * DAY + 22 * HOUR);
}

TEST(days_may_be_listed_wrap_around_and_stand_alone) {
    use_zone("UTC0");
    static const char *const weekends[] = {"sat,SUN", "Saturday-Sunday", "Fri-Sun 12:00-13:00",
                                           "Mon-Fri 22:00-06:00; Sat, Sun",
                                           "Tue 22:00-06:00, Sun-Mon 12:00-12:01"};
    for (size_t i = 0; i < ARRAY_LEN(weekends); i++) {
        assert_true(is_open(weekends[i], MONDAY - 12 * HOUR));
        assert_false(is_open(weekends[i], MONDAY + DAY + 12 * HOUR));
    }
}

TEST(a_window_follows_the_clock_through_its_changes) {
    use_zone("CET-1CEST,M3.5.0,M10.5.0/3");
    assert_true(is_open("22:00-06:00", SPRING_FORWARD + 3 * HOUR - 1));
    assert_false(is_open("22:00-06:00", SPRING_FORWARD + 3 * HOUR));
    assert_int_equal(opening("02:30-04:00", SPRING_FORWARD - 77), SPRING_FORWARD);
    assert_int_equal(opening("Sun 02:00-03:00", SPRING_FORWARD - HOUR),
                     SPRING_FORWARD + 7 * DAY - HOUR);
    assert_true(is_open("22:00-06:00", FALL_BACK + 4 * HOUR - 1));
    assert_false(is_open("22:00-06:00", FALL_BACK + 4 * HOUR));
    assert_int_equal(opening("02:00-02:30", FALL_BACK - 20 * MINUTE), FALL_BACK);
}

TEST(two_windows_are_open_where_both_are) {
    use_zone("UTC0");
    struct window both[] = {parsed("22:00-06:00"), parsed("Wed 05:00-09:00")};
    assert_int_equal(windows_next_opening(both, 2, MONDAY), MONDAY + 2 * DAY + 5 * HOUR);
    both[1] = parsed("06:00-22:00");
    assert_int_equal(windows_next_opening(both, 2, MONDAY), -1);
}

TEST(what_is_not_a_window_is_refused) {
    static const char *const texts[] = {
        "",          " ",           ";",          "22:00",        "22-06",           "25:00-26:00",
        "1:60-2:00", "10:00-10:00", "1:0-2:0",    "Mo 1:00-2:00", "22:00-06:00 Mon", "Mon-",
        "Mon -3",    "24:00-01:00", "1:00-2:00x", "Mondays",      "1:00:00:00-2:00"};
    struct window window;
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (window_parse(texts[i], &window, &err))
            fail_msg("'%s' passed", texts[i]);
    AUTO_BUF struct buf many = {0};
    for (int i = 0; i <= MAX_WINDOW_SPANS; i++)
        buf_puts(&many, "1:00-2:00;");
    assert_false(window_parse(many.data, &window, &err));
    assert_contains(err.message, "limit of 32 spans");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_span_holds_its_start_and_not_its_end),
        cmocka_unit_test(a_night_belongs_to_the_day_on_which_it_starts),
        cmocka_unit_test(days_may_be_listed_wrap_around_and_stand_alone),
        cmocka_unit_test(a_window_follows_the_clock_through_its_changes),
        cmocka_unit_test(two_windows_are_open_where_both_are),
        cmocka_unit_test(what_is_not_a_window_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
