/* What is made of the records: reuse, winners, completeness and warm starts. */
#include "base/clock.h"
#include "cache/catalog/catalog.h"
#include "support/cache_rig.h"

static void expect_winner(const struct rig *rig, const char *config, bool provisional) {
    AUTO_JSON json_t *best = rig_best(rig);
    assert_non_null(best);
    assert_json(json_object_get(best, "config"), config);
    assert_int_equal(json_get_bool(best, "provisional"), provisional);
}

static bool is_complete(const struct rig *rig, struct goal goal) {
    SCOPED(history) *history = rig_history(rig, &goal);
    return history_is_complete(history);
}

static size_t count_for(const struct rig *rig, struct goal goal) {
    SCOPED(history) *history = rig_history(rig, &goal);
    return history_reusable_count(history);
}

TEST(the_best_event_comes_from_the_race_and_not_the_luckiest_trial) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 3, 1, 1, NULL));
    rig_put(&rig, rig_result(&rig, 4, 2, 2, "{'at': 1000.5}"));
    AUTO_JSON json_t *best = rig_best(&rig);
    assert_json(best,
                "{'event': 'best', 'device': 'NVIDIA H100 80GB HBM3', 'kernel': 'gemm',"
                " 'shape': {'N': 64}, 'config': {'A': 4, 'B': 2}, 'time_ms': 2.0,"
                " 'error_ms': 0.25, 'default_ms': 9.0, 'metrics': {'rate': 2.0},"
                " 'verified': 'default', 'audit': ['inputs'], 'cached': true, 'provisional': false,"
                " 'arch': 'sm_90', 'toolchain': 'nvrtc 13.0', 'objective': 'time',"
                " 'at': 1000.5}");
}

TEST(a_provisional_winner_is_sound_unpruned_and_permitted) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 2, 1, 1, "{'pruned': true}"));
    rig_put(&rig, rig_trial(&rig, 3, 1, 1, "{'status': 'wrong_result'}"));
    rig_put(&rig, rig_trial(&rig, 4, 1, 1, "{'disturbed': true}"));
    rig_put(&rig, rig_trial(&rig, 5, 1, 1, "{'status': 'from_the_future'}"));
    assert_null(rig_best(&rig));
    rig_put(&rig, rig_trial(&rig, 6, 1, 5, NULL));
    rig_put(&rig, rig_trial(&rig, 1, 1, 7, NULL));
    expect_winner(&rig, "{'A': 6, 'B': 1}", true);
    AUTO_JSON json_t *best = rig_best(&rig);
    assert_true(json_get_real(best, "default_ms", 0) == 7);
    assert_false(is_complete(&rig, (struct goal){0}));

    rig_set_spec(&rig, "{'require': ['A != 6']}");
    expect_winner(&rig, "{'A': 1, 'B': 1}", true);
}

TEST(a_provisional_winner_follows_the_objective) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 1, NULL));
    rig_put(&rig, rig_trial(&rig, 8, 1, 2, NULL));
    rig_put(&rig, rig_result(&rig, 1, 1, 1, NULL));
    rig_set_spec(&rig, "{'objective': 'max rate'}");
    expect_winner(&rig, "{'A': 8, 'B': 1}", true);
    assert_false(is_complete(&rig, (struct goal){0}));
}

TEST(a_result_stands_only_for_the_formula_that_it_maximised) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_set_spec(&rig, "{'objective': 'max rate', 'metrics': {'work': 'A', 'rate': 'work'}}");
    rig_put(&rig, rig_trial(&rig, 1, 1, 1, NULL));
    rig_put(&rig, rig_trial(&rig, 8, 1, 2, NULL));
    rig_put(&rig, rig_result(&rig, 8, 1, 2, NULL));
    rig_set_spec(&rig, "{'objective': 'max rate', 'metrics': {'other': 'B', 'rate': 'A'}}");
    expect_winner(&rig, "{'A': 8, 'B': 1}", false);
    rig_set_spec(&rig, "{'objective': 'max rate', 'metrics': {'work': '9 - A', 'rate': 'work'}}");
    expect_winner(&rig, "{'A': 1, 'B': 1}", true);
    assert_false(is_complete(&rig, (struct goal){0}));
}

