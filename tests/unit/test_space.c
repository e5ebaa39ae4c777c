#include "support/search_rig.h"

#include "model/problem/problem_parts.h"

#define TEN "range(1, 11)"
#define TWELVE_PARAMS                                                                              \
    "params:\n  a: " TEN "\n  b: " TEN "\n  c: " TEN "\n  d: " TEN "\n  e: " TEN "\n  f: " TEN     \
    "\n  g: " TEN "\n  h: " TEN "\n  p: " TEN "\n  q: " TEN "\n  r: " TEN "\n  s: " TEN "\n"

static struct search_rig open_space(const char *spec) {
    return search_rig_open(spec, (struct search_options){0});
}

static void assert_default(const char *spec, const char *expected, bool is_refused) {
    AUTO_SEARCH_RIG struct search_rig rig = open_space(spec);
    struct config config;
    assert_true(space_default(rig.space, &config));
    AUTO_JSON json_t *json = config_to_json(rig.problem, &config);
    assert_json(json, expected);
    assert_int_equal(space_refuses_default(rig.space), is_refused);
}

static bool try_space(const struct problem *problem, struct space **out, struct error *err) {
    struct point point = point_in(problem, NULL);
    return space_new(problem, point.shape, point.device, out, err);
}

static void write_term(struct buf *into, struct rng *rng, int depth) {
    static const char *const leaves[] = {"a", "b", "c", "d", "a", "b", "c", "d", "2", "7", "0.5"};
    static const char *const forms[][3] = {
        {"(", " + ", ")"},      {"(", " - ", ")"},
        {"(", " * ", ")"},      {"(", " * ", ")"},
        {"(", " // ", ")"},     {"(", " / ", ")"},
        {"(", " % ", ")"},      {"min(", ", ", ")"},
        {"max(", ", ", ")"},    {"abs(", " - ", ")"},
        {"(-", " + ", ")"},     {"cdiv(", ", ", ")"},
        {"(", " < ", ")"},      {"(", " >= ", ")"},
        {"(", " == ", ")"},     {"(", " != ", ")"},
        {"(", " and ", ")"},    {"(", " or ", ")"},
        {"int(", " / ", ")"},   {"(", " if b > 1 else ", ")"},
        {"(not ", " <= ", ")"}, {"round_up(", ", ", ")"},
    };
    if (depth == 0) {
        buf_puts(into, leaves[rng_below(rng, ARRAY_LEN(leaves))]);
        return;
    }
    const char *const *form = forms[rng_below(rng, ARRAY_LEN(forms))];
    for (int part = 0; part < 2; part++) {
        buf_puts(into, form[part]);
        write_term(into, rng, (int)rng_below(rng, depth));
    }
    buf_puts(into, form[2]);
}

enum verdict { ALLOWED, REFUSED, FAULTY };

/* The plain meaning: in order, up to the first that is false. */
static enum verdict judge(const struct problem *problem, const struct config *config) {
    struct point point = point_in(problem, NULL);
    point.config = *config;
    struct expr_env env;
    point_env(&point, &env);
    for (size_t i = 0; i < problem->parts->rule_count; i++) {
        struct error err;
        bool truth = false;
        if (!expr_test(problem->parts->rules[i].expr, &env, &truth, &err))
            return FAULTY;
        if (!truth)
            return REFUSED;
    }
    return ALLOWED;
}

/* Gives whether the rules were sound. */
static bool compare_with_brute_force(const struct problem *problem) {
    SCOPED(space) *space = NULL;
    struct error err = {0};
    bool is_sound = try_space(problem, &space, &err), has_fault = false;
    struct config walked;
    bool has_more = is_sound && space_first(space, &walked);
    size_t count = 0;
    for (unsigned code = 0; code < 256; code++) {
        struct config config = {{code >> 6, code >> 4 & 3, code >> 2 & 3, code & 3}};
        enum verdict verdict = judge(problem, &config);
        has_fault |= verdict == FAULTY;
        if (is_sound)
            assert_int_equal(space_contains(space, &config), verdict == ALLOWED);
        if (!is_sound || verdict != ALLOWED)
            continue;
        assert_true(has_more);
        assert_memory_equal(&walked, &config, sizeof config);
        has_more = space_next(space, &walked);
        count++;
    }
    assert_int_equal(is_sound, !has_fault);
    assert_false(has_more);
    if (is_sound) {
        assert_int_equal(space_size(space, NULL), count);
        assert_int_equal(space_why_empty(space) != NULL, count == 0);
    }
    return is_sound;
}

