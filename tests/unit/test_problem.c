#include "support/specs.h"

#include "model/problem/problem_files.h"
#include "model/problem/problem_parts.h"
#include "model/problem/variant.h"
#include "spec/bundle/paths.h"

#include <math.h>

static void assert_list(const struct strings *list, const char *expected) {
    AUTO_FREE char *joined = strings_join(list, " ");
    assert_string_equal(joined, expected);
}

static void assert_values(const struct param *param, const char *expected) {
    AUTO_STRINGS struct strings texts = {0};
    for (size_t i = 0; i < param->total; i++)
        strings_add(&texts, param->texts[i]);
    assert_list(&texts, expected);
}

TEST(parameters_take_every_form) {
    SCOPED(problem) *problem = problem_of_spec("params:\n"
                                               "  A: [64, pow2(20, 128), 2 ** 10]\n"
                                               "  B: range(9, 2, -3)\n"
                                               "  C: {values: [0x10, 1e-4, off, 010], as: launch}\n"
                                               "  D: True, false\n"
                                               "  E: range(2)\n"
                                               "  F: [unsigned int, -O3, f(1, 2)]\n");
    assert_values(&problem->params[0], "64 32 128 1024");
    assert_values(&problem->params[1], "9 6 3");
    assert_values(&problem->params[2], "0x10 1e-4 off 010");
    assert_values(&problem->params[3], "true false");
    assert_values(&problem->params[4], "0 1");
    assert_values(&problem->params[5], "unsigned int -O3 f(1, 2)");
    assert_int_equal(problem->params[2].use, USE_LAUNCH);
    AUTO_JSON json_t *config = config_to_json(problem, &(struct config){0});
    assert_json(config, "{'A': 64, 'B': 9, 'C': 16, 'D': true, 'E': 0, 'F': 'unsigned int'}");
}

TEST(c_gets_booleans_as_numbers) {
    SCOPED(problem) *problem = problem_of_spec("language: c\nparams: {D: [true, false]}");
    assert_values(&problem->params[0], "1 0");
    assert_int_equal(problem->params[0].values[0].kind, VALUE_BOOL);
    assert_string_equal(problem->compiler, "cc");
}

TEST(searched_values_come_first_and_leave_the_default) {
    SCOPED(problem) *problem = problem_of_spec("params: {A: [1, 2, 3], B: [5, 6]}\n"
                                               "searched: {A: [9, 3]}\n"
                                               "default: {B: 7}\n");
    const struct problem_parts *parts = problem->parts;
    assert_values(&problem->params[0], "9 3 1 2");
    assert_int_equal(problem->params[0].count, 2);
    assert_int_equal(parts->written_count[0], 3);
    assert_memory_equal(parts->written_order[0], ((uint16_t[]){2, 3, 1, 0}), 4 * sizeof(uint16_t));
    assert_values(&problem->params[1], "5 6 7");
    assert_int_equal(problem->params[1].count, 2);
    assert_int_equal(parts->default_params, 2);
    assert_int_equal(parts->default_config.index[1], 2);
}

TEST(shapes_multiply_out_without_repeats) {
    SCOPED(problem) *problem = problem_of_spec("shapes:\n"
                                               "  - {M: [1, 2 ** 12 / 2], T: [f16, float]}\n"
                                               "  - {T: f16, M: 1}\n"
                                               "  - {M: 0.5, T: web-Google}\n");
    assert_json(problem->shapes,
                "[{'M': 1, 'T': 'f16'}, {'M': 1, 'T': 'float'}, {'M': 2048, 'T': "
                "'f16'}, {'M': 2048, 'T': 'float'}, {'M': 0.5, 'T': 'web-Google'}]");
    SCOPED(problem) *bare = problem_of_spec("version: 1");
    assert_json(bare->shapes, "[{}]");
}