TEST(the_latest_word_on_a_config_wins_but_a_fault_says_nothing) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 1, NULL));
    rig_put(&rig, rig_trial(&rig, 2, 1, 2, NULL));
    rig.at -= 3600; /* the host's clock was set back */
    rig_put(&rig, rig_trial(&rig, 1, 1, 3, NULL));
    expect_winner(&rig, "{'A': 2, 'B': 1}", true);
    rig.at += 7200;
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{'status': 'host_fault'}"));
    expect_winner(&rig, "{'A': 2, 'B': 1}", true);
    assert_int_equal(rig_count(&rig), 2);
}

TEST(a_clock_that_is_ahead_does_not_have_the_last_word) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig.at = clock_unix_s() + 86400;
    rig_put(&rig, rig_trial(&rig, 1, 1, 1, NULL));
    rig.stream = "other host";
    rig.at = clock_unix_s();
    rig_put(&rig, rig_trial(&rig, 1, 1, 0, "{'status': 'wrong_result'}"));
    assert_null(rig_best(&rig));
}

TEST(a_winner_that_is_later_shown_wrong_is_no_winner) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 2, 1, 1, NULL));
    rig_put(&rig, rig_trial(&rig, 3, 1, 2, NULL));
    rig_put(&rig, rig_result(&rig, 2, 1, 1, NULL));
    assert_true(is_complete(&rig, (struct goal){0}));
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{'status': 'wrong_result'}"));
    expect_winner(&rig, "{'A': 3, 'B': 1}", true);
    assert_false(is_complete(&rig, (struct goal){0}));
}

TEST(new_tolerances_outdate_all_but_compile_errors) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 2, 1, 1, NULL));
    rig_put(&rig, rig_trial(&rig, 3, 1, 0, "{'status': 'compile_error'}"));
    rig_put(&rig, rig_result(&rig, 2, 1, 1, NULL));
    rig_set_spec(&rig, "{'verify': {'rtol': '1e-9'}}");
    assert_null(rig_best(&rig));
    assert_int_equal(rig_count(&rig), 1);
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{'status': 'wrong_result'}"));
    rig_set_spec(&rig, "{}");
    expect_winner(&rig, "{'A': 2, 'B': 1}", false);
}

TEST(a_wider_space_keeps_the_trials_and_each_space_its_result) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 2, 1, 1, NULL));
    rig_put(&rig, rig_result(&rig, 2, 1, 1, NULL));
    rig_set_spec(&rig, "{'params': {'A': 'range(1, 10)', 'B': ['1', '2']}}");
    assert_int_equal(rig_count(&rig), 1);
    expect_winner(&rig, "{'A': 2, 'B': 1}", true);
    rig_put(&rig, rig_result(&rig, 9, 1, 0.5, "{'supersedes': ['c:2']}"));
    expect_winner(&rig, "{'A': 9, 'B': 1}", false);
    rig_set_spec(&rig, "{}");
    expect_winner(&rig, "{'A': 2, 'B': 1}", false);
}

TEST(superseding_decides_before_effort_and_effort_before_age) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_result(&rig, 2, 1, 2, NULL));
    rig_put(&rig, rig_result(&rig, 3, 1, 1, "{'effort': {'end': 'trials', 'trials': 4}}"));
    expect_winner(&rig, "{'A': 2, 'B': 1}", false);
    rig_put(&rig, rig_result(&rig, 4, 1, 3, NULL));
    expect_winner(&rig, "{'A': 4, 'B': 1}", false);
    SCOPED(history) *history = rig_history(&rig, NULL);
    AUTO_JSON json_t *ids = history_result_ids(history);
    assert_json(ids, "['c:1', 'c:2', 'c:3']");

    rig_put(&rig, rig_result(&rig, 5, 1, 4,
                             "{'supersedes': ['c:1', 'c:2', 'c:3'], 'at': 5.0,"
                             " 'effort': {'end': 'trials', 'trials': 2}}"));
    expect_winner(&rig, "{'A': 5, 'B': 1}", false);
}

