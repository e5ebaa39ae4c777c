#include "support/loading.h"
#include "support/specs.h"

#include "base/fs.h"
#include "base/text.h"
#include "base/yaml.h"

#define REST "block: B\ngrid: 1\nargs: {y: 'out f32[B]'}\n"
#define SPEC "params: {B: [32, 64]}\n" REST
#define KERNEL(name) "__global__ void " name "(float *y) { y[threadIdx.x] = 1; }\n"
#define COMMENT(text) "/* tunectl:\n" text "*/\n"

static void assert_kernels(const char *dir, struct spec_request request, const char *expected) {
    AUTO_SPECS struct spec_list specs = load_specs(dir, request);
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; i < specs.count; i++)
        buf_printf(&names, "%s%s:%zu", i ? " " : "", specs.items[i].problem->name,
                   specs.items[i].problem->params[0].count);
    assert_string_equal(buf_text(&names), expected);
}

TEST(a_comment_reads_the_same_however_it_was_saved) {
    static const char *const saved[] = {
        "\xef\xbb\xbf/* tunectl:\r\nparams:\r\n  B: [32, 64]\r\nblock: B\r\ngrid: 1\r\nargs:\r\n  "
        "y: out f32[B]\r\n*/\r\n",
        "/**\n * tunectl:\n * params:\n *   B: [32, 64]\n *\n * block: B\n * grid: 1\n * args:\n * "
        "  y: out f32[B]\n **/",
        "    /*tunectl:\n      params:\n        B: [32, 64]\n# remark\n      block: B\n      grid: "
        "1\n      args:\n        y: out f32[B]\n    */",
        "/* tunectl:\n\tparams:\n\t  B: [32, 64]\n\tblock: B\n\tgrid: 1\n\targs:\n\t  y: out "
        "f32[B] */",
        "/* tunectl:\nparams:  # 块大小,\u00a0\u201cquoted\u201d\n  B: [32, 64]\n" REST "*/",
        "/* tunectl: {params: {B: [32, 64]}, block: B, grid: 1, args: {y: 'out f32[B]'}} */",
    };
    for (size_t i = 0; i < ARRAY_LEN(saved); i++) {
        AUTO_FREE char *text = xprintf("%s\n" KERNEL("k"), saved[i]);
        put_file(dir, "k.cu", text);
        AUTO_JSON json_t *document = load_document(dir, REQUEST("k.cu"));
        assert_key(document, "params", "{'B': ['32', '64']}");
        assert_key(document, "args", "{'y': 'out f32[B]'}");
        assert_key(document, "kernel", "'k'");
    }
}

TEST(commas_within_braces_stay_in_their_value) {
    put_file(
        dir, "k.cu",
        COMMENT(
            "# \u5757\nparams: {B: range(1, 4), C: range(2, 4)}\nargs: {y: 'out f32[B]'}\n"
            "steps: [{kernel: k<B, C>, block: 16, 16, shared: , grid: cdiv(8, B), cdiv(8, B)}]\n")
            KERNEL("k"));
    AUTO_JSON json_t *document = load_document(dir, REQUEST("k.cu"));
    assert_key(document, "params", "{'B': 'range(1, 4)', 'C': 'range(2, 4)'}");
    assert_key(document, "steps",
               "[{'kernel': 'k<B, C>', 'block': '16, 16', 'shared': null, 'grid': 'cdiv(8, B), "
               "cdiv(8, B)'}]");
}

TEST(subscripts_and_substitutions_need_no_quotes) {
    put_file(dir, "k.cu",
             COMMENT("params: {B: [1]} # x[\nblock: 1\ngrid: 1\nflags: [-DX=${B}, -O3]\n"
                     "args: {x: in i32[B, 2], y: inout f32[B][2] = x[x[0]]}\n") KERNEL("k"));
    AUTO_JSON json_t *document = load_document(dir, REQUEST("k.cu"));
    assert_key(document, "flags", "['-DX=${B}', '-O3']");
    assert_key(document, "args", "{'x': 'in i32[B, 2]', 'y': 'inout f32[B][2] = x[x[0]]'}");
}

