/* What the cache makes of audits, disputes and unsteady configs, and what it offers other shapes.
 */
#include "cache/catalog/catalog.h"
#include "cache/history/assurance.h"
#include "cache/history/failures.h"
#include "support/cache_rig.h"

#define WRONG "'status': 'wrong_result'"

static void expect_best(const struct rig *rig, const char *config, const char *verified) {
    AUTO_JSON json_t *best = rig_best(rig);
    AUTO_FREE char *words = assurance_verified(best);
    assert_json(json_object_get(best, "config"), config);
    assert_string_equal(words, verified);
}

enum work_left { NOTHING_LEFT, RACE_LEFT, SEARCH_LEFT };

static enum work_left work_left(const struct rig *rig) {
    SCOPED(history) *history = rig_history(rig, NULL);
    if (history_is_complete(history))
        return NOTHING_LEFT;
    return history_lacks_only_race(history) ? RACE_LEFT : SEARCH_LEFT;
}

/* A=2 wins, and A=1 is the default. */
static void tune(struct rig *rig, const char *result_fields) {
    rig_put(rig, rig_trial(rig, 1, 1, 9, NULL));
    rig_put(rig, rig_trial(rig, 2, 1, 2, NULL));
    rig_put(rig, rig_trial(rig, 3, 1, 3, "{'pruned': true}"));
    rig_put(rig, rig_result(rig, 2, 1, 2, result_fields));
}

TEST(the_best_event_tells_of_the_audit) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    tune(&rig, "{'audit': ['sparse', 'inputs', 'later'], 'waived': ['bounds'], 'deviation': 2.1e-7,"
               " 'unchecked': ['y*/'], 'own_shape_only': true}");
    AUTO_JSON json_t *best = rig_best(&rig);
    AUTO_FREE char *audit = assurance_audit(best), *deviation = assurance_deviation(best);
    assert_string_equal(audit, "passed inputs, sparse; waived bounds; did not judge y__; failed "
                               "nearby, so for this shape only");
    assert_string_equal(deviation, "2e-07");
    assert_int_equal(work_left(&rig), NOTHING_LEFT);
}

TEST(a_disputed_winner_is_final_and_not_verified) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 4, 1, 0, "{" WRONG ", 'disputed': true}"));
    tune(&rig, "{'verified': 'disputed'}");
    expect_best(&rig, "{'A': 2, 'B': 1}", "no (disputed)");
    assert_int_equal(work_left(&rig), NOTHING_LEFT);
}

TEST(an_unaudited_winner_answers_and_lacks_only_a_race) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    tune(&rig, "{'audit': null}");
    expect_best(&rig, "{'A': 2, 'B': 1}", "default, not audited");
    assert_int_equal(work_left(&rig), RACE_LEFT);
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{" WRONG ", 'revised': true}"));
    expect_best(&rig, "{'A': 1, 'B': 1}", "no");
    assert_int_equal(work_left(&rig), SEARCH_LEFT);
}

TEST(a_winner_that_is_not_verified_needs_no_audit) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_set_spec(&rig, "{'verify': 'off'}");
    tune(&rig, "{'audit': null, 'verified': 'off'}");
    expect_best(&rig, "{'A': 2, 'B': 1}", "off");
    assert_int_equal(work_left(&rig), NOTHING_LEFT);
}

TEST(an_old_failure_holds_until_it_is_judged_again_and_is_not_reused) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 9, NULL));
    rig_put(&rig, rig_trial(&rig, 2, 1, 2, NULL));
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{" WRONG ", 'judged': null}"));
    rig_put(&rig, rig_trial(&rig, 3, 1, 0, "{" WRONG "}"));
    expect_best(&rig, "{'A': 1, 'B': 1}", "no");
    assert_int_equal(rig_count(&rig), 2);
    SCOPED(history) *history = rig_history(&rig, NULL);
    AUTO_JSON json_t *unjudged = history_unjudged(history);
    assert_json(unjudged, "[{'A': 2, 'B': 1}]");
}

TEST(a_later_run_that_ended_in_a_dispute_unseats_the_winner) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    tune(&rig, "{'audit': null}");
    rig.stream = "later";
    rig_put(&rig, rig_trial(&rig, 4, 1, 0, "{" WRONG ", 'disputed': true}"));
    expect_best(&rig, "{'A': 2, 'B': 1}", "no");
    AUTO_JSON json_t *best = rig_best(&rig);
    assert_true(json_get_bool(best, "provisional") && json_get_bool(best, "unsettled"));
    assert_int_equal(work_left(&rig), RACE_LEFT);

    rig.stream = "latest";
    rig_put(&rig, rig_result(&rig, 2, 1, 2, "{'verified': 'disputed'}"));
    expect_best(&rig, "{'A': 2, 'B': 1}", "no (disputed)");
}

TEST(only_a_faster_config_with_a_remedy_unseats_the_winner) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    tune(&rig, NULL);
    rig.stream = "later";
    rig_put(&rig, rig_trial(&rig, 4, 1, 0, "{" WRONG ", 'remedy': 'slow', 'refused_ms': 5.0}"));
    expect_best(&rig, "{'A': 2, 'B': 1}", "default");
    rig_put(&rig, rig_trial(&rig, 5, 1, 0, "{" WRONG ", 'remedy': 'a \\\\b', 'refused_ms': 1.0}"));
    expect_best(&rig, "{'A': 2, 'B': 1}", "no");
    AUTO_JSON json_t *best = rig_best(&rig);
    assert_string_equal(json_get_text(best, "remedy", ""), "a \\b");
    rig_set_spec(&rig, "{'require': ['A != 5']}");
    AUTO_JSON json_t *without = rig_best(&rig);
    assert_null(json_object_get(without, "unsettled"));
}

