/* The rules of `verify` and --verify, and the integer inputs that have no fill. */
#include "model/plan/plan.h"
#include "model/problem/identity.h"
#include "model/problem/unfilled.h"
#include "spec/program_rules.h"
#include "support/test.h"

static bool read_spec(const char *verify, struct problem **out, struct error *err) {
    AUTO_FREE char *text = xprintf(
        "{'language': 'c', 'source': 'k.c', 'kernel': 'k', 'external': [], 'params': {'A': ['1', "
        "'2']},"
        " 'files': {'k.c': {'sha256': '1', 'code': '1', 'bytes': 1}}, 'shapes': [{'T': ['i8', "
        "'f32']}],"
        " 'args': {'y': 'out f32[8]', 'at': 'out i32[1]', 'score': 'in i32[8]', 'x': 'in T[8]',"
        " 'mask': 'in bool[8]', 'steps': 'inout i32[8] = i'}, 'verify': %s}",
        verify);
    AUTO_JSON json_t *document = test_json(text);
    return problem_new(document, out, NULL, err);
}

static struct problem *spec_with(const char *verify) {
    struct problem *problem = NULL;
    struct error err = {0};
    assert_ok(read_spec(verify, &problem, &err), err);
    return problem;
}

static struct point point_of(const struct problem *problem, size_t shape) {
    return (struct point){problem, json_array_get(problem->shapes, shape)};
}

static struct plan *plan_of(const struct problem *problem, enum plan_kind kind) {
    struct point point = point_of(problem, 0);
    struct plan *plan = NULL;
    struct error err = {0};
    assert_ok(plan_new(&point, kind, &plan, &err), err);
    return plan;
}

TEST(each_rule_reaches_the_plan) {
    SCOPED(problem) *problem =
        spec_with("{'waive': 'bounds, nearby', 'trust': 'default', 'ties': {'at': 'score'},"
                  " 'unordered': ['y'], 'ignore': 'steps'}");
    SCOPED(plan) *plan = plan_of(problem, PLAN_KERNEL);
    assert_int_equal(problem->verify.waived, AUDIT_BIT(AUDIT_BOUNDS) | AUDIT_BIT(AUDIT_NEARBY));
    assert_true(problem->verify.trusts_reference);
    assert_int_equal(plan->buffers[0].comparison, COMPARE_UNORDERED);
    assert_int_equal(plan->buffers[1].comparison, COMPARE_TIES);
    assert_string_equal(plan->buffers[plan->buffers[1].tie_scores].name, "score");
    assert_int_equal(plan->buffers[5].comparison, COMPARE_NOTHING);
}

TEST(each_rule_changes_the_verdict) {
    static const char *const rules[] = {"{}",
                                        "{'waive': 'bounds'}",
                                        "{'waive': 'sparse'}",
                                        "{'trust': 'default'}",
                                        "{'ignore': 'y'}",
                                        "{'random': 'y'}",
                                        "{'unordered': 'y'}",
                                        "{'reduce': {'y': 'sum'}}",
                                        "{'ties': {'at': 'score'}}",
                                        "{'ties': {'at': 'x'}}"};
    AUTO_STRINGS struct strings verdicts = {0};
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        SCOPED(problem) *problem = spec_with(rules[i]);
        struct point point = point_of(problem, 0);
        strings_add_once(&verdicts, identity_verdict(&point).hex);
    }
    assert_int_equal(verdicts.count, ARRAY_LEN(rules));
}

TEST(a_rule_that_cannot_hold_is_refused) {
    static const char *const cases[][2] = {
        {"{'waive': 'bound'}", "unknown check 'bound'"},
        {"{'trust': 'me'}", "unknown trust 'me'"},
        {"{'random': 'score'}", "'score' is not an output"},
        {"{'ignore': 'z'}", "'z'"},
        {"{'ignore': 'y', 'random': 'y'}", "under both 'random' and 'ignore'"},
        {"{'ignore': 'y', 'values': {'y': '1'}}", "also under 'ignore'"},
        {"{'ties': {'y': 'score'}}", "not of an integer type"},
        {"{'ties': {'at': 'y'}}", "'y' is not an input"},
        {"{'ties': ['at']}", "expected a mapping"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        SCOPED(problem) *problem = NULL;
        struct error err = {0};
        assert_false(read_spec(cases[i][0], &problem, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

TEST(the_default_answers_for_outputs_that_have_no_expected_values) {
    SCOPED(problem) *part = spec_with("{'values': {'y': '1'}, 'ignore': 'steps'}");
    SCOPED(problem) *whole = spec_with("{'values': {'y': '1', 'at': '0'}, 'ignore': 'steps'}");
    SCOPED(plan) *of_part = plan_of(part, PLAN_REFERENCE);
    SCOPED(plan) *of_whole = plan_of(whole, PLAN_REFERENCE);
    assert_string_equal(problem_verified(part), "default");
    assert_string_equal(problem_verified(whole), "reference");
    assert_int_equal(of_part->step_count, 1);
    assert_int_equal(of_whole->step_count, 0);
}

TEST(integer_inputs_without_a_fill_are_named_by_the_shapes_types) {
    SCOPED(problem) *problem = spec_with("{}");
    struct point of_bytes = point_of(problem, 0), of_reals = point_of(problem, 1);
    AUTO_JSON json_t *both = unfilled_inputs(&of_bytes), *one = unfilled_inputs(&of_reals);
    assert_json(both, "['score', 'x']");
    assert_json(one, "['score']");
}

static bool read_flag(const char *typed, json_t *verify, struct error *err) {
    AUTO_STRINGS struct strings flags = {0};
    strings_add(&flags, typed);
    return program_rules_read(&flags, verify, err);
}

TEST(a_programs_rules_go_into_its_document) {
    AUTO_JSON json_t *verify = json_object();
    struct error err = {0};
    assert_ok(
        read_flag("waive=sizes,trust=default,ignore=a,ignore=a,reduce=k.parts,unordered=output[0],"
                  "random=mask,ties=k.at:score,rtol=0.5",
                  verify, &err),
        err);
    assert_json(
        verify,
        "{'waive': ['sizes'], 'trust': true, 'ignore': ['a'], 'reduce': ['k.parts'],"
        " 'unordered': ['output[0]'], 'random': ['mask'], 'ties': ['k.at:score'], 'rtol': 0.5}");
}

TEST(a_programs_malformed_rule_is_refused) {
    static const char *const cases[][2] = {
        {"waive=all", "no check 'all'"},
        {"trust=me", "not a rule"},
        {"=a", "not a rule"},
        {"random", "not a rule"},
        {"ties=at", "the scores"},
        {"reduce=a:b", "one argument"},
        {"ignore=k.", "one argument"},
        {"ties=at:score,ignore=at", "under 'ties=at:score' already"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_JSON json_t *verify = json_object();
        struct error err = {0};
        assert_false(read_flag(cases[i][0], verify, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(each_rule_reaches_the_plan),
        IN_TEMP_DIR(each_rule_changes_the_verdict),
        IN_TEMP_DIR(a_rule_that_cannot_hold_is_refused),
        IN_TEMP_DIR(the_default_answers_for_outputs_that_have_no_expected_values),
        IN_TEMP_DIR(integer_inputs_without_a_fill_are_named_by_the_shapes_types),
        IN_TEMP_DIR(a_programs_rules_go_into_its_document),
        IN_TEMP_DIR(a_programs_malformed_rule_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
