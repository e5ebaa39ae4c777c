#include "support/loading.h"

#include "spec/draft/draft.h"

/* Drafts the file's sidecar, and gives its text. */
static char *draft_text(const char *dir, const char *name, const char *source) {
    AUTO_FREE char *path = test_file(dir, name, source);
    AUTO_DRAFTS struct drafts drafts = {0};
    struct error err = {0};
    assert_ok(drafts_make(path, NULL, &drafts, &err), err);
    assert_int_equal(drafts.count, 1);
    assert_contains(drafts.items[0].text, "# guess: ");
    AUTO_FREE char *sidecar = drafts_path(&drafts, 0, name);
    put_file(dir, sidecar, drafts.items[0].text);
    return TAKE(drafts.items[0].text);
}

static json_t *draft_and_load(const char *dir, const char *name, const char *source) {
    free(draft_text(dir, name, source));
    return load_document(dir, REQUEST(name));
}

TEST(an_elementwise_kernel_needs_no_edit) {
    AUTO_JSON json_t *document =
        draft_and_load(dir, "k.cu",
                       "typedef double real;\n"
                       "__global__ void axpy(size_t numElements, real a, real *x, real *y, "
                       "unsigned char *flag) {\n"
                       "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                       "  if (i < numElements) { y[i] += a * x[i]; flag[i] = x[i] >= 0; } }\n");
    assert_key(document, "args",
               "{'numElements': 'u64 = NUMELEMENTS', 'a': 'f64 = 1.5', 'x': 'in f64[NUMELEMENTS]',"
               " 'y': 'inout f64[NUMELEMENTS]', 'flag': 'out u8[NUMELEMENTS]'}");
    assert_key(document, "block", "'THREADS'");
    assert_key(document, "grid", "'cdiv(NUMELEMENTS, THREADS)'");
}

TEST(templates_and_guarded_macros_become_parameters) {
    AUTO_JSON json_t *document = draft_and_load(
        dir, "k.cu",
        "#ifndef K_H\n#define K_H\n#ifndef ITEMS\n#define ITEMS 4\n#endif\n#if "
        "!defined(UNROLL)\n#define UNROLL 2\n#endif\n"
        "#ifndef UNUSED\n#define UNUSED 3\n#endif\n#define TAPS (2 * 3)\n__constant__ float "
        "taps[TAPS];\n"
        "template <typename T, int BLOCK = 128, bool FAST = true>\n"
        "__global__ void k(const T *x, T *y, int n) {\n"
        "  int i = (blockIdx.x * BLOCK + threadIdx.x) * ITEMS;\n"
        "#pragma unroll UNROLL\n  for (int j = i; j < n; j++) y[j] = x[j] * taps[0]; }\n#endif\n");
    assert_key(document, "kernel", "'k<float, BLOCK, FAST>'");
    assert_key(document, "params",
               "{'BLOCK': ['128', '64', '256', '512', '1024'], 'FAST': ['true', 'false'], 'ITEMS': "
               "['4', '2', '8'],"
               " 'UNROLL': {'values': ['2', '1', '4'], 'as': 'constexpr'}}");
    assert_key(document, "grid", "'cdiv(N, BLOCK * ITEMS)'");
    assert_key(document, "constants", "{'taps': 'f32[(2 * 3)] = uniform(0, 1)'}");
}

TEST(template_defaults_and_enums_keep_their_meaning) {
    AUTO_JSON json_t *document = draft_and_load(
        dir, "k.cu",
        "enum class Act : int { None, Relu };\n"
        "template <Act A, typename T, int BM, typename U = T, int WARPS = (BM + 31) / 32,\n"
        "          int STAGES = (BM > 32 ? 2 : 3)>\n"
        "__global__ void k(U *y) { y[threadIdx.x] = WARPS; }\n");
    assert_key(document, "kernel",
               "'k<Act::None, float, BM, float, (BM + 31) * 1L / 32, (BM > 32 ? 2 : 3)>'");
    assert_null(json_object_get(json_object_get(document, "params"), "A"));
}

TEST(numbers_are_read_as_in_c) {
    AUTO_JSON json_t *document = draft_and_load(
        dir, "k.cu",
        "#ifndef BLOCK\n#define BLOCK 0x80\n#endif\n#ifndef ITEMS\n#define ITEMS 010\n#endif\n"
        "#ifndef TILE\n#define TILE (1u << 0b100)\n#endif\n"
        "#ifndef HALF_TILE\n#define HALF_TILE (TILE / 2)\n#endif\n"
        "template <int CHUNK = 1'024> __global__ void k(float *y) {\n"
        "  y[threadIdx.x] = BLOCK + ITEMS + HALF_TILE; }\n");
    assert_key(document, "params",
               "{'CHUNK': ['1024', '512', '2048'], 'BLOCK': ['128', '64', '256', '512', '1024'],"
               " 'ITEMS': ['8', '4', '16'], 'TILE': ['16', '8', '32']}");
}

