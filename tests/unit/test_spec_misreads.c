#include "support/loading.h"
#include "support/specs.h"

#include "base/text.h"

#define KERNEL "void k(float *y) { y[0] = P; }\n"

static void put_kernel(const char *dir, const char *name, const char *spec, const char *code) {
    AUTO_FREE char *text = xprintf("/* tunectl:\nkernel: k\n%s\n%s*/\n%s\n", spec,
                                   text_ends(name, ".c") ? "" : "block: 1\ngrid: 1\n", code);
    put_file(dir, name, text);
}

static void assert_loads(const char *dir, const char *name) {
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST(name));
    assert_int_equal(specs.count, 1);
}

TEST(a_caret_that_means_a_power_is_refused) {
    static const char *const cases[][2] = {
        {"shapes: {N: 2^20}", "2 ** 20"},
        {"shapes: {N: [1, 10 ^ 6]}", "10 ** 6"},
        {"shapes: {N: 3 * 2^20}", "2 ** 20"},
        {"shapes: {N: 4^10}", "4 ** 10"},
        {"shapes: {N: 1024 ^ 2}", "1024 ** 2"},
        {"shapes:\n  N: pow2(2^4, 256)", "2 ** 4"},
        {"params: {P: [2^4]}", "2 ** 4"},
        {"params: {P: [1]}\ndefault: {P: 2^4}", "2 ** 4"},
        {"params: {P: [1]}\nlet: {A: 2^P}", "2 ** P"},
        {"params: {P: [1]}\nrequire: P^2 + 1", "P ** 2"},
        {"shapes: {N: 8}\nargs: {y: out f32[N ^ 2]}", "N ** 2"},
        {"args: {y: inout f32[4] = 2^i}", "2 ** i"},
        {"defines: {N: 2^(3 + 1)}", "a ** b"},
        {"flags: -DN=${2^4}", "2 ** 4"},
        {"verify: {rtol: 10^-3}", "a ** b"},
        {"steps: [{kernel: k<2^4>}]", "2 ** 4"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put_kernel(dir, "k.c", cases[i][0], KERNEL);
        assert_refused(dir, REQUEST("k.c"), "'^' is exclusive or", cases[i][1]);
    }
}

TEST(exclusive_or_and_subtraction_keep_their_meaning) {
    put_kernel(dir, "k.c",
               "params: {P: [1, 010, 8 - 1, -4, 1e-4, 1/2, ~0, 16x16, a::b, 32, 768]}\n"
               "shapes: {A: 5 ^ 3, B: 0x2 ^ 20, C: 2 ^ 0xf, D: 4096-1, E: [16,384]}\n"
               "let: {a: A ^ B, b: A ^ 1, c: A >> 2 ^ A, d: A % 2^1}\n"
               "args: {y: inout f32[4] = (i^2) + (i * 2 ^ 3)}",
               KERNEL);
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST("k.c"));
    assert_int_equal(specs.items[0].problem->params[0].count, 11);
    assert_json(json_array_get(specs.items[0].problem->shapes, 1),
                "{'A': 6, 'B': 22, 'C': 13, 'D': 4095, 'E': 384}");
}