TEST(errors_name_the_line_and_a_remedy) {
    static const char *const cases[][3] = {
        {"\n" COMMENT("params:\n\tB: [1]\n"), "k.cu:4: a tab", "spaces"},
        {"/* tunectl: {kernel: k, grid: 1, block: 1} */ __global__ void\u00a0k() {}",
         "k.cu:1: the code holds a no-break space", "with a blank"},
        {COMMENT(SPEC "flags: \u201c-O3\u201d\n"), "k.cu:6: \u201c is a curly quote", "straight"},
        {COMMENT(SPEC "requier: [B > 1]\n"), "k.cu:6: ", "require"},
        {COMMENT(SPEC "require:\n  - B > 1\n  - C > 1\n"), "k.cu:8: ", ""},
        {COMMENT(SPEC "files: [a.h]\n"), "k.cu:6: unknown key 'files'", "remove"},
        {COMMENT(SPEC "kernel: kernal\n"), "k.cu:6: there is no kernel 'kernal'", "'kernel'"},
        {COMMENT(SPEC) COMMENT(SPEC), "k.cu:7: a second spec comment", "one comment"},
        {COMMENT(SPEC) KERNEL("other"), "has several: other, kernel", "kernel: other"},
        {COMMENT(""), "k.cu:1: the spec is empty", "tunectl init"},
        {"/* tunectl:\n" SPEC, "k.cu:1: the spec's comment is never closed", "*/"},
        {"const char *s = \"/* tunectl: */\";", "k.cu: no spec", "tunectl init"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = xprintf("%s" KERNEL("kernel"), cases[i][0]);
        put_file(dir, "k.cu", text);
        assert_refused(dir, REQUEST("k.cu"), cases[i][1], cases[i][2]);
    }
    assert_refused(dir, REQUEST("absent.cu"), "cannot read", "");
}

TEST(later_places_replace_keys_but_params_merge) {
    put_file(dir, "k.cu",
             COMMENT("params: {B: [32], C: [1]}\nshapes: [{M: 1}, {M: 2}]\nlet: {a: 1}\n" REST)
                 KERNEL("k"));
    put_file(dir, "k.tune.yml", "params: {D: [5], B: [64, 128]}\nshapes: [{M: 3}]\nlet: {b: 2}\n");
    AUTO_JSON json_t *task = test_json("{'shapes': [{'M': '4'}], 'params': {'C': ['2']}}");
    AUTO_JSON json_t *document =
        load_document(dir, REQUEST("k.cu", .overrides = task, .overrides_path = "play.yml"));
    assert_key(document, "params", "{'B': ['64', '128'], 'C': ['2'], 'D': ['5']}");
    assert_string_equal(json_object_iter_key(json_object_iter(json_object_get(document, "params"))),
                        "B");
    assert_key(document, "let", "{'b': '2'}");
    assert_key(document, "shapes", "[{'M': '4'}]");

    put_file(dir, "k.tune.yml", "\n\ngrid: nothing\n");
    assert_refused(dir, REQUEST("k.cu"), "k.tune.yml:3: ", "");
    put_file(dir, "other.yml", "grid: 2\n");
    AUTO_JSON json_t *chosen = load_document(dir, REQUEST("k.cu", .spec_path = "other.yml"));
    assert_key(chosen, "grid", "'2'");
}

TEST(a_playbooks_mistake_names_the_playbook) {
    put_file(dir, "k.cu", COMMENT(SPEC) KERNEL("k"));
    SCOPED(yaml) *task = NULL;
    struct error err = {0};
    assert_ok(yaml_read("grid: nothing", "play.yml", 7, YAML_STRICT, &task, &err), err);
    assert_refused(dir,
                   REQUEST("k.cu", .overrides = task->root, .overrides_path = "play.yml",
                           .overrides_yaml = task),
                   "play.yml:7: ", "");
}

TEST(each_spec_finds_its_kernel) {
    put_file(dir, "k.cu",
             COMMENT(SPEC) KERNEL("a")
                 COMMENT(SPEC) "namespace n {" KERNEL("b") "}\n" COMMENT("kernel: e\n" SPEC)
                     KERNEL("c") KERNEL("d") KERNEL("e"));
    put_file(dir, "k.c.tune.yml", "params: {B: [1, 2, 3]}\n" REST);
    put_file(dir, "k.a.tune.yaml", "params: {B: [1]}\n");
    assert_kernels(dir, REQUEST("k.cu"), "a:1 n::b:2 e:2 c:3");
    assert_kernels(dir, REQUEST("k.cu", .kernel = "b"), "n::b:2");
    assert_kernels(dir, REQUEST("k.a.tune.yaml"), "a:1");
    assert_refused(dir, REQUEST("k.cu", .kernel = "d"), "'d' has no spec", "--kernel d");
    assert_refused(dir, REQUEST("k.cu", .kernel = "z"), "no kernel 'z'", "a, n::b, e, c");
}

TEST(references_and_helpers_are_not_candidates) {
    put_file(dir, "k.cu",
             COMMENT(SPEC "verify: {kernel: plain, block: 32, grid: 1}\n") KERNEL("plain")
                 KERNEL("fast"));
    assert_kernels(dir, REQUEST("k.cu"), "fast:2");
    put_file(dir, "m.c",
             COMMENT("params: {B: [1]}\nargs: {y: 'out f32[B]'}\n") "static int help(void) { "
                                                                    "return 1; }\nvoid work(float "
                                                                    "*y) {}\nint main(void) {}\n");
    assert_kernels(dir, REQUEST("m.c"), "work:1");
}

TEST(a_bare_template_takes_the_specs_names) {
    put_file(
        dir, "k.CU",
        COMMENT(SPEC
                "shapes: [{T: f32}]\n") "template <class T, int PAD = 1, int B = 8>" KERNEL("k"));
    AUTO_JSON json_t *document = load_document(dir, REQUEST("k.CU"));
    assert_key(document, "kernel", "'k<T, 1, B>'");
}

TEST(a_bare_templates_defaults_may_name_earlier_ones) {
    put_file(dir, "k.cu",
             COMMENT(SPEC) "template <class T = float, class U = Pair<T, T>, int B = 8, "
                           "int PAD = B + 1, int ROW = 2 * PAD + cfg::PAD>" KERNEL("k"));
    AUTO_JSON json_t *document = load_document(dir, REQUEST("k.cu"));
    assert_key(document, "kernel",
               "'k<float, Pair<float, float>, B, B + 1, 2 * (B + 1) + cfg::PAD>'");
}

TEST(a_bare_templates_defaults_divide_as_in_c) {
    put_file(
        dir, "k.cu",
        COMMENT(SPEC) "template <int B, int W = B / 5, class T = Tile<B/3>, int H = W / 2>" KERNEL(
            "k"));
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST("k.cu"));
    SCOPED(plan) *plan = plan_in(specs.items[0].problem, NULL, PLAN_KERNEL);
    assert_string_equal(plan->steps[0].kernel,
                        "k<32, 32 * 1L / 5, Tile<32* 1L /3>, (32 * 1L / 5) * 1L / 2>");
}

