#include "support/test.h"

#include "cli/print/progress.h"

#include <math.h>

static const struct host_progress busy = {
    .host = "gpubox",
    .activity = HOST_SEARCHING,
    .kernel = "sgemm",
    .done = 50,
    .total = 200,
    .best_ms = 1.5,
    .left_s = 42,
};

TEST(a_line_has_the_bar_the_counts_the_best_and_the_time_left) {
    AUTO_BUF struct buf text = {0};
    assert_int_equal(progress_render(&text, &busy, 1, &(struct screen){80, 24}), 1);
    assert_string_equal(buf_text(&text),
                        "gpubox ####------------ 50/200  best 1.500 ms  42s left  sgemm \n");
}

TEST(a_waiting_host_says_for_what) {
    struct host_progress host = busy;
    host.activity = HOST_WAITING;
    host.wait = "the window at Mon 22:00 UTC";
    AUTO_BUF struct buf text = {0};
    progress_render(&text, &host, 1, &(struct screen){100, 24});
    assert_contains(buf_text(&text), "1.500 ms  waiting for the window at Mon 22:00 UTC  sgemm");
}

TEST(no_line_reaches_the_edge_of_any_window) {
    struct host_progress host = busy;
    host.host = "a-very-long-name.of-a-host.in-some-data-centre.example.com";
    for (size_t columns = 1; columns < 120; columns++) {
        AUTO_BUF struct buf text = {0};
        progress_render(&text, &host, 1, &(struct screen){columns, 24});
        assert_in_range(strcspn(buf_text(&text), "\n"), 0, columns - 1);
    }
}

TEST(many_hosts_fit_the_window_with_a_total) {
    struct host_progress hosts[250];
    for (size_t i = 0; i < ARRAY_LEN(hosts); i++) {
        hosts[i] = busy;
        hosts[i].activity = i < 50 ? HOST_IDLE : HOST_SEARCHING;
    }
    AUTO_BUF struct buf text = {0};
    assert_int_equal(progress_render(&text, hosts, ARRAY_LEN(hosts), &(struct screen){80, 10}), 8);
    assert_contains(buf_text(&text),
                    "all 250 hosts: 12500/50000  42s left  200 searching  50 idle");
}

TEST(control_codes_in_a_name_stay_text) {
    struct host_progress host = busy;
    host.host = "a\033[2Jb";
    AUTO_BUF struct buf text = {0};
    progress_render(&text, &host, 1, &(struct screen){80, 24});
    assert_null(strchr(buf_text(&text), '\033'));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_has_the_bar_the_counts_the_best_and_the_time_left),
        cmocka_unit_test(a_waiting_host_says_for_what),
        cmocka_unit_test(no_line_reaches_the_edge_of_any_window),
        cmocka_unit_test(many_hosts_fit_the_window_with_a_total),
        cmocka_unit_test(control_codes_in_a_name_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
