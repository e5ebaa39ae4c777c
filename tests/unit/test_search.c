/* The strategies and their limits. The model's quality is in test_search_model.c. */
#include "support/search_rig.h"

#define OPTIONS(...) ((struct search_options){__VA_ARGS__})
/* One in `gap` of 10^12 configs, by a rule that intervals cannot narrow. */
#define NEEDLES(gap)                                                                               \
    "params:\n  a: range(0, 1000)\n  b: range(0, 1000)\n  c: range(0, 1000)\n  d: range(0, "       \
    "1000)\n"                                                                                      \
    "require: ['(((a * 1000 + b) * 1000 + c) * 1000 + d) % " gap " == 0']"

static const char small[] = "params:\n  a: range(0, 10)\n  b: range(0, 10)\nrequire: [a != b]";
static const char large[] = "params:\n  a: range(0, 20)\n  b: range(0, 20)\n  c: range(0, 10)";
static const char *const strategies[] = {"auto", "exhaustive", "random", "model"};

static double slope(const uint16_t *index) {
    return 1 + index[0] + index[1] + index[2];
}

static double nothing_works(const uint16_t *index) {
    (void)index;
    return 0;
}

static double last_variant_wins(const uint16_t *index) {
    return index[0] == 199 ? 1 : 2;
}

static void share_half(struct search *search, int half) {
    uint64_t buckets[SPACE_BUCKETS / 64] = {0};
    memset((char *)buckets + half * sizeof buckets / 2, 0xff, sizeof buckets / 2);
    search_set_share(search, buckets);
}

TEST(every_strategy_exhausts_a_small_space) {
    for (size_t i = 0; i < ARRAY_LEN(strategies); i++) {
        AUTO_SEARCH_RIG struct search_rig rig =
            search_rig_open(small, OPTIONS(strategies[i], .trials = 90));
        search_rig_run_parallel(&rig, slope, 7);
        assert_int_equal(rig.asked.count, 90);
        assert_int_equal(search_end(rig.search), END_EXHAUSTED);
        assert_string_equal(search_end_text(rig.search), "tried all 90 configs");

        AUTO_SEARCH_RIG struct search_rig bare = search_rig_open("{}", OPTIONS(strategies[i]));
        search_rig_run(&bare, slope);
        assert_int_equal(bare.asked.count, 1);
    }
}

TEST(the_limit_on_trials_counts_told_and_claimed_ones) {
    for (size_t i = 0; i < ARRAY_LEN(strategies); i++) {
        AUTO_SEARCH_RIG struct search_rig rig =
            search_rig_open(small, OPTIONS(strategies[i], .trials = 20));
        struct config told = {{0, 1}}, claimed = {{1, 0}}, outside = {{3, 3}};
        search_tell(rig.search, &(struct trial){told, TRIAL_OK, 2});
        search_tell(rig.search, &(struct trial){told, TRIAL_OK, 3});
        search_tell(rig.search, &(struct trial){outside, TRIAL_OK, 1});
        search_claim(rig.search, &claimed);
        assert_int_equal(search_planned(rig.search), 20);
        search_rig_run(&rig, slope);
        assert_int_equal(rig.asked.count, 18);
        assert_false(config_table_find(&rig.asked, &told, NULL));
        assert_false(config_table_find(&rig.asked, &claimed, NULL));
        assert_int_equal(search_end(rig.search), END_TRIALS);
    }
}

TEST(a_quota_counts_only_what_is_tried_here) {
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(small, OPTIONS("auto", .trials = 2));
    for (uint16_t b = 1; b < 6; b++)
        search_tell(rig.search, &(struct trial){{{0, b}}, TRIAL_OK, b});
    for (int64_t quota = 0; quota < 12; quota += 4) {
        search_set_quota(rig.search, quota);
        search_rig_run(&rig, slope);
        assert_int_equal(rig.asked.count, quota);
    }
}