TEST(a_result_is_complete_for_the_effort_that_it_covers) {
    static const char converged[] = "{'effort': {'end': 'converged', 'trials': 10, 'seconds': 5}}";
    static const char counted[] = "{'effort': {'end': 'trials', 'trials': 10}}";
    static const char timed[] = "{'effort': {'end': 'budget', 'seconds': 50, 'budget_s': 60}}";
    static const char timeouts[] =
        "{'effort': {'end': 'exhausted', 'timeouts': 1, 'timeout_s': 2}}";
    static const struct {
        const char *fields;
        struct goal goal;
        bool complete;
    } cases[] = {
        {"{}", {.strategy = "exhaustive", .trials = 99, .timeout_s = 99}, true},
        {converged, {.strategy = "auto"}, true},
        {converged, {.strategy = "exhaustive"}, false},
        {converged, {.trials = 10}, true},
        {converged, {.trials = 11}, false},
        {counted, {0}, false},
        {counted, {.trials = 10}, true},
        {counted, {.trials = 11}, false},
        {counted, {.trials = 10, .budget_s = 99}, true},
        {timed, {.budget_s = 60}, true},
        {timed, {.budget_s = 70}, false},
        {timed, {0}, false},
        {timeouts, {.timeout_s = 2}, true},
        {timeouts, {.timeout_s = 3}, false},
        {timeouts, {0}, false},
        {"{'effort': {'end': 'exhausted', 'faults': 1}}", {0}, false},
        {"{'disturbed': true}", {0}, false},
        {"{}", {.max_age_s = 200000}, true},
        {"{}", {.max_age_s = 1000}, false},
    };
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *tag = xprintf("case%zu", i);
        rig.tag = tag;
        rig_put(&rig, rig_result(&rig, 2, 1, 1, cases[i].fields));
        if (is_complete(&rig, cases[i].goal) != cases[i].complete)
            fail_msg("case %zu", i);
        rig.tag = NULL;
    }
}

TEST(a_new_driver_needs_a_race_and_keeps_the_trials) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 2, 1, 1, NULL));
    rig_put(&rig, rig_result(&rig, 2, 1, 1, NULL));
    AUTO_JSON json_t *same = test_json("{'driver': '580'}"),
                     *newer = test_json("{'driver': '590'}");
    assert_true(is_complete(&rig, (struct goal){.conditions = same}));
    assert_false(is_complete(&rig, (struct goal){.conditions = newer}));
    assert_int_equal(count_for(&rig, (struct goal){.conditions = newer}), 1);
}

TEST(timeouts_and_old_trials_are_tried_again_when_asked) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{'status': 'timeout', 'timeout_s': 0.1}"));
    assert_int_equal(count_for(&rig, (struct goal){.timeout_s = 0.1}), 1);
    assert_int_equal(count_for(&rig, (struct goal){.timeout_s = 0.2}), 0);

    rig_put(&rig, rig_trial(&rig, 3, 1, 1, NULL));
    rig.at = clock_unix_s() - 10;
    rig_put(&rig, rig_trial(&rig, 4, 1, 1, NULL));
    rig_put(&rig, rig_result(&rig, 4, 1, 1, "{'effort': {'end': 'converged', 'trials': 2}}"));
    struct goal young = {.max_age_s = 10000};
    assert_int_equal(count_for(&rig, young), 1);
    assert_false(is_complete(&rig, young));
    rig_put(&rig, rig_trial(&rig, 5, 1, 1, NULL));
    assert_true(is_complete(&rig, young));
}

TEST(each_variant_has_its_best) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_set_spec(&rig, "{'params': {}, 'metrics': {}, 'variants': {"
                       "'one': {'kernel': 'f', 'params': {'A': ['1', '2']}},"
                       "'two': {'kernel': 'g', 'params': {'B': ['1', '2']}}}}");
    rig_put(&rig, rig_trial(&rig, 0, 0, 2, "{'config': {'variant': 'one', 'A': 2}}"));
    rig_put(&rig,
            rig_trial(&rig, 0, 0, 8, "{'config': {'variant': 'two', 'B': 1}, 'pruned': true}"));
    rig_put(&rig,
            rig_result(&rig, 0, 0, 0,
                       "{'finalists': [{'config': {'variant': 'one', 'A': 2}, 'time_ms': 3.0}]}"));
    AUTO_JSON json_t *best = rig_best(&rig);
    assert_json(json_object_get(best, "variants"),
                "{'one': {'config': {'variant': 'one', 'A': 2}, 'time_ms': 3.0, 'error_ms': null},"
                " 'two': {'config': {'variant': 'two', 'B': 1}, 'time_ms': 8.0, 'error_ms': null,"
                " 'pruned': true}}");
}