TEST(random_rules_mean_what_they_do_in_order) {
    struct rng rng = {1};
    size_t sound = 0, rounds = 800;
    for (size_t round = 0; round < rounds; round++) {
        AUTO_BUF struct buf spec = {0};
        buf_puts(&spec, "params: {a: [3, 1, 8, 5], b: [-2, 0, 1, 4], c: [1, 2, 3, 6],"
                        " d: [0.25, 2.0, 3.5, -1.5]}\nrequire:\n");
        for (size_t rules = 1 + rng_below(&rng, 3); rules--;) {
            buf_puts(&spec, "  - ");
            write_term(&spec, &rng, 3);
            buf_puts(&spec, rng_below(&rng, 2) ? " > 1\n" : "\n");
        }
        SCOPED(problem) *problem = problem_of_spec(spec.data);
        sound += compare_with_brute_force(problem);
    }
    assert_in_range(sound, rounds / 3, rounds - rounds / 20);
}

TEST(an_earlier_rule_guards_a_later_division) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space("params: {a: [0, 2, 3], b: [0, 1]}\nrequire: [a * b > 0, 6 // a == 2]");
    assert_int_equal(space_size(rig.space, NULL), 1);

    SCOPED(problem) *problem =
        problem_of_spec("params: {a: [2, 3, 0], b: [0, 1]}\nrequire: [6 // a == 2, a * b > 0]");
    struct space *space = NULL;
    struct error err = {0};
    assert_false(try_space(problem, &space, &err));
    assert_int_equal(err.kind, ERROR_SPEC);
    assert_contains(err.message, "'6 // a == 2' for a=0 b=0: division by zero");
}

TEST(a_rule_over_many_values_is_counted_exactly) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space("params:\n  a: range(0, 70)\n  b: range(0, 70)\n  c: range(0, 70)\n"
                   "require: ['c > 60 or (b > 0 and (a // b + c) % 3 == 0)']");
    size_t expected = 0;
    for (int a = 0; a < 70; a++)
        for (int b = 0; b < 70; b++)
            for (int c = 0; c < 70; c++)
                expected += c > 60 || (b > 0 && (a / b + c) % 3 == 0);
    bool exact = false;
    assert_int_equal(space_size(rig.space, &exact), expected);
    assert_true(exact);
}

TEST(an_empty_space_names_the_rule_that_emptied_it) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space(TWELVE_PARAMS "require: [a * s > 50, b > 1, a + s < 12, c > 99]");
    assert_string_equal(
        space_why_empty(rig.space),
        "the `require` rule 'a + s < 12' leaves no config, after the rules before it");
    struct config config;
    assert_false(space_default(rig.space, &config));
    assert_false(space_draw(rig.space, ANY_VARIANT, &(struct rng){0}, &config));

    AUTO_SEARCH_RIG struct search_rig bare = open_space("require: [device.arch >= 100]");
    assert_contains(space_why_empty(bare.space), "'device.arch >= 100' leaves no config");
    assert_int_equal(space_size(bare.space, NULL), 0);
}

TEST(variants_add_up_and_pin_what_is_inactive) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space("params: {S: [1, 2]}\nvariants:\n"
                   "  one: {params: {B: [1, 2, 3]}, require: B > S}\n"
                   "  none: {require: S > 2}\n"
                   "  two: {params: {B: [8, 16], C: [4, 8]}}\n");
    assert_int_equal(space_variant_size(rig.space, 0), 3);
    assert_int_equal(space_size(rig.space, NULL), 3 + 8);
    size_t count = 0;
    struct config config;
    for (bool ok = space_first(rig.space, &config); ok; ok = space_next(rig.space, &config))
        count += space_contains(rig.space, &config);
    assert_int_equal(count, 3 + 8);
    assert_true(space_contains(rig.space, &(struct config){{0, 0, 1}}));
    assert_false(space_contains(rig.space, &(struct config){{0, 0, 1, 1}}));
}