TEST(rules_know_their_parameters_through_let) {
    SCOPED(problem) *problem = problem_of_spec("params: {A: [2], B: [3], L: [row, col]}\n"
                                               "let: {twice: 2 * sum, sum: A + D}\n"
                                               "defines: {D: B}\n"
                                               "require: [twice in (9, 10), L == col]\n");
    const struct rule *rules = problem->parts->rules;
    assert_int_equal(problem->parts->rule_count, 2);
    assert_string_equal(rules[0].text, "twice in (9, 10)");
    assert_int_equal(rules[0].params, 3);
    assert_int_equal(rules[1].params, 4);
    struct point point = point_in(problem, NULL);
    struct expr_env env;
    struct error err = {0};
    point_env(&point, &env);
    for (size_t i = 0; i < 2; i++) {
        bool truth = false;
        assert_ok(expr_test(rules[i].expr, &env, &truth, &err), err);
        assert_int_equal(truth, i == 0);
    }
}

static const char variants[] = "params: {S: [1, 2]}\n"
                               "require: [S > 0, ONLY > 0]\n"
                               "default: {ONLY: 8}\n"
                               "variants:\n"
                               "  one: {params: {B: [32, 64]}, require: B > S}\n"
                               "  two: {params: {B: [128], ONLY: [4, 8]}}\n";

TEST(variants_have_their_own_parameters_and_rules) {
    SCOPED(problem) *problem = problem_of_spec(variants);
    const struct problem_parts *parts = problem->parts;
    static const int owners[] = {0, 0, 1, 1};
    assert_int_equal(parts->rule_count, ARRAY_LEN(owners));
    for (size_t i = 0; i < ARRAY_LEN(owners); i++)
        assert_int_equal(parts->rules[i].variant, owners[i]);
    AUTO_JSON json_t *standard = config_to_json(problem, &parts->default_config);
    assert_json(standard, "{'variant': 'two', 'S': 1, 'B': 128, 'ONLY': 8}");
}

TEST(a_config_must_name_just_the_active_parameters) {
    static const char *const refused[] = {
        "{'variant': 'one', 'S': 1}",
        "{'variant': 'one', 'S': 1, 'B': 128}",
        "{'variant': 'one', 'S': 1, 'B': 32, 'ONLY': 4}",
        "{'variant': 'three', 'S': 1}",
        "[]",
    };
    SCOPED(problem) *problem = problem_of_spec(variants);
    struct config config = point_in(problem, "{'variant': 'one', 'S': 2, 'B': 64}").config;
    assert_memory_equal(&config, (&(struct config){{0, 1, 1}}), sizeof config);
    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        AUTO_JSON json_t *json = test_json(refused[i]);
        assert_false(config_from_json(problem, json, &config));
    }
}

TEST(a_record_must_hold_the_very_value_and_a_person_only_an_equal_one) {
    static const char *const equal[] = {
        "{'A': 2.0, 'B': true, 'C': 0.0}",
        "{'A': 2, 'B': 1, 'C': 0.0}",
        "{'A': 2, 'B': true, 'C': 0}",
        "{'A': 2, 'B': true, 'C': -0.0}",
    };
    SCOPED(problem) *problem = problem_of_spec("params: {A: [1, 2], B: [true], C: [0.0]}");
    for (size_t i = 0; i < ARRAY_LEN(equal); i++) {
        AUTO_JSON json_t *json = test_json(equal[i]);
        struct config config;
        assert_false(config_from_json(problem, json, &config));
        assert_true(config_like_json(problem, json, &config));
        assert_int_equal(config.index[0], 1);
    }
}

TEST(searched_values_and_the_default_are_spelled_as_the_list_has_them) {
    SCOPED(problem) *problem =
        problem_of_spec("params: {A: [1.0, 2.0], B: [true], C: [1 / 3]}\n"
                        "searched: {A: [2, 3], B: [1], C: [0.333333333333333]}\n"
                        "default: {A: 1}\n");
    assert_values(&problem->params[0], "2.0 3 1.0");
    assert_values(&problem->params[1], "true");
    assert_values(&problem->params[2], "0.3333333333333333");
    assert_int_equal(problem->parts->default_config.index[0], 2);
}