TEST(a_config_that_is_unsteady_on_one_shape_wins_on_none) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    tune(&rig, NULL);
    rig_change(&rig.shape, "{'N': 128}");
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{" WRONG "}"));
    rig_change(&rig.shape, "{'N': 64}");
    expect_best(&rig, "{'A': 2, 'B': 1}", "default");

    rig_change(&rig.shape, "{'N': 128}");
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{" WRONG ", 'unsteady': true}"));
    rig_put(&rig, rig_trial(&rig, 2, 1, 1, NULL));
    assert_null(rig_best(&rig));
    rig_change(&rig.shape, "{'N': 64}");
    expect_best(&rig, "{'A': 1, 'B': 1}", "no");
    assert_int_equal(work_left(&rig), RACE_LEFT);
    SCOPED(history) *history = rig_history(&rig, NULL);
    assert_json(history_barred(history), "[{'A': 2, 'B': 1}]");
    assert_true(history_winner_is_barred(history));

    rig_set_spec(&rig, "{'verify': {'random': ['y']}}");
    tune(&rig, NULL);
    expect_best(&rig, "{'A': 2, 'B': 1}", "default");
}

/* NULL if nothing is offered for N=65. */
static json_t *offered(const struct rig *rig) {
    struct catalog_query query = {rig->problem};
    AUTO_UNFIT_CONFIGS struct unfit_configs unfit = {0};
    AUTO_RANKED_WINNERS struct ranked_winners winners = {0};
    struct error err = {0};
    assert_ok(unfit_configs_find(rig->cache, &query, &unfit, &err), err);
    assert_ok(catalog_rank_winners(rig->cache, &query, &unfit, &winners, &err), err);
    AUTO_JSON json_t *shape = test_json("{'N': 65}");
    struct device device = device_of(rig->device);
    const struct ranked_winner *nearest =
        ranked_winners_nearest(&winners, rig->problem, &device, shape);
    return nearest ? json_share(json_object_get(nearest->event, "config")) : NULL;
}

static void expect_offer(const struct rig *rig, const char *config) {
    AUTO_JSON json_t *found = offered(rig);
    assert_json(found, config);
}

TEST(no_config_that_failed_on_a_tuned_shape_serves_another) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    tune(&rig, NULL);
    rig_change(&rig.shape, "{'N': 4096}");
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{'status': 'compile_error', 'confirmed': true}"));
    expect_offer(&rig, "{'A': 2, 'B': 1}");
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{" WRONG ", 'judged': null}"));
    expect_offer(&rig, "{'A': 1, 'B': 1}");
    rig_change(&rig.toolchain, "{'version': '12.0'}");
    rig_put(&rig, rig_trial(&rig, 1, 1, 0, "{'status': 'timeout', 'timeout_s': 0.5}"));
    expect_offer(&rig, "{'A': 3, 'B': 1}");
    rig_put(&rig, rig_trial(&rig, 3, 1, 0, "{'status': 'crash'}"));
    assert_null(offered(&rig));
}

TEST(a_winner_that_failed_nearby_keeps_only_its_own_shape) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    tune(&rig, "{'own_shape_only': true}");
    expect_best(&rig, "{'A': 2, 'B': 1}", "default");
    expect_offer(&rig, "{'A': 1, 'B': 1}");
}

static void expect_explanation(const struct rig *rig, const char *expected) {
    SCOPED(history) *history = rig_history(rig, NULL);
    AUTO_JSON json_t *event = json_object();
    history_explain_wrong(history, event);
    assert_json(event, expected);
}

TEST(one_parameter_is_blamed_only_if_it_alone_explains_every_verdict) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 1, NULL));
    rig_put(&rig, rig_trial(&rig, 3, 2, 0, "{" WRONG "}"));
    expect_explanation(&rig, "{}");
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{" WRONG "}"));
    rig_put(&rig, rig_trial(&rig, 1, 2, 0, "{'status': 'crash'}"));
    expect_explanation(
        &rig, "{'wrong_when': {'param': 'A', 'right': [1], 'wrong': [2, 3], 'per': true}}");
    rig_put(&rig, rig_trial(&rig, 2, 2, 0, "{" WRONG ", 'remedy': 'this'}"));
    expect_explanation(&rig, "{'remedy': 'this', 'wrong_when': {'param': 'A', 'right': [1], "
                             "'wrong': [2, 3], 'per': false}}");
    rig_put(&rig, rig_trial(&rig, 3, 1, 1, NULL));
    expect_explanation(&rig, "{'remedy': 'this'}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(the_best_event_tells_of_the_audit),
        IN_TEMP_DIR(a_disputed_winner_is_final_and_not_verified),
        IN_TEMP_DIR(an_unaudited_winner_answers_and_lacks_only_a_race),
        IN_TEMP_DIR(a_winner_that_is_not_verified_needs_no_audit),
        IN_TEMP_DIR(an_old_failure_holds_until_it_is_judged_again_and_is_not_reused),
        IN_TEMP_DIR(a_later_run_that_ended_in_a_dispute_unseats_the_winner),
        IN_TEMP_DIR(only_a_faster_config_with_a_remedy_unseats_the_winner),
        IN_TEMP_DIR(a_config_that_is_unsteady_on_one_shape_wins_on_none),
        IN_TEMP_DIR(no_config_that_failed_on_a_tuned_shape_serves_another),
        IN_TEMP_DIR(a_winner_that_failed_nearby_keeps_only_its_own_shape),
        IN_TEMP_DIR(one_parameter_is_blamed_only_if_it_alone_explains_every_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