TEST(values_that_were_meant_otherwise_are_refused) {
    static const char *const cases[][3] = {
        {"1-8", "a subtraction", "range(1, 9), pow2(1, 8)"},
        {"[1-8]", "a subtraction", "range(1, 9)"},
        {"3 - 7", "a subtraction", "range(3, 8), or"},
        {"[4, 16-64]", "a subtraction", "pow2(16, 64)"},
        {"2**4-2**8", "a subtraction", "pow2(16, 256)"},
        {"32-64-128", "a subtraction", "list"},
        {"0.1-0.5", "a subtraction", "list"},
        {"32/64/128", "a division", "[32, 64]"},
        {"1..8", "neither a number nor a list", "range(1, 9)"},
        {"-4..4", "neither a number nor a list", "range(-4, 5)"},
        {"1 to 8", "neither a number nor a list", "range(1, 9)"},
        {"'1:8'", "neither a number nor a list", "range(1, 9)"},
        {"1\u20138", "neither a number nor a list", "range(1, 9)"},
        {"32 64 128", "neither a number nor a list", "[32, 64]"},
        {"1,024", "the comma in '1,024'", "without commas"},
        {"[2,048]", "the comma in '2,048'", "without commas"},
        {"65,536", "the comma in '65,536'", "[65, 536]"},
        {"fast, K:128", "'K:128'", "'K: 128'"},
        {"fast, K=128", "'K=128' would be one of its values", "'K: 128'"},
        {"fast, K 128", "'K 128' would be one of its values", "'K: 128'"},
        {"fast K:128", "'fast K:128' would be one of its values", "'K: 128'"},
    };
    for (size_t i = 0; i < 2 * ARRAY_LEN(cases); i++) {
        AUTO_FREE char *spec = xprintf("%s: {P: %s}", i % 2 ? "shapes" : "params", cases[i / 2][0]);
        put_kernel(dir, "k.c", spec, KERNEL);
        assert_refused(dir, REQUEST("k.c"), cases[i / 2][1], cases[i / 2][2]);
        assert_refused(dir, REQUEST("k.c"), "k.c:3: ", "");
    }
}

TEST(flags_are_held_to_the_same) {
    put_kernel(dir, "k.c", "params: {P: [1]}\nshapes: {N: 1}", KERNEL);
    assert_refused(dir, REQUEST("k.c", .shapes = LIST("N=10^6")), "--shape N=10^6", "10 ** 6");
    assert_refused(dir, REQUEST("k.c", .shapes = LIST("N=16-64")), "a subtraction", "pow2(16, 64)");
    assert_refused(dir, REQUEST("k.c", .shapes = LIST("N=16,384")), "the comma", "[16, 384]");
    assert_refused(dir, REQUEST("k.c", .shapes = LIST("T=f32,N:128")), "not a key", "N=128");
    assert_refused(dir, REQUEST("k.c", .params = LIST("P=8-1")), "a subtraction", "list");
    assert_refused(dir, REQUEST("k.c", .params = LIST("P=1,024")), "the comma", "without");
    AUTO_JSON json_t *document = load_document(
        dir, REQUEST("k.c", .shapes = LIST("N=[16,384]"), .params = LIST("P=32,768")));
    assert_key(document, "shapes", "[{'N': ['16', '384']}]");
    assert_key(document, "searched", "{'P': ['32', '768']}");
}

TEST(a_stored_problem_keeps_its_meaning) {
    SCOPED(problem) *problem = problem_of_spec("params:\n  P: 1-8\nshapes: {N: 2^20, T: 1..8}");
    assert_string_equal(problem->params[0].texts[0], "-7");
    assert_json(problem->shapes, "[{'N': 22, 'T': '1..8'}]");
}