static json_t *warm_lines(const struct rig *rig) {
    struct cache_key key = rig_key(rig);
    AUTO_BUF struct buf text = {0};
    history_write_warm(rig->cache, &key, rig->shape, &text);
    json_t *lines = json_array();
    for (const char *line; (line = buf_next_line(&text));)
        json_array_append_new(lines, json_loads(line, 0, NULL));
    return lines;
}

static void put_pair(struct rig *rig, double time_ms) {
    rig_put(rig, rig_trial(rig, 1, 1, time_ms, NULL));
    rig_put(rig, rig_trial(rig, 2, 1, 0, "{'status': 'crash'}"));
}

TEST(a_warm_start_draws_on_other_shapes_sources_and_devices_nearest_first) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_pair(&rig, 99);
    rig_set_spec(&rig, "{'kernel': 'unrelated'}");
    put_pair(&rig, 98);
    rig_set_spec(&rig, "{'files': {'gemm.c': {'sha256': '2', 'code': '2', 'bytes': 1}}}");
    put_pair(&rig, 2);
    rig_set_spec(&rig, "{}");
    rig_change(&rig.shape, "{'N': 128}");
    put_pair(&rig, 1);
    rig_change(&rig.device, "{'name': 'NVIDIA A100', 'arch': 'sm_80'}");
    put_pair(&rig, 3);

    AUTO_RIG struct rig asking = rig_open(dir, "c");
    AUTO_JSON json_t *lines = warm_lines(&asking);
    assert_int_equal(json_array_size(lines), 6);
    assert_json(json_array_get(lines, 0),
                "{'group': 0, 'distance': 0.25, 'status': 'ok',"
                " 'config': {'A': 1, 'B': 1}, 'time_ms': 1.0, 'pruned': false}");
    assert_string_equal(json_get_text(json_array_get(lines, 1), "status", ""), "crash");
    assert_true(json_get_real(json_array_get(lines, 2), "time_ms", 0) == 2);
    assert_true(json_get_real(json_array_get(lines, 4), "time_ms", 0) == 3);
}

TEST(a_warm_start_is_bounded_and_keeps_the_best_and_the_worst) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_set_spec(&rig, "{'params': {'A': 'range(1, 1001)', 'B': ['1', '2']}}");
    AUTO_BUF struct buf all = {0};
    for (int a = 1; a <= 1000; a++) {
        AUTO_JSON json_t *trial = rig_trial(&rig, a, 1, 1001 - a, NULL);
        AUTO_FREE char *line = rig_line(&rig, trial);
        buf_puts(&all, line);
    }
    free(rig_put_lines(&rig, all.data));
    rig_change(&rig.shape, "{'N': 32}");
    AUTO_JSON json_t *lines = warm_lines(&rig);
    size_t count = json_array_size(lines);
    assert_in_range(count, 100, 512);
    for (size_t i = 0; i < 50; i++)
        assert_true(json_get_real(json_array_get(lines, i), "time_ms", 0) == i + 1);
    assert_true(json_get_real(json_array_get(lines, count - 1), "time_ms", 0) == 1000);
}

static size_t count_winners(const struct rig *rig, struct catalog_query query) {
    AUTO_RANKED_WINNERS struct ranked_winners winners = {0};
    struct error err = {0};
    assert_ok(catalog_rank_winners(rig->cache, &query, NULL, &winners, &err), err);
    return winners.count;
}

TEST(devices_and_toolchains_are_found_as_people_name_them) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_result(&rig, 2, 1, 1, NULL));
    static const char *const found[] = {"sm90", "sm_90a", "h100", "H100-80GB", "gpu"};
    static const char *const missed[] = {"sm_9", "sm_100", "H10", "cpu", "A100"};
    for (size_t i = 0; i < ARRAY_LEN(found); i++) {
        assert_int_equal(count_winners(&rig, (struct catalog_query){rig.problem, found[i]}), 1);
        assert_int_equal(count_winners(&rig, (struct catalog_query){rig.problem, missed[i]}), 0);
    }
    assert_int_equal(count_winners(&rig, (struct catalog_query){.toolchain = "nvrtc_13"}), 1);
    assert_int_equal(count_winners(&rig, (struct catalog_query){.toolchain = "3.0"}), 0);
}