TEST(a_nul_byte_cannot_hide_the_rest_of_a_file) {
    static const char text[] = KERNEL("k") "\0" KERNEL("hidden");
    AUTO_FREE char *path = xprintf("%s/k.cu", dir);
    struct error err = {0};
    assert_ok(fs_replace(path, text, sizeof text - 1, 0666, &err), err);
    assert_refused(dir, REQUEST("k.cu"), "k.cu:2: the file holds a NUL byte", "UTF-8");
}

TEST(a_pipeline_is_named_after_its_file) {
    put_file(dir, "two-pass.cu",
             COMMENT(SPEC "steps: [{kernel: a}, {kernel: b}]\n") KERNEL("a") KERNEL("b"));
    assert_kernels(dir, REQUEST("two-pass.cu"), "two_pass:2");
    assert_kernels(dir, REQUEST("two-pass.cu", .kernel = "b"), "two_pass:2");
    put_file(dir, "k.cu",
             COMMENT(SPEC "steps: [{kernel: a}, {grid: 2}]\n") KERNEL("a") KERNEL("b"));
    assert_refused(dir, REQUEST("k.cu"), "names no kernel", "kernel: a");
}

TEST(named_sidecars_build_on_the_shared_one) {
    put_file(dir, "k.cu", KERNEL("a") KERNEL("b"));
    put_file(dir, "k.tune.yml", SPEC);
    put_file(dir, "k.a.tune.yml", "grid: 2\n");
    put_file(dir, "k.b.tune.yml", "params: {B: [1]}\n");
    put_file(dir, "k.v2.cu", KERNEL("a"));
    put_file(dir, "k.v2.tune.yml", "params: {B: [1, 2, 3]}\n" REST);
    assert_kernels(dir, REQUEST("k.cu"), "a:2 b:1");
    assert_kernels(dir, REQUEST("k.b.tune.yml"), "b:1");
    assert_kernels(dir, REQUEST("k.v2.tune.yml"), "a:3");
}