TEST(every_kind_of_reference) {
    static const struct {
        const char *verify, *verified;
        enum reference_kind kind;
    } cases[] = {
        {"", "default", REFERENCE_DEFAULT},
        {"off", "off", REFERENCE_OFF},
        {"{rtol: 1e-3}", "default", REFERENCE_DEFAULT},
        {"{kernel: slow}", "reference", REFERENCE_KERNEL},
        {"{host: slow}", "reference", REFERENCE_HOST},
        {"{files: {c: c.npy}}", "reference", REFERENCE_FILES},
        {"{values: {c: 2 * i}}", "reference", REFERENCE_FILES},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *spec = xprintf("args:\n  c: out f32[4]\nverify: %s", cases[i].verify);
        SCOPED(problem) *problem = problem_of_spec(spec);
        assert_int_equal(problem->verify.kind, cases[i].kind);
        assert_string_equal(problem_verified(problem), cases[i].verified);
    }
    SCOPED(problem) *problem = problem_of_spec("params: {A: [1], B: [1]}\n"
                                               "timing: {l2: warm}\n"
                                               "verify: {atol: 2 ** -3, per: [B], mismatches: 3}");
    assert_true(isnan(problem->verify.rtol) && problem->verify.atol == 0.125);
    assert_int_equal(problem->verify.per, 2);
    assert_int_equal(problem->verify.mismatches, 3);
    assert_false(problem->cold_l2);
}

TEST(metrics_see_the_time_and_each_other) {
    SCOPED(problem) *problem = problem_of_spec("shapes: {N: 100}\n"
                                               "metrics:\n"
                                               "  rate: N / time_ms\n"
                                               "  per_sm: rate * device.sm_count\n"
                                               "  broken: 1 / (N - 100)\n");
    struct point point = point_in(problem, NULL);
    AUTO_JSON json_t *metrics = problem_metrics(&point, 4);
    assert_json(metrics, "{'rate': 25.0, 'per_sm': 3300.0, 'broken': null}");
}

static void assert_refused(const char *spec, int line, const char *words) {
    SCOPED(yaml) *yaml = yaml_of_spec(spec);
    SCOPED(problem) *problem = NULL;
    const json_t *culprit = NULL;
    struct error err = {0};
    if (problem_new_from_user(yaml->root, &problem, &culprit, &err))
        fail_msg("accepted:\n%s", spec);
    assert_contains(error_words(&err), words);
    assert_int_equal(err.kind, ERROR_SPEC);
    if (line && yaml_line(yaml, culprit) != line)
        fail_msg("'%s' is blamed on line %d", words, yaml_line(yaml, culprit));
}