TEST(the_default_is_given_completed_or_the_first_allowed) {
#define SPEC "params: {A: [4, 2, 1], B: [1, 2, 4]}\nrequire: [A <= 2 * B, A * B != 8]\n"
    assert_default(SPEC, "{'A': 4, 'B': 4}", false);
    assert_default(SPEC "searched: {A: [1], B: [2, 8]}", "{'A': 4, 'B': 4}", false);
    assert_default(SPEC "default: {B: 2}", "{'A': 2, 'B': 2}", false);
    assert_default(SPEC "default: {B: 2}\nsearched: {A: [1, 2]}", "{'A': 2, 'B': 2}", false);
    assert_default(SPEC "default: {A: 4, B: 1}", "{'A': 4, 'B': 4}", true);
    assert_default("params: {A: [1]}\nrequire: [A > 1]\nsearched: {A: [3]}", "{'A': 3}", false);
    assert_default("variants: {x: {require: 0}, y: {params: {B: [7]}}, z: {}}\n"
                   "searched: {variant: [z]}",
                   "{'variant': 'y', 'B': 7}", false);
}

TEST(loosely_tied_parameters_are_counted_apart) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space(TWELVE_PARAMS "require: [a < s and b == r, c + d == 11]");
    bool exact = false;
    assert_true(space_size(rig.space, &exact) == 45.0 * 10 * 10 * 1e6);
    assert_true(exact);
}

/* Callers write an exact size as an integer. */
TEST(a_size_beyond_the_integers_of_a_double_is_not_exact) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space(TWELVE_PARAMS "  x: range(0, 999)\n  y: range(0, 999)\n  z: range(0, 999)\n");
    bool exact = true;
    assert_true(space_size(rig.space, &exact) > 9.9e20);
    assert_false(exact);
}

TEST(a_huge_sparse_space_is_estimated_and_sampled) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space(TWELVE_PARAMS "require: [a + b + c + d + e + f + g + h + p + q + r + s >= 110]");
    bool exact = true;
    double size = space_size(rig.space, &exact), truth = 646634; /* C(22, 12) - 12 */
    assert_false(exact);
    assert_in_range(size, truth / 8, truth * 8);
    struct rng rng = {0};
    struct config config;
    for (int i = 0; i < 200; i++) {
        assert_true(space_draw(rig.space, ANY_VARIANT, &rng, &config));
        assert_true(space_contains(rig.space, &config));
        config_table_add(&rig.asked, &config, NULL);
    }
    assert_in_range(rig.asked.count, 190, 200);
    assert_true(space_default(rig.space, &config));
    assert_memory_equal(&config, (&(struct config){{0, 8, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9}}),
                        sizeof config);
}

TEST(draws_are_uniform) {
    AUTO_SEARCH_RIG struct search_rig rig =
        open_space("variants: {x: {}, y: {params: {A: [1, 2, 3], B: [1, 2, 3]}, require: A <= B}}");
    struct rng rng = {0};
    size_t hits[7] = {0}, number = 0;
    for (int i = 0; i < 7000; i++) {
        struct config config;
        assert_true(space_draw(rig.space, ANY_VARIANT, &rng, &config));
        config_table_add(&rig.asked, &config, &number);
        assert_in_range(number, 0, 6);
        hits[number]++;
    }
    for (size_t i = 0; i < ARRAY_LEN(hits); i++)
        assert_in_range(hits[i], 880, 1120);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_rules_mean_what_they_do_in_order),
        cmocka_unit_test(an_earlier_rule_guards_a_later_division),
        cmocka_unit_test(a_rule_over_many_values_is_counted_exactly),
        cmocka_unit_test(an_empty_space_names_the_rule_that_emptied_it),
        cmocka_unit_test(variants_add_up_and_pin_what_is_inactive),
        cmocka_unit_test(the_default_is_given_completed_or_the_first_allowed),
        cmocka_unit_test(loosely_tied_parameters_are_counted_apart),
        cmocka_unit_test(a_size_beyond_the_integers_of_a_double_is_not_exact),
        cmocka_unit_test(a_huge_sparse_space_is_estimated_and_sampled),
        cmocka_unit_test(draws_are_uniform),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