TEST(a_sidecars_name_may_be_a_label) {
    put_file(dir, "k.cu", KERNEL("a"));
    put_file(dir, "k.large.tune.yml", SPEC);
    put_file(dir, "k.small.tune.yml", "params: {B: [1]}\n" REST);
    assert_kernels(dir, REQUEST("k.cu"), "a:2 a:1");
    assert_kernels(dir, REQUEST("k.cu", .kernel = "small"), "a:1");
    put_file(dir, "specs/far.yml", "source: ../k.cu\n" SPEC);
    assert_kernels(dir, REQUEST("specs/far.yml"), "a:2");
    put_file(dir, "specs/lost.yml", SPEC);
    assert_refused(dir, REQUEST("specs/lost.yml"), "stands beside it", "source: FILE");
}

TEST(flags_narrow_the_search_and_replace_the_shapes) {
    put_file(dir, "k.cu",
             COMMENT("params: {B: [32, 64], C: [1, 2]}\nshapes: [{M: 1, N: 1}]\nshared: C\n" REST)
                 KERNEL("a") COMMENT(SPEC) KERNEL("b"));
    AUTO_SPECS struct spec_list specs =
        load_specs(dir, REQUEST("k.cu", .params = LIST("B=[64, 128],C=2"),
                                .shapes = LIST("M=max(2, 3),N=4,5", "M=6, N=7")));
    assert_key(specs.items[0].problem->document, "searched", "{'B': ['64', '128'], 'C': ['2']}");
    assert_key(specs.items[1].problem->document, "searched", "{'B': ['64', '128']}");
    assert_json(specs.items[0].problem->shapes,
                "[{'M': 3, 'N': 4}, {'M': 3, 'N': 5}, {'M': 6, 'N': 7}]");
    put_file(dir, "bare.cu", KERNEL("a"));
    put_file(dir, "shapes.yml", "shapes: {N: 1}");
    assert_refused(dir, REQUEST("bare.cu", .spec_path = "shapes.yml"), "no spec",
                   "without `params` or `args`");
    assert_refused(dir, REQUEST("k.cu", .params = LIST("Z=1")), "--param Z=1", "");
    assert_refused(dir, REQUEST("k.cu", .params = LIST("NOPE=1")),
                   "--param NOPE=1: unknown parameter", "parameters are B, C");
    AUTO_SPECS struct spec_list pasted =
        load_specs(dir, REQUEST("k.cu", .shapes = LIST("M=2 * 3 N=4, 5 T=long long")));
    assert_json(pasted.items[0].problem->shapes,
                "[{'M': 6, 'N': 4, 'T': 'long long'}, {'M': 6, 'N': 5, 'T': 'long long'}]");
    assert_refused(dir, REQUEST("k.cu", .params = LIST("B")), "cannot read --param 'B'",
                   "BM=32,64");
    assert_refused(dir, REQUEST("k.cu", .shapes = LIST("M=")), "cannot read --shape", "M=1024");
}

