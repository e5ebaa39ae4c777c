#include "support/test.h"

#include "fleet/state/backlog.h"

#include <math.h>

static struct share share_of(const char *text) {
    AUTO_JSON json_t *json = test_json(text);
    struct share share = {0};
    assert_true(share_from_json(json, &share));
    return share;
}

static void assert_share(const struct share *share, const char *expected) {
    AUTO_JSON json_t *json = share_to_json(share);
    assert_json(json, expected);
}

TEST(subtracting_leaves_the_gaps) {
    AUTO_SHARE struct share share = share_everything();
    AUTO_SHARE struct share first = share_of("[[0, 10], [20, 30]]");
    AUTO_SHARE struct share second = share_of("[[5, 12], [15, 16], [100, 65536]]");
    share_subtract(&share, &first);
    assert_share(&share, "[[10, 20], [30, 65536]]");
    share_subtract(&share, &second);
    assert_share(&share, "[[12, 15], [16, 20], [30, 100]]");
    assert_int_equal(share_width(&share), 77);
}

TEST(malformed_ranges_are_refused) {
    static const char *const texts[] = {
        "{}", "[[1]]", "[[-1, 4]]", "[[4, 1]]", "[[0, 65537]]", "[[0, 9], [5, 12]]", "[['a', 'b']]",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        AUTO_JSON json_t *json = test_json(texts[i]);
        struct share share;
        assert_false(share_from_json(json, &share));
    }
}

static struct space *space_of(const char *params, struct problem **problem) {
    AUTO_FREE char *text = xprintf("{'language': 'c', 'source': 'k.c', 'kernel': 'k', 'files': {},"
                                   " 'args': {'y': 'out f32[1]'}, 'params': %s}",
                                   params);
    AUTO_JSON json_t *document = test_json(text);
    struct error err;
    struct space *space = NULL;
    assert_ok(problem_new(document, problem, NULL, &err), err);
    assert_ok(space_new(*problem, json_array_get((*problem)->shapes, 0),
                        (struct device_traits){.sm_count = 1}, &space, &err),
              err);
    return space;
}

TEST(shares_are_cut_by_what_is_untried) {
    SCOPED(problem) *problem = NULL;
    SCOPED(space) *space = space_of("{'A': 'range(0, 8)', 'B': 'range(0, 6)'}", &problem);
    SCOPED(backlog) *backlog = backlog_new(space);
    struct config config;
    for (bool ok = space_first(space, &config); ok; ok = space_next(space, &config)) {
        if (config.index[0] < 2) {
            backlog_strike(backlog, &config);
            backlog_strike(backlog, &config);
        }
    }
    AUTO_SHARE struct share rest = share_everything();
    assert_int_equal(backlog_count(backlog, &rest), 36);
    AUTO_SHARE struct share first = backlog_take(backlog, &rest, 12);
    assert_int_equal(backlog_count(backlog, &first), 12);
    AUTO_SHARE struct share last = backlog_take(backlog, &rest, INFINITY);
    assert_int_equal(backlog_count(backlog, &last), 24);
    assert_int_equal(share_width(&first) + share_width(&last), SPACE_BUCKETS);
    assert_int_equal(rest.count, 0);
}

TEST(a_space_too_large_to_list_is_cut_evenly) {
    SCOPED(problem) *problem = NULL;
    SCOPED(space) *space =
        space_of("{'A': 'range(0, 1024)', 'B': 'range(0, 1024)', 'C': 'range(0, 1024)'}", &problem);
    SCOPED(backlog) *backlog = backlog_new(space);
    AUTO_SHARE struct share rest = share_everything();
    AUTO_SHARE struct share quarter = backlog_take(backlog, &rest, 1 << 28);
    assert_share(&quarter, "[[0, 16384]]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subtracting_leaves_the_gaps),
        cmocka_unit_test(malformed_ranges_are_refused),
        cmocka_unit_test(shares_are_cut_by_what_is_untried),
        cmocka_unit_test(a_space_too_large_to_list_is_cut_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
