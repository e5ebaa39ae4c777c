#include "protocol/trial.h"
#include "support/test.h"

#include <math.h>

static struct problem *problem_with(const char *more) {
    AUTO_JSON json_t *document =
        test_json("{'language': 'cuda', 'source': 'k.cu', 'kernel': 'k', 'block': '1', 'grid': '1',"
                  " 'metrics': {'rate': '8 / time_ms', 'slack': '5 - time_ms', 'size': '7',"
                  "             'broken': '1 / (time_ms - 2)'}}");
    json_object_update_new(document, test_json(more));
    struct problem *problem = NULL;
    struct error err;
    assert_ok(problem_new(document, &problem, NULL, &err), err);
    return problem;
}

static double cost_at(const struct problem *problem, double time_ms) {
    return objective_cost(&(struct point){problem}, time_ms, &(struct figures){0});
}

TEST(costs_are_positive_and_ordered_whatever_a_metrics_sign) {
    SCOPED(problem) *most = problem_with("{'objective': 'max  slack'}");
    SCOPED(problem) *least = problem_with("{'objective': 'min slack'}");
    assert_string_equal(most->objective, "max slack");
    for (int time_ms = 1; time_ms < 9; time_ms++) {
        assert_true(cost_at(most, time_ms) > 0 && cost_at(least, time_ms + 1) > 0);
        assert_true(cost_at(most, time_ms) < cost_at(most, time_ms + 1));
        assert_true(cost_at(least, time_ms) > cost_at(least, time_ms + 1));
    }
    SCOPED(problem) *broken = problem_with("{'objective': 'min broken'}");
    assert_true(cost_at(broken, 2) > cost_at(broken, 2.001));
}

TEST(the_bar_is_the_time_at_which_a_cost_is_missed) {
    SCOPED(problem) *rate = problem_with("{'objective': 'max rate'}");
    double bar_ms = objective_bar_ms(&(struct point){rate}, cost_at(rate, 3));
    assert_true(bar_ms >= 3 && bar_ms < 3.05);
    SCOPED(problem) *size = problem_with("{'objective': 'min size'}");
    assert_true(isinf(objective_bar_ms(&(struct point){size}, 7)));
    assert_true(objective_bar_ms(&(struct point){size}, 6) < 1e-5);
    SCOPED(problem) *energy = problem_with("{'objective': 'energy'}");
    assert_true(isinf(objective_bar_ms(&(struct point){energy}, 1)));
}

TEST(a_trial_serves_only_objectives_of_which_it_says_enough) {
    static const char *const specs[] = {"{}", "{'objective': 'p99'}", "{'objective': 'energy'}",
                                        "{'objective': 'throughput'}"};
    static const struct {
        const char *record, *serves;
    } cases[] = {
        {"{'status': 'ok'}", "y---"},
        {"{'status': 'ok', 'pruned': true}", "yy--"},
        {"{'status': 'ok', 'p99_ms': 2}", "yy--"},
        {"{'status': 'ok', 'energy_j': 2}", "y-y-"},
        {"{'status': 'ok', 'throughput': 2, 'streams': 4}", "y--y"},
        {"{'status': 'ok', 'throughput': 2, 'streams': 8}", "y---"},
        {"{'status': 'crash'}", "yyyy"},
        {"{'status': 'wrong_result', 'streams': 4}", "---y"},
    };
    for (size_t i = 0; i < ARRAY_LEN(specs); i++) {
        SCOPED(problem) *problem = problem_with(specs[i]);
        for (size_t j = 0; j < ARRAY_LEN(cases); j++) {
            AUTO_JSON json_t *record = test_json(cases[j].record);
            struct trial_record trial = trial_record_from_json(record);
            if (trial_record_serves(&trial, problem) != (cases[j].serves[i] == 'y'))
                fail_msg("%s under %s", cases[j].record, specs[i]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(costs_are_positive_and_ordered_whatever_a_metrics_sign),
        cmocka_unit_test(the_bar_is_the_time_at_which_a_cost_is_missed),
        cmocka_unit_test(a_trial_serves_only_objectives_of_which_it_says_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