TEST(only_a_live_redefinition_is_an_error) {
    static const char *const harmless[] = {
        "#ifndef B\n#define B 1\n#endif\n",
        "#if !defined(TUNECTL) && X\n#define B 1\n#endif\n",
        "#ifdef TUNECTL\n#else\n#include \"bad.h\"\n#endif\n",
        "#ifndef kernel_tuner\n#if 1\n#define B 1\n#endif\n#endif\n",
        "#ifdef STANDALONE\n#define B 1\n#endif\n",
        "#if 0\n#define B 1\n#endif\n// #define B 2\n#define BB 3\n",
    };
    static const char *const harmful[][2] = {
        {"\n#define B 1\n", "k.cu:2: the source redefines 'B'"},
        {"#if B > 32\n#undef B\n#endif\n", "k.cu:2: the source undefines 'B'"},
        {"#ifndef OTHER\n#define B 1\n#endif\n", "k.cu:2: "},
        {"#include \"bad.h\"\n", "bad.h:3: the source redefines 'B'"},
    };
    put_file(dir, "k.tune.yml", SPEC);
    put_file(dir, "bad.h", "#ifndef BAD_H\n#define BAD_H\n#define B 8\n#endif\n");
    for (size_t i = 0; i < ARRAY_LEN(harmless); i++) {
        AUTO_FREE char *text = xprintf("%s" KERNEL("k"), harmless[i]);
        put_file(dir, "k.cu", text);
        AUTO_JSON json_t *document = load_document(dir, REQUEST("k.cu"));
        assert_int_equal(json_object_size(json_object_get(document, "defines")),
                         strstr(text, "kernel_tuner") != NULL);
    }
    for (size_t i = 0; i < ARRAY_LEN(harmful); i++) {
        AUTO_FREE char *text = xprintf("%s" KERNEL("k"), harmful[i][0]);
        put_file(dir, "k.cu", text);
        assert_refused(dir, REQUEST("k.cu"), harmful[i][1], "#ifndef");
    }
}

TEST(a_later_error_can_name_its_keys_line) {
    put_file(dir, "k.cu", COMMENT(SPEC) KERNEL("k"));
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST("k.cu"));
    struct error err = {.kind = ERROR_SPEC, .message = "too few"};
    assert_false(spec_blame(&specs.items[0], "args", &err));
    assert_true(text_ends(err.message, "k.cu:5: too few"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_comment_reads_the_same_however_it_was_saved),
        IN_TEMP_DIR(commas_within_braces_stay_in_their_value),
        IN_TEMP_DIR(subscripts_and_substitutions_need_no_quotes),
        IN_TEMP_DIR(errors_name_the_line_and_a_remedy),
        IN_TEMP_DIR(later_places_replace_keys_but_params_merge),
        IN_TEMP_DIR(a_playbooks_mistake_names_the_playbook),
        IN_TEMP_DIR(each_spec_finds_its_kernel),
        IN_TEMP_DIR(references_and_helpers_are_not_candidates),
        IN_TEMP_DIR(a_bare_template_takes_the_specs_names),
        IN_TEMP_DIR(a_bare_templates_defaults_may_name_earlier_ones),
        IN_TEMP_DIR(a_bare_templates_defaults_divide_as_in_c),
        IN_TEMP_DIR(a_nul_byte_cannot_hide_the_rest_of_a_file),
        IN_TEMP_DIR(a_pipeline_is_named_after_its_file),
        IN_TEMP_DIR(named_sidecars_build_on_the_shared_one),
        IN_TEMP_DIR(a_sidecars_name_may_be_a_label),
        IN_TEMP_DIR(flags_narrow_the_search_and_replace_the_shapes),
        IN_TEMP_DIR(only_a_live_redefinition_is_an_error),
        IN_TEMP_DIR(a_later_error_can_name_its_keys_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