TEST(a_pointer_to_pointers_is_left_to_the_user) {
    static const char *const tables[] = {"float **p", "const float *const *p", "float *p[]",
                                         "Pointer *p"};
    static const char *const flat[] = {"float (*p)[4]", "float p[][2 * 2]", "Pointer p",
                                       "Row p",         "Row *p",           "Box<int *> *p"};
    static const char format[] =
        "typedef float *Pointer;\ntypedef float Row[4];\n__global__ void k(%s) {}";
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        AUTO_FREE char *source = xprintf(format, tables[i]),
                       *text = draft_text(dir, "k.cu", source);
        assert_contains(text, "# `p` points to pointers");
        assert_refused(dir, REQUEST("k.cu"), "HOW_MANY", "");
    }
    for (size_t i = 0; i < ARRAY_LEN(flat); i++) {
        AUTO_FREE char *source = xprintf(format, flat[i]), *text = draft_text(dir, "k.cu", source);
        assert_contains(text, "p: in f32[COUNT]");
    }
}

TEST(a_constant_array_gets_its_count) {
    static const char *const cases[][2] = {
        {"constexpr int R = 4, W = (R) + (1); __constant__ float c[W * W];",
         "f32[((4) + (1)) * ((4) + (1))]"},
        {"constexpr size_t W{7}; __constant__ float c[W];", "f32[7]"},
        {"enum { A, B, W }; __constant__ float c[W];", "f32[2]"},
        {"enum E : int { A = 0x10, W }; __constant__ float c[E::W];", "f32[(16 + 1)]"},
        {"namespace cfg { const int W = 6; } __constant__ float c[cfg::W];", "f32[6]"},
        {"#define A 3\n#define B A\n#define C B\n#define D C\n#define W D\n__constant__ float "
         "c[W];",
         "f32[3]"},
        {"typedef double Row[4]; __constant__ Row c[2];", "f64[2 * 4]"},
        {"int __constant__ c[4];", "i32[4]"},
        {"__constant__ float a[2] = {1, 2}, c[3] __attribute__((aligned(16)));", "f32[3]"},
        {"__constant__ Table<float, 4> c;", "struct(i32 = 1)"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *source =
            xprintf("%s\n__global__ void k(float *y) { y[0] = c[0] + a[0]; }", cases[i][0]);
        AUTO_JSON json_t *document = draft_and_load(dir, "k.cu", source);
        const json_t *constants = json_object_get(document, "constants");
        assert_int_equal(json_object_size(constants), 1);
        assert_contains(json_get_text(constants, "c", ""), cases[i][1]);
    }
}

TEST(a_count_that_the_file_does_not_give_is_asked_for) {
    AUTO_FREE char *text = draft_text(dir, "k.cu",
                                      "#include \"taps.h\"\n#define LOOP (LOOP + LOOP)\n"
                                      "extern __constant__ float a[TAPS], b[], c[LOOP];\n"
                                      "__global__ void k(float *y) { y[0] = a[0] + b[0] + c[0]; }");
    assert_contains(text, "a: f32[HOW_MANY]");
    assert_contains(text, "write the count, TAPS");
    assert_contains(text, "b: f32[HOW_MANY]");
    assert_contains(text, "c: f32[HOW_MANY]");
    assert_refused(dir, REQUEST("k.cu"), "HOW_MANY", "");
}

TEST(two_axes_follow_the_sizes_names) {
    AUTO_JSON json_t *document =
        draft_and_load(dir, "k.cu",
                       "#define TILE 16\n__global__ void k(float *y, int height, int width) {\n"
                       "  y[(blockIdx.y * TILE + threadIdx.y) * width + blockIdx.x * TILE + "
                       "threadIdx.x] = 1; }\n");
    assert_key(document, "block", "'16, 16'");
    assert_key(document, "grid", "'cdiv(WIDTH, 16), cdiv(HEIGHT, 16)'");
    assert_key(
        document, "args",
        "{'y': 'out f32[HEIGHT * WIDTH]', 'height': 'i32 = HEIGHT', 'width': 'i32 = WIDTH'}");
}

TEST(a_c_function_is_checked_against_its_plain_version) {
    AUTO_JSON json_t *document = draft_and_load(
        dir, "k.c",
        "static float twice(float x) { return 2 * x; }\n"
        "void scale_ref(int n, float y[]) { while (n--) y[n] *= 2; }\n"
        "void scale(int n, float y[]) { while (n--) y[n] = twice(y[n]); }\nint main(void) {}\n");
    assert_key(document, "kernel", "'scale'");
    assert_key(document, "verify", "{'kernel': 'scale_ref'}");
    assert_null(json_object_get(document, "grid"));
}

TEST(kernel_launchers_pragmas_are_converted) {
    AUTO_JSON json_t *document = draft_and_load(
        dir, "k.cu",
        "#pragma kernel tune(threads=32, 64, 128) default(64) tune(items=1, 2)\n"
        "#pragma kernel_tuner set(per_block=items > 1 ? threads * items : threads)\n"
        "#pragma kernel problem_size(n) block_size(threads) \\\n grid_divisor(per_block)\n"
        "#pragma kernel restriction(!(items == 2) || threads / 2 <= DEVICE_WARP_SIZE && n != 0)\n"
        "#pragma kernel buffers(c[n], a[div_ceil(n, 2)]) tuning_key(\"add_\" + T)\n"
        "template <typename T, int items> __global__ void add(int n, T *c, const T *a) { c[0] = "
        "a[0]; }\n");
    assert_key(document, "kernel", "'add<float, items>'");
    assert_key(document, "params",
               "{'threads': {'values': ['64', '32', '128'], 'as': 'launch'}, 'items': ['1', '2']}");
    assert_key(document, "let", "{'per_block': '(threads * items) if (items > 1) else (threads)'}");
    assert_key(document, "require", "['(not (items == 2)) or threads // 2 <= 32 and N != 0']");
    assert_key(document, "grid", "'cdiv(N, per_block)'");
    assert_key(document, "args", "{'n': 'i32 = N', 'c': 'out f32[N]', 'a': 'in f32[cdiv(N, 2)]'}");
}

TEST(a_pragma_that_cannot_be_converted_is_named) {
    AUTO_FREE char *path = test_file(
        dir, "k.cu", "\n#pragma kernel block_size(DEVICE_L2_SIZE)\n__global__ void k() {}");
    AUTO_DRAFTS struct drafts drafts = {0};
    struct error err = {0};
    assert_false(drafts_make(path, NULL, &drafts, &err));
    assert_contains(err.message, "k.cu:2: cannot convert the name 'DEVICE_L2_SIZE'");
}

TEST(numbers_that_the_source_fixes_are_pointed_out) {
    AUTO_FREE char *path =
        test_file(dir, "k.c",
                  "#define ITEMS 4\n#define UNUSED 1\nstatic const int TILE = 8;\n"
                  "void k(float *y) { y[0] = ITEMS * TILE; }");
    AUTO_DRAFTS struct drafts drafts = {0};
    struct error err = {0};
    assert_ok(drafts_make(path, NULL, &drafts, &err), err);
    assert_contains(drafts.items[0].text, "# Nothing to tune was found.\n"
                                          "# The source fixes ITEMS, TILE.\n"
                                          "# To tune a number, define it between `#ifndef ITEMS`");
}

TEST(a_generated_source_gets_a_draft_that_loads) {
    enum { HELPERS = 5000 };
    AUTO_BUF struct buf source = {0};
    for (int i = 0; i < HELPERS; i++)
        buf_printf(&source, "static int f%d(void) { return f%d() + TILE_%d; }\n", i, i + 1, i);
    buf_puts(&source, "void k(float *y) { y[0] = f0(); }\n");
    AUTO_JSON json_t *document = draft_and_load(dir, "k.c", source.data);
    const json_t *params = json_object_get(document, "params");
    assert_non_null(json_object_get(params, "TILE_50"));
    assert_in_range(json_object_size(params), 1, MAX_PARAMS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(an_elementwise_kernel_needs_no_edit),
        IN_TEMP_DIR(templates_and_guarded_macros_become_parameters),
        IN_TEMP_DIR(template_defaults_and_enums_keep_their_meaning),
        IN_TEMP_DIR(numbers_are_read_as_in_c),
        IN_TEMP_DIR(a_pointer_to_pointers_is_left_to_the_user),
        IN_TEMP_DIR(a_constant_array_gets_its_count),
        IN_TEMP_DIR(a_count_that_the_file_does_not_give_is_asked_for),
        IN_TEMP_DIR(two_axes_follow_the_sizes_names),
        IN_TEMP_DIR(a_c_function_is_checked_against_its_plain_version),
        IN_TEMP_DIR(kernel_launchers_pragmas_are_converted),
        IN_TEMP_DIR(a_pragma_that_cannot_be_converted_is_named),
        IN_TEMP_DIR(numbers_that_the_source_fixes_are_pointed_out),
        IN_TEMP_DIR(a_generated_source_gets_a_draft_that_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