TEST(one_toolchain_speaks_for_a_device_and_shape) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_result(&rig, 2, 1, 1, NULL));
    rig_change(&rig.toolchain, "{'version': '12.8'}");
    rig_put(&rig, rig_result(&rig, 3, 1, 2, NULL));
    rig_change(&rig.toolchain, "{'version': '14.0'}");
    rig_put(&rig, rig_trial(&rig, 4, 1, 0.5, NULL));
    AUTO_RANKED_WINNERS struct ranked_winners winners = {0};
    struct error err = {0};
    assert_ok(catalog_rank_winners(rig.cache, &(struct catalog_query){0}, NULL, &winners, &err),
              err);
    assert_int_equal(winners.count, 1);
    assert_int_equal(winners.items[0].passed_over, 2);
    assert_string_equal(json_get_text(winners.items[0].event, "toolchain", ""), "nvrtc 12.8");
    assert_json(json_object_get(winners.items[0].event, "metrics"), "{'rate': 1.5}");
}

TEST(the_nearest_winner_is_one_that_require_allows) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_set_spec(&rig, "{'require': ['N % A == 0']}");
    rig_put(&rig, rig_result(&rig, 8, 1, 1, NULL));
    rig_change(&rig.shape, "{'N': 4096}");
    rig_put(&rig, rig_result(&rig, 2, 1, 1, NULL));
    AUTO_RANKED_WINNERS struct ranked_winners all = {0};
    struct error err = {0};
    assert_ok(
        catalog_rank_winners(rig.cache, &(struct catalog_query){rig.problem}, NULL, &all, &err),
        err);
    const struct {
        int n;
        const struct ranked_winner *nearest;
    } cases[] = {{72, &all.items[0]}, {66, &all.items[1]}, {1024, &all.items[1]}, {65, NULL}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_JSON json_t *shape = json_pack("{si}", "N", cases[i].n);
        struct device device = device_of(rig.device);
        assert_ptr_equal(ranked_winners_nearest(&all, rig.problem, &device, shape),
                         cases[i].nearest);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(the_best_event_comes_from_the_race_and_not_the_luckiest_trial),
        IN_TEMP_DIR(a_provisional_winner_is_sound_unpruned_and_permitted),
        IN_TEMP_DIR(a_provisional_winner_follows_the_objective),
        IN_TEMP_DIR(a_result_stands_only_for_the_formula_that_it_maximised),
        IN_TEMP_DIR(the_latest_word_on_a_config_wins_but_a_fault_says_nothing),
        IN_TEMP_DIR(a_clock_that_is_ahead_does_not_have_the_last_word),
        IN_TEMP_DIR(a_winner_that_is_later_shown_wrong_is_no_winner),
        IN_TEMP_DIR(new_tolerances_outdate_all_but_compile_errors),
        IN_TEMP_DIR(a_wider_space_keeps_the_trials_and_each_space_its_result),
        IN_TEMP_DIR(superseding_decides_before_effort_and_effort_before_age),
        IN_TEMP_DIR(a_result_is_complete_for_the_effort_that_it_covers),
        IN_TEMP_DIR(a_new_driver_needs_a_race_and_keeps_the_trials),
        IN_TEMP_DIR(timeouts_and_old_trials_are_tried_again_when_asked),
        IN_TEMP_DIR(each_variant_has_its_best),
        IN_TEMP_DIR(a_warm_start_draws_on_other_shapes_sources_and_devices_nearest_first),
        IN_TEMP_DIR(a_warm_start_is_bounded_and_keeps_the_best_and_the_worst),
        IN_TEMP_DIR(devices_and_toolchains_are_found_as_people_name_them),
        IN_TEMP_DIR(one_toolchain_speaks_for_a_device_and_shape),
        IN_TEMP_DIR(the_nearest_winner_is_one_that_require_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