TEST(mistakes_get_a_line_and_a_remedy) {
    static const struct {
        const char *spec;
        int line;
        const char *words;
    } cases[] = {
        {"kernel: k\nparms: {A: [1]}", 2, "unknown key 'parms'; did you mean 'params'?"},
        {"version: 2\nnew_key: 1", 1, "upgrade tunectl"},
        {"compiler: clang", 1, "use auto, nvrtc or nvcc"},
        {"objective: speed", 1, "use time, p99, energy, throughput"},
        {"metrics: {tflops: 1}\nobjective: max tflop", 2, "did you mean 'tflops'?"},
        {"timing:\n  streams: 33", 2, "from 1 to 32"},
        {"timing:\n  sm_share: 0.5", 2, "from 1 to 100"},
        {"timing:\n  l2: hot", 2, "use cold or warm"},
        {"params:\n  A: []", 2, "params.A: it has no values"},
        {"params:\n  A: range(4, 4)", 2, "stops before its end"},
        {"params:\n  A: range(10 ** 9)", 2, "limit of 65535 values"},
        {"params:\n  A: pow2(5, 7)", 2, "no power of two"},
        {"params:\n  A: pow2(4, 8", 2, "brackets"},
        {"params:\n  A: 32 64 128", 2, "'32 64 128' is neither a number nor a list"},
        {"params:\n  A: [32;64]", 2, "neither a number nor a list"},
        {"params:\n  A: 32..128", 2, "neither a number nor a list"},
        {"params:\n  A: [\u22121, 2]", 2, "in ASCII"},
        {"params:\n  A: [1,000]", 2, "the comma in '1,000' separates two values"},
        {"shapes:\n  N: 1,024", 2, "without commas"},
        {"shapes:\n  - {N: 1,000,000}", 2, "without commas"},
        {"params:\n  A: [1, 1.0]", 2, "are equal"},
        {"params:\n  A:\n    values: [1]\n    as: constexp", 4, "did you mean 'constexpr'?"},
        {"params:\n  A-B: [1]", 2, "cannot be a name"},
        {"shapes: {N: 1}\nparams:\n  N: [1]", 3, "also a shape variable"},
        {"params: {BM: [1]}\ndefault:\n  BN: 1", 3, "unknown parameter 'BN'; did you mean 'BM'?"},
        {"params: {BM: [1]}\nsearched: {BN: [1]}", 2, "unknown parameter 'BN'; did you mean 'BM'?"},
        {"let:\n  a: b\n  b: a + 1", 2, "'a' is defined in terms of itself"},
        {"let:\n  unused: 1 +", 2, "let.unused: in '1 +'"},
        {"defines:\n  X: f(1) g", 2, "defines.X"},
        {"params: {BM: [1]}\nrequire:\n  - BM > 0\n  - bm < 9", 4, "did you mean 'BM'?"},
        {"require:\n  - A ? 1 : 2", 2, "a if condition else b"},
        {"require: time_ms < 1", 1, "only metrics see time_ms"},
        {"shapes: [{M: 1, N: 1}, {M: 2}]\nblock: N", 2, "the shape 'M=2' gives no 'N'"},
        {"shapes:\n  - {M: 4 * K}", 2, "unknown name 'K'"},
        {"shapes:\n  - {M: 4, N: M}", 2, "define 'N' under 'let'"},
        {"shapes:\n  A: range(200)\n  B: range(200)", 1, "limit of 10000"},
        {"grid: 1", 0, "'block' is missing"},
        {"block: 1, 2, 3, 4", 1, "one to three sizes, not 4"},
        {"language: c\nblock: 4", 2, "has no launch sizes"},
        {"kernel: k(int)", 1, "not a function's name"},
        {"params: {BM: [2]}\nkernel: k<BM // TM>", 2, "unknown name 'TM'"},
        {"flags: -DX=${NOPE}", 1, "unknown name 'NOPE'"},
        {"args:\n  a: f32[4]", 2, "needs a direction"},
        {"args:\n  a: in f32", 2, "needs a count"},
        {"args:\n  a: in float32[4]", 2, "did you mean 'f32'?"},
        {"args:\n  n: i32", 2, "write a scalar as 'i32 = N'"},
        {"args:\n  n: i32 = 4\n  a: in f32[n]", 3, "cannot see arguments"},
        {"args:\n  a: in f32[4] = b[i]\n  b: in f32[4]", 2, "only the buffers before it"},
        {"args:\n  c: out f32[4]\n  a: in f32[4] = c[i]", 3, "'c' has no content"},
        {"args:\n  a: in f32[4] = 2 * file('x')", 2, "must be the whole"},
        {"shapes: {T: [f16, f61]}\nargs:\n  a: in T[4]", 3, "unknown type 'f61'"},
        {"args:\n  s: struct(i32 = 1, nope)", 2, "member 2: unknown buffer 'nope'"},
        {"args:\n  a: in f16[64]\n  t: tensormap(a, dims = 64)", 3, "'box' needs 1 value, not 0"},
        {"args:\n  a: in f16[64]\n  t: tensormap(a, dim = 64)", 3, "did you mean 'dims'?"},
        {"constants:\n  w: weights", 2, "unknown argument 'weights'"},
        {"verify:\n  kernel: a\n  host: b", 1, "more than one reference"},
        {"verify:\n  block: 4", 2, "no function to call"},
        {"verify: slow", 1, "verify: {kernel: slow}"},
        {"verify:\n  rtol: -1", 2, "0 or more"},
        {"verify:\n  per: [A]", 2, "unknown parameter 'A'"},
        {"args:\n  a: in f32[4]\nverify:\n  reduce: {a: sum}", 4, "'a' is not an output"},
        {"steps:\n  - {kernel: a}\n  - {kernal: b}", 3, "step 2: unknown key 'kernal'"},
        {"steps:\n  - {timed: false}", 1, "none of them is timed"},
        {"variants:\n  a: {params: {X: [1]}}\n  b:\n    block: X", 4, "of the variant 'a' only"},
        {"variants: {fused: {}}\ndefault: {variant: fuse}", 2, "did you mean 'fused'?"},
        {"variants: {fused: {}}\nsearched: {variant: [fuse]}", 0, "did you mean 'fused'?"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_refused(cases[i].spec, cases[i].line, cases[i].words);
}

TEST(names_that_double_at_each_level_hit_a_limit) {
    AUTO_BUF struct buf spec = {0};
    buf_puts(&spec, "let:\n  x0: 1\n");
    for (int i = 1; i < 64; i++)
        buf_printf(&spec, "  x%d: x%d + x%d\n", i, i - 1, i - 1);
    assert_refused(buf_text(&spec), 18, "limit of 100000 terms");
}

static char *move_into_folder(void *context, const struct path_use *use) {
    (void)context;
    return xprintf("%s/%s", use->role == PATH_ROLE_DATA ? "data" : "code", use->path);
}

TEST(paths_are_rebased_and_listed) {
    SCOPED(yaml) *yaml = yaml_of_spec("params: {P: [a, b]}\n"
                                      "shapes: {N: [1, 2]}\n"
                                      "include: [inc]\n"
                                      "args:\n"
                                      "  c: out f32[N]\n"
                                      "  a: &same in f32[N] = sorted(file(\"w (${P}).npy\"))\n"
                                      "  b: *same\n"
                                      "steps: [{kernel: first, source: first.cu}, {}]\n"
                                      "verify:\n"
                                      "  files:\n"
                                      "    c: c_${N}.npy\n");
    paths_visit(yaml->root, move_into_folder, NULL);
    SCOPED(problem) *problem = NULL;
    AUTO_STRINGS struct strings data = {0}, kernels = {0};
    struct error err = {0};
    assert_ok(problem_new(yaml->root, &problem, NULL, &err), err);
    assert_ok(problem_data_files(problem, &data, &err), err);
    assert_list(&data, "data/c_1.npy data/w (a).npy data/w (b).npy data/c_2.npy");
    const struct variant *variant = &problem->parts->variants[0];
    assert_string_equal(variant->steps.items[0].source, "code/first.cu");
    assert_string_equal(variant->steps.items[1].source, "k.cu");
    assert_int_equal(variant->include_count, 1);
    assert_string_equal(variant->include_dirs[0], "code/inc");
    problem_kernels(problem, &kernels);
    assert_list(&kernels, "first k");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_take_every_form),
        cmocka_unit_test(c_gets_booleans_as_numbers),
        cmocka_unit_test(searched_values_come_first_and_leave_the_default),
        cmocka_unit_test(shapes_multiply_out_without_repeats),
        cmocka_unit_test(rules_know_their_parameters_through_let),
        cmocka_unit_test(variants_have_their_own_parameters_and_rules),
        cmocka_unit_test(a_config_must_name_just_the_active_parameters),
        cmocka_unit_test(a_record_must_hold_the_very_value_and_a_person_only_an_equal_one),
        cmocka_unit_test(searched_values_and_the_default_are_spelled_as_the_list_has_them),
        cmocka_unit_test(every_kind_of_reference),
        cmocka_unit_test(metrics_see_the_time_and_each_other),
        cmocka_unit_test(mistakes_get_a_line_and_a_remedy),
        cmocka_unit_test(names_that_double_at_each_level_hit_a_limit),
        cmocka_unit_test(paths_are_rebased_and_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
