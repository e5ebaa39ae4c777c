/* What the cost model learns, on landscapes where random search would take thousands of trials. */
#include "support/search_rig.h"

#include <math.h>

enum { SEEDS = 3 };

#define MODEL(limit) ((struct search_options){"model", seed, limit})
#define FOR_EACH_SEED for (uint64_t seed = 0; seed < SEEDS; seed++)

static const char grid[] = "params:\n  a: range(0, 12)\n  b: range(0, 12)\n  c: range(0, 12)\n"
                           "  d: range(0, 12)\n";

static double bowl(const uint16_t *index) {
    return 1 + 0.02 * (pow(index[0] - 7, 2) + pow(index[1] - 2, 2) + pow(index[2] - 9, 2) +
                       pow(index[3] - 4, 2));
}

static double mirrored_bowl(const uint16_t *index) {
    return 1 / bowl(index);
}

TEST(it_finds_the_bottom_with_sixteen_in_flight) {
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(grid, MODEL(96));
        search_rig_run_parallel(&rig, bowl, 16);
        assert_true(rig.best.time_ms < 1.03);
    }
}

static void prune(struct trial *trial, const struct trial *best) {
    trial->pruned = trial->time_ms > 1.2 * best->time_ms;
}

static void add_noise_and_prune(struct trial *trial, const struct trial *best) {
    struct rng rng = {config_hash(trial->config.index, MAX_PARAMS)};
    prune(trial, best);
    trial->time_ms *= 1 + (trial->pruned ? 0.2 : 0.1) * (rng_unit(&rng) - 0.5);
}

TEST(noise_and_pruned_trials_do_not_mislead_it) {
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(grid, MODEL(80));
        rig.adjust = add_noise_and_prune;
        search_rig_run(&rig, bowl);
        assert_true(rig.best.time_ms < 1.03);
    }
}

static void prune_all(struct trial *trial, const struct trial *best) {
    (void)best;
    trial->pruned = true;
}

/* As when a default outside the searched values beats them all. */
TEST(pruned_trials_alone_still_guide_it) {
    uint64_t seed = 0;
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(grid, MODEL(60));
    rig.adjust = prune_all;
    search_rig_run(&rig, bowl);
    assert_true(rig.best.time_ms < 1.03);
}

/* Three configs in five fail. */
static double fenced_bowl(const uint16_t *index) {
    return index[0] + index[1] > 10 || index[3] > 9 ? 0 : bowl(index);
}

TEST(it_learns_where_configs_fail) {
    size_t failures = 0;
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(grid, MODEL(90));
        search_rig_run(&rig, fenced_bowl);
        failures += rig.failures;
        assert_true(rig.best.time_ms < 1.05);
    }
    assert_in_range(failures, 0, SEEDS * 90 * 2 / 5);
}

static double scattered(const uint16_t *index) {
    double time_ms = 1;
    for (size_t i = 0; i < 6; i++)
        time_ms *= 1 + 0.1 * (double)((index[i] * 3 + i) % 5);
    return time_ms;
}

TEST(tokens_need_no_order) {
#define TOKENS "[north, south, east, west, up]"
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig =
            search_rig_open("params: {a: " TOKENS ", b: " TOKENS ", c: " TOKENS ", d: " TOKENS
                            ", e: " TOKENS ", f: " TOKENS "}",
                            MODEL(60));
        search_rig_run(&rig, scattered);
        assert_true(rig.best.time_ms == 1);
    }
}

static double ignores_d(const uint16_t *index) {
    return bowl((uint16_t[]){index[0], index[1], index[2], 4});
}

static void charge_for_d(struct trial *trial, const struct trial *best) {
    (void)best;
    trial->compile_ms = trial->config.index[3] < 6 ? 20000 : 200;
}

TEST(among_equals_it_prefers_the_quick_compile) {
    size_t slow = 0;
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(grid, MODEL(60));
        rig.adjust = charge_for_d;
        search_rig_run(&rig, ignores_d);
        for (size_t i = 0; i < rig.asked.count; i++)
            slow += config_table_get(&rig.asked, i).index[3] < 6;
    }
    assert_in_range(slow, 0, SEEDS * 60 / 4);
}

/* The first variant is always fair. The second is mostly worse, but holds the best. The third is
 * hopeless, and holds nearly all the configs. */
static double three_variants(const uint16_t *index) {
    if (index[0] == 0)
        return 1.3 + 0.01 * (index[1] + index[2]);
    if (index[0] == 1)
        return 1 + 0.1 * (pow(index[3] - 8, 2) + pow(index[4] - 3, 2));
    return 10 + index[5];
}