TEST(a_parameter_that_nothing_uses_is_refused) {
    static const char *const cases[][3] = {
        {"{BLOKC: [1, 2]}", "int a[BLOCK];", "did you mean 'BLOCK'?"},
        {"{BLOKC: [2]}", "#ifndef BLOCK\n#define BLOCK 1\n#endif", "did you mean 'BLOCK'?"},
        {"{tile: [1, 2]}", "#if !defined(TILE)\n#endif", "did you mean 'TILE'?"},
        {"{TILE: [1, 2]}\ndefault: {TILE: 2}", "// TILE\nchar *s = \"TILE\";", "remove it"},
        {"{TILE: [1, 2]}", "#include <stdio.h>\n#include <cub/cub.cuh>", "remove it"},
        {"{TILE: [1, 2]}", "#define JOIN(a, b) a##b", "remove it"},
        {"{TILE: {values: [1, 2], as: launch}}", "int a[TILE];", "remove `as: launch`"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *spec = xprintf("params: %s", cases[i][0]);
        AUTO_FREE char *code = xprintf("%s\n" KERNEL, cases[i][1]);
        put_kernel(dir, "k.c", spec, code);
        assert_refused(dir, REQUEST("k.c"), "k.c:3: params.", cases[i][2]);
    }
    put_kernel(dir, "k.c", "variants:\n  a: {}\n  b: {params: {Q: [1, 2]}}", KERNEL);
    assert_refused(dir, REQUEST("k.c"), "k.c:5: params.Q: neither the source nor the spec", "");
}

TEST(a_parameter_may_be_used_in_many_places) {
    static const char *const cases[][2] = {
        {"{TILE: [1, 2]}", "#include \"uses.h\""},
        {"{TILE: [1, 2]}\nflags: -O${TILE}", ""},
        {"{TILE: [1, 2]}\nflags: -DSIZE=TILE", ""},
        {"{TILE: [1, 2]}\nprelude: '#define SIZE TILE'", ""},
        {"{TILE: [1, 2]}\ndefines: {SIZE: '\"(TILE * 2)\"'}", ""},
        {"{TILE: [1, 2]}\nargs: {y: out f32[TILE]}", ""},
        {"{TILE: [1, 2], P: [TILE, 4]}", ""},
        {"{TILE_M: [1, 2]}", "#define SIZE(axis) TILE_##axis\nint a[SIZE(M)];"},
        {"{TILE: [1, 2]}", "#include <only_on_the_host.h>"},
        {"{_FORTIFY_SOURCE: [1, 2]}", "#include <string.h>"},
        {"{LABEL: [1]}", ""},
    };
    put_file(dir, "uses.h", "int a[TILE];\n");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *spec = xprintf("params: %s", cases[i][0]);
        AUTO_FREE char *code = xprintf("%s\n" KERNEL, cases[i][1]);
        put_kernel(dir, "k.c", spec, code);
        assert_loads(dir, "k.c");
    }
}

TEST(a_t1_problems_unused_parameter_is_a_notice) {
    put_file(dir, "k.c", KERNEL);
    put_file(dir, "k.json",
             "{\"ConfigurationSpace\": {\"TuningParameters\": [{\"Name\": \"spare\", \"Values\": "
             "\"[1, 2]\"}]},"
             "\"KernelSpecification\": {\"Language\": \"C\", \"KernelName\": \"k\", "
             "\"KernelFile\": \"k.c\"}}");
    AUTO_SPECS struct spec_list specs = load_specs(dir, REQUEST("k.json"));
    AUTO_FREE char *notices = strings_join(&specs.items[0].notices, "\n");
    assert_contains(notices, "params.spare: neither the source nor the spec uses it");
}

struct typed {
    const char *buffer, *declaration, *before, *spec;
};

static void put_typed(const char *dir, struct typed typed) {
    AUTO_FREE char *spec =
        xprintf("args: {y: out %s[4]}\n%s", typed.buffer, typed.spec ? typed.spec : "");
    AUTO_FREE char *code = xprintf("%s\n__global__ void k(%s) {}", typed.before ? typed.before : "",
                                   typed.declaration);
    put_kernel(dir, "k.cu", spec, code);
}