TEST(shares_split_the_space_and_may_move) {
    for (size_t i = 0; i < ARRAY_LEN(strategies); i++) {
        AUTO_SEARCH_RIG struct search_rig rig =
            search_rig_open(small, OPTIONS(strategies[i], .trials = 1000));
        share_half(rig.search, 0);
        search_rig_run(&rig, slope);
        assert_in_range(rig.asked.count, 30, 60);
        for (size_t k = 0; k < rig.asked.count; k++) {
            struct config config = config_table_get(&rig.asked, k);
            assert_true(space_bucket(rig.problem, &config) < SPACE_BUCKETS / 2);
        }
        share_half(rig.search, 1);
        search_rig_run(&rig, slope);
        assert_int_equal(rig.asked.count, 90);
    }
}

TEST(a_withdrawn_config_is_asked_again) {
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(small, OPTIONS("model", .trials = 90));
    struct config config;
    assert_int_equal(search_ask(rig.search, &config), SEARCH_TRY);
    search_rig_run(&rig, slope);
    assert_int_equal(rig.asked.count, 89);
    search_withdraw(rig.search, &config);
    search_rig_run(&rig, slope);
    assert_true(config_table_find(&rig.asked, &config, NULL));
}

TEST(a_seed_fixes_the_order) {
    for (size_t i = 0; i < ARRAY_LEN(strategies); i++) {
        struct search_rig rigs[3];
        for (size_t k = 0; k < 3; k++) {
            rigs[k] = search_rig_open(large, OPTIONS(strategies[i], .seed = k / 2, .trials = 30));
            search_rig_run_parallel(&rigs[k], slope, 4);
        }
        size_t bytes = 30 * sizeof(uint16_t[3]);
        assert_memory_equal(rigs[0].asked.cells, rigs[1].asked.cells, bytes);
        assert_memory_not_equal(rigs[0].asked.cells, rigs[2].asked.cells, bytes);
        for (size_t k = 0; k < 3; k++)
            search_rig_release(&rigs[k]);
    }
}

TEST(auto_tries_just_what_a_new_value_adds) {
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(large, OPTIONS("auto"));
    struct config config;
    for (bool ok = space_first(rig.space, &config); ok; ok = space_next(rig.space, &config))
        if (config.index[0] != 19)
            search_tell(rig.search, &(struct trial){config, TRIAL_OK, slope(config.index)});
    search_set_cost(rig.search, 60000);
    search_rig_run(&rig, slope);
    assert_int_equal(rig.asked.count, 200);
    assert_int_equal(search_end(rig.search), END_EXHAUSTED);
}