TEST(each_variant_gets_a_fair_try_and_the_promising_get_more) {
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(
            "variants:\n"
            "  fair:\n    params:\n      a: range(0, 12)\n      b: range(0, 12)\n"
            "  sharp:\n    params:\n      a: range(0, 12)\n      b: range(0, 12)\n"
            "  hopeless:\n    params:\n      a: range(0, 99)\n      b: range(0, 999)\n",
            MODEL(90));
        rig.adjust = prune;
        search_rig_run(&rig, three_variants);
        size_t hopeless = 0;
        for (size_t i = 0; i < rig.asked.count; i++)
            hopeless += config_table_get(&rig.asked, i).index[0] == 2;
        assert_in_range(hopeless, 10, 20);
        assert_true(rig.best.time_ms == 1);
    }
}

static double long_valley(const uint16_t *index) {
    double time_ms = 1;
    for (size_t i = 0; i < 10; i++)
        time_ms += 0.002 * pow((double)index[i] - (double)(i + 3), 2);
    return time_ms;
}

TEST(it_climbs_in_a_space_too_large_to_list) {
    AUTO_BUF struct buf spec = {0};
    buf_puts(&spec, "require: [p0 <= p9]\nparams:\n");
    for (int i = 0; i < 10; i++)
        buf_printf(&spec, "  p%d: range(0, 16)\n", i);
    uint64_t seed = 0;
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(spec.data, MODEL(150));
    search_rig_run_parallel(&rig, long_valley, 8);
    assert_true(rig.best.time_ms < 1.05);
}

/* Some hundreds of trials from elsewhere: on another scale, and with a parameter since dropped. */
static void give_hints(struct search_rig *rig, landscape *time_of, int group) {
    struct rng rng = {group};
    for (int i = 0; i < 400; i++) {
        struct config config;
        assert_true(space_draw(rig->space, ANY_VARIANT, &rng, &config));
        struct trial trial = trial_on(time_of, &config);
        trial.time_ms *= 1e-3;
        AUTO_JSON json_t *hint = trial_to_json(rig->problem, &trial);
        json_set_int(hint, "group", group);
        json_set_int(json_object_get(hint, "config"), "gone", 1);
        search_hint(rig->search, hint);
    }
}

TEST(good_hints_shorten_the_search) {
    double sum_ms = 0;
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(grid, MODEL(10));
        give_hints(&rig, fenced_bowl, (int)seed);
        search_rig_run(&rig, fenced_bowl);
        assert_int_equal(rig.asked.count, 10);
        sum_ms += rig.best.time_ms;
    }
    assert_true(sum_ms / SEEDS < 1.1);
}

TEST(misleading_hints_are_outgrown) {
    FOR_EACH_SEED {
        AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(grid, MODEL(60));
        for (int group = 0; group < 5; group++)
            give_hints(&rig, mirrored_bowl, group);
        search_rig_run(&rig, bowl);
        assert_true(rig.best.time_ms < 1.03);
    }
}

TEST(a_hint_moves_to_the_nearest_values_and_nonsense_is_ignored) {
    static const char *const hints[] = {
        "{'config': {'a': 60, 'mode': 'y'}, 'status': 'ok', 'time_ms': 1}",
        "{'config': {'a': 8, 'mode': 'x'}, 'status': 'ok', 'time_ms': 2}",
        "{'config': {'a': 8, 'mode': 'unheard'}, 'status': 'ok', 'time_ms': 0.1}",
        "{'config': {'a': 16, 'mode': 'x'}, 'status': 'ok', 'time_ms': -1}",
        "{'config': {'other': 1}, 'status': 'ok', 'time_ms': 0.1}",
        "{'config': [], 'group': {}}",
        "[]",
    };
    AUTO_SEARCH_RIG struct search_rig rig = search_rig_open(
        "params: {a: [8, 16, 32, 64, 128], mode: [x, y]}", (struct search_options){"auto"});
    for (size_t i = 0; i < ARRAY_LEN(hints); i++) {
        AUTO_JSON json_t *hint = test_json(hints[i]);
        search_hint(rig.search, hint);
    }
    search_rig_run(&rig, bowl);
    struct config first = config_table_get(&rig.asked, 0);
    assert_memory_equal(&first, (&(struct config){{3, 1}}), sizeof first);
    assert_int_equal(rig.asked.count, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_the_bottom_with_sixteen_in_flight),
        cmocka_unit_test(noise_and_pruned_trials_do_not_mislead_it),
        cmocka_unit_test(pruned_trials_alone_still_guide_it),
        cmocka_unit_test(it_learns_where_configs_fail),
        cmocka_unit_test(tokens_need_no_order),
        cmocka_unit_test(among_equals_it_prefers_the_quick_compile),
        cmocka_unit_test(each_variant_gets_a_fair_try_and_the_promising_get_more),
        cmocka_unit_test(it_climbs_in_a_space_too_large_to_list),
        cmocka_unit_test(good_hints_shorten_the_search),
        cmocka_unit_test(misleading_hints_are_outgrown),
        cmocka_unit_test(a_hint_moves_to_the_nearest_values_and_nonsense_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