TEST(a_buffer_that_contradicts_the_signature_is_refused) {
    static const struct typed cases[] = {
        {"bf16", "__half *y"},
        {"f32", "const double *__restrict__ y"},
        {"f32", "int y[]"},
        {"f32", "unsigned int *"},
        {"i32", "float (*y)[4]"},
        {"i32", "std::int64_t *y"},
        {"i32", "long long y[2][2]"},
        {"u16", "half *y"},
        {"bf16", "__half2 *y"},
        {"f16", "float4 *y"},
        {"e4m3", "__nv_fp8_e5m2 *y"},
        {"f32", "real *y", "typedef double real;"},
        {"f32", "row y", "namespace { using real = double; typedef const real *row; }"},
        {"f32", "REAL *y", "#ifndef REAL\n#define REAL double\n#endif"},
        {"f32", "real *y", "#if A\ntypedef double real;\n#else\ntypedef half real;\n#endif"},
        {"f32", "T *y", "", "params: {T: [float, double]}"},
        {"f32", "T *y", "", "shapes: {T: [f32, f16]}\ndefines: {T: T}"},
        {"T", "float *y", "", "shapes: {T: [f32, f16]}"},
        {"f32", "T *y", "template <typename T>", "shapes: {T: [f32, f64]}"},
        {"f32", "U *y", "template <int N = 1, class T = double, class U = T>"},
        {"f32", "T *y", "template <int N, class T>", "steps: [{kernel: 'k<4, __half>'}]"},
        {"f32", "float *y", "void right(double *y) {}", "verify: {host: right}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put_typed(dir, cases[i]);
        assert_refused(dir, REQUEST("k.cu"), "k.cu:3: args.y: it holds", "make it");
    }
    put_kernel(dir, "k.c", "args: {y: out f64[4]}", KERNEL);
    assert_refused(dir, REQUEST("k.c"), "it holds f64, but 'k' takes 'float *y'", "make it f32");
}

TEST(a_buffer_passes_as_bytes_as_vectors_and_where_its_type_is_in_doubt) {
    static const struct typed cases[] = {
        {"u8", "float *y"},
        {"f32", "unsigned char *y"},
        {"f32", "void *y"},
        {"f32", "float4 *y"},
        {"f16x8", "__half2 *y"},
        {"f16", "uint16_t *y"},
        {"bf16", "uint4 *y"},
        {"i32", "unsigned *y"},
        {"u64", "float **y"},
        {"f32", "Pair *y", "struct Pair { float a, b; };"},
        {"f32", "cutlass::half_t *y"},
        {"f32", "Vec<double> *y"},
        {"f32", "half *y", "typedef float half;"},
        {"f32", "half *y", "typedef struct { float a; } half;"},
        {"f32", "real *y", "struct A { typedef double real; };"},
        {"f32", "real *y", "#if A\ntypedef double real;\n#else\ntypedef float real;\n#endif"},
        {"f32", "real *y", "#ifdef WIDE\ntypedef double real;\n#endif"},
        {"f32", "T *y", "#ifndef T\n#define T double\n#endif", "flags: -DT=float"},
        {"f32", "T *y", "#ifndef T\n#define T double\n#endif", "defines: {T: f32}"},
        {"f32", "A *y", "#define A B\n#define B A"},
        {"f32", "double *y", "__global__ void k(float *y) {}"},
        {"T", "T *y", "typedef int T;\ntemplate <class T>", "shapes: {T: [f32, f16]}"},
        {"T", "T *y", "", "params: {T: [float, double]}"},
        {"T", "U *y", "", "params: {T: [float, double], U: [float, double]}\nrequire: T == U"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        put_typed(dir, cases[i]);
        assert_loads(dir, "k.cu");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_caret_that_means_a_power_is_refused),
        IN_TEMP_DIR(exclusive_or_and_subtraction_keep_their_meaning),
        IN_TEMP_DIR(values_that_were_meant_otherwise_are_refused),
        IN_TEMP_DIR(flags_are_held_to_the_same),
        IN_TEMP_DIR(a_stored_problem_keeps_its_meaning),
        IN_TEMP_DIR(a_parameter_that_nothing_uses_is_refused),
        IN_TEMP_DIR(a_parameter_may_be_used_in_many_places),
        IN_TEMP_DIR(a_t1_problems_unused_parameter_is_a_notice),
        IN_TEMP_DIR(a_buffer_that_contradicts_the_signature_is_refused),
        IN_TEMP_DIR(a_buffer_passes_as_bytes_as_vectors_and_where_its_type_is_in_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