TEST(auto_sweeps_when_it_can_afford_to) {
    static const struct {
        struct search_options options;
        double trial_ms;
        const char *strategy;
    } cases[] = {
        {{"auto"}, 5, "exhaustive"},
        {{"auto"}, 100, "model"},
        {{"auto"}, 0, "model"},
        {{"auto", .trials = 3000}, 1, "model"},
        {{"auto", .trials = 4000}, 100, "exhaustive"},
        {{"auto", .budget_s = 3600}, 100, "exhaustive"},
        {{"auto", .budget_s = 10}, 5, "model"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(large, cases[i].options);
        search_set_cost(rig.search, cases[i].trial_ms);
        for (int trials = 0; trials < 10; trials++) {
            struct trial trial = {.time_ms = 1};
            assert_int_equal(search_ask(rig.search, &trial.config), SEARCH_TRY);
            search_tell(rig.search, &trial);
        }
        assert_string_equal(search_strategy(rig.search), cases[i].strategy);
        assert_int_equal(search_is_adaptive(rig.search), strcmp(cases[i].strategy, "model") == 0);
    }
}

TEST(left_alone_the_model_converges_and_says_so) {
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(large, OPTIONS("auto"));
    search_rig_run_parallel(&rig, slope, 16);
    assert_true(rig.best.time_ms == 1);
    assert_in_range(rig.asked.count, 100, 399);
    assert_int_equal(search_end(rig.search), END_CONVERGED);
    assert_contains(search_end_text(rig.search), " of 4000 configs: the last ");
    assert_int_equal(search_planned(rig.search), rig.asked.count);
}

TEST(cached_trials_alone_do_not_end_a_search) {
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(large, OPTIONS("model"));
    struct config config;
    for (bool ok = space_first(rig.space, &config); ok; ok = space_next(rig.space, &config))
        if (config.index[2] > 5)
            search_tell(rig.search, &(struct trial){config, TRIAL_OK, slope(config.index)});
    search_rig_run(&rig, slope);
    assert_true(rig.best.time_ms == 1);
}

TEST(a_search_in_which_nothing_works_gives_up) {
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(large, OPTIONS("auto"));
    search_rig_run(&rig, nothing_works);
    assert_in_range(rig.asked.count, 400, 1000);
    assert_contains(search_end_text(rig.search), "none of which worked");
}

/* So few configs are found in counting that the estimate is tiny, though there are millions. */
TEST(auto_does_not_sweep_on_an_estimate) {
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(NEEDLES("200003"), OPTIONS("auto"));
    assert_in_range(space_size(rig.space, NULL), 1, 79);
    assert_string_equal(search_strategy(rig.search), "model");
    search_rig_run(&rig, slope);
    assert_int_equal(search_end(rig.search), END_CONVERGED);
    assert_contains(search_end_text(rig.search), "converged after 81 configs: the last 80 ");
}

/* The cache never searches an exhausted space again. */
TEST(a_sweep_that_gives_up_has_not_exhausted_the_space) {
    AUTO_SEARCH_RIG struct search_rig rig =
        search_rig_open(NEEDLES("100000000000"), OPTIONS("exhaustive"));
    search_rig_run(&rig, slope);
    assert_int_equal(rig.asked.count, 1); /* of ten */
    assert_int_equal(search_end(rig.search), END_CONVERGED);
}

TEST(the_model_tries_each_of_many_variants_before_it_converges) {
    enum { VARIANTS = 200 };
    AUTO_BUF struct buf spec = {0};
    buf_puts(&spec, "params: {a: [1, 2, 3], b: [1, 2, 3]}\nvariants:\n");
    for (int i = 0; i < VARIANTS; i++)
        buf_printf(&spec, "  v%d: {}\n", i);
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(spec.data, OPTIONS("auto"));
    search_rig_run(&rig, last_variant_wins);
    assert_int_equal(rig.best.config.index[0], VARIANTS - 1);
    assert_int_equal(search_end(rig.search), END_CONVERGED);
}

TEST(nor_has_it_exhausted_a_share) {
    AUTO_SEARCH_RIG struct search_rig rig =
        search_rig_open(NEEDLES("100000000000"), OPTIONS("exhaustive"));
    search_set_share(rig.search, (uint64_t[SPACE_BUCKETS / 64]){UINT64_MAX});
    search_rig_run(&rig, slope);
    assert_int_equal(search_end(rig.search), END_CONVERGED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_strategy_exhausts_a_small_space),
        cmocka_unit_test(the_limit_on_trials_counts_told_and_claimed_ones),
        cmocka_unit_test(a_quota_counts_only_what_is_tried_here),
        cmocka_unit_test(shares_split_the_space_and_may_move),
        cmocka_unit_test(a_withdrawn_config_is_asked_again),
        cmocka_unit_test(a_seed_fixes_the_order),
        cmocka_unit_test(auto_tries_just_what_a_new_value_adds),
        cmocka_unit_test(auto_sweeps_when_it_can_afford_to),
        cmocka_unit_test(left_alone_the_model_converges_and_says_so),
        cmocka_unit_test(cached_trials_alone_do_not_end_a_search),
        cmocka_unit_test(a_search_in_which_nothing_works_gives_up),
        cmocka_unit_test(auto_does_not_sweep_on_an_estimate),
        cmocka_unit_test(a_sweep_that_gives_up_has_not_exhausted_the_space),
        cmocka_unit_test(nor_has_it_exhausted_a_share),
        cmocka_unit_test(the_model_tries_each_of_many_variants_before_it_converges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
