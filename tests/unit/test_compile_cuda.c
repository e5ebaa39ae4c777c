/* The compile pool, with the real NVRTC and nvcc. */
#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/toolchain.h"
#include "compile/toolchain/toolkit.h"
#include "support/pool_tests.h"

#include <unistd.h>

#define DEFAULTS ((struct pool_options){0})
#define FIXTURES "tests/fixtures/compile/"

static void need(const char *compiler) {
    struct compiler *found = toolchain_choose(toolchain_named(compiler), NULL, "sm_120");
    bool is_recent = found && toolkit_knows_arch(found->version, "sm_120");
    compiler_free(found);
    if (!is_recent)
        skip_because("no %s of CUDA 12.8 or later", compiler);
}

static void open_cuda(struct pool_rig *rig, const char *dir, const char *spec, const char *code,
                      const char *arch, struct pool_options options) {
    AUTO_FREE char *text = xprintf("%s\n/* tunectl:\nblock: 32\ngrid: 1\n%s\n*/\n", code, spec);
    put_file(dir, "k.cu", text);
    open_rig(rig, dir, "k.cu", arch, options);
}

static const char *compiler_of(const struct pool_rig *rig) {
    return json_get_text(rig->builder->toolchain, "name", "undecided");
}

TEST(a_kernels_resources_are_read_on_each_architecture) {
    need("nvrtc");
    static const char *const archs[] = {"sm_80", "sm_90", "sm_100", "sm_120"};
    for (size_t i = 0; i < ARRAY_LEN(archs); i++) {
        AUTO_POOL_RIG struct pool_rig rig = {0};
        open_cuda(&rig, dir,
                  "params: {BYTES: [16, 5000]}\nconstants: {w: 'f32[4] = 1'}\n"
                  "args: {y: 'out f32[1]', c: i8 = 1, p: 'struct(i64 = 1, i64 = 2)'}",
                  "#if __CUDA_ARCH__ >= 900 && !defined(__CUDA_ARCH_SPECIFIC__) && "
                  "__CUDACC_VER_MAJOR__ > 12\n#error no features\n#endif\n"
                  "namespace n { __constant__ float w[4]; }\nstruct P { char b[BYTES]; };\n"
                  "__global__ void __launch_bounds__(96) k(float *y, char c, P p) {\n"
                  "__shared__ float s[100]; s[threadIdx.x] = n::w[c]; __syncthreads();\n"
                  "*y = s[p.b[0]]; }",
                  archs[i], DEFAULTS);
        pool_rig_sweep(&rig, BUILD_ALONE);
        const json_t *step = step_of(&rig.results[0], 0);
        assert_key(step, "symbol", "'_Z1kPfc1P'");
        assert_key(step, "params", "[8, 1, 16]");
        assert_key(step, "static_shared", "400");
        assert_key(step, "max_threads", "96");
        assert_key(step, "constants", "{'w': '_ZN1n1wE'}");
        assert_in_range(json_get_int(step, "registers", 0), 6, 32);
        assert_true(rig.results[1].args_mismatch);
        assert_contains(rig.results[1].message, "5000");
    }
}

struct sweep_facts {
    size_t by_shortcut, sharing, distinct;
};

/* Sweeps, then holds each `stride`th config against its lone build. */
static struct sweep_facts sweep_and_compare(struct pool_rig *rig, size_t stride) {
    struct sweep_facts facts = {0};
    AUTO_STRINGS struct strings codes = {0}, paths = {0};
    pool_rig_sweep(rig, 0);
    for (size_t i = 0; i < rig->count; i++) {
        const struct built *built = &rig->results[i];
        const char *path = built->binary ? json_get_text(step_of(built, 0), "path", "") : NULL;
        facts.by_shortcut += (built->binary && built->binary->batched);
        facts.sharing += path && strings_contain(&paths, path);
        facts.distinct += !strings_contain(&codes, built_code(built));
        strings_add(&paths, path ? path : "");
        strings_add(&codes, built_code(built));
    }
    for (size_t i = rig->count - 1; i < rig->count; i -= stride)
        pool_rig_submit(rig, i, PLAN_KERNEL, BUILD_ALONE);
    pool_rig_finish(rig);
    for (size_t i = 0; i < codes.count; i++)
        assert_string_equal(built_code(&rig->results[i]), codes.items[i]);
    return facts;
}

static struct sweep_facts sweep_fixture(const char *dir, const char *name, const char *arch,
                                        size_t stride) {
    AUTO_FREE char *path = path_join(FIXTURES, name);
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_rig(&rig, dir, path, arch, (struct pool_options){.workers = 1});
    struct sweep_facts facts = sweep_and_compare(&rig, stride);
    assert_int_equal(facts.distinct, rig.count);
    return facts;
}

TEST(configs_that_share_an_object_have_their_lone_code) {
    need("nvrtc");
    assert_true(sweep_fixture(dir, "plain.cu", "sm_120", 3).sharing > 0);
    assert_true(sweep_fixture(dir, "templated.cu", "sm_90", 3).by_shortcut > 0);
}

TEST(files_that_cannot_share_an_object_fall_back) {
    need("nvrtc");
    struct sweep_facts own_data = sweep_fixture(dir, "own_data.cu", "sm_90", 4);
    assert_true(own_data.by_shortcut > 0 && own_data.sharing == 0);
    assert_int_equal(sweep_fixture(dir, "shadowing.cu", "sm_90", 4).sharing, 0);
    assert_int_equal(sweep_fixture(dir, "reaching.cu", "sm_90", 8).by_shortcut, 0);
}

#define MANY "params: {A: 'range(1, 21)'}\nargs: {y: 'out i32[32]'}\ncompiler: nvrtc"

TEST(a_bad_config_fails_alone_and_in_the_compilers_words) {
    need("nvrtc");
    AUTO_POOL_RIG struct pool_rig rig = {0};
    put_file(dir, "part.h", "#if A == 9\n#error nine\n#endif\n");
    open_cuda(&rig, dir, MANY,
              "#include \"part.h\"\nstatic_assert(A != 5, \"five\");\n"
              "__global__ void k(int *y) { __shared__ int s[A == 12 ? 99999 : 32];\n"
              "s[threadIdx.x] = A; __syncthreads(); *y = s[*y]; }",
              "sm_90", (struct pool_options){.workers = 1});
    assert_true(sweep_and_compare(&rig, 10).sharing > 0);
    for (size_t i = 0; i < rig.count; i++)
        assert_int_equal(rig.results[i].status == TRIAL_OK, i != 4 && i != 8 && i != 11);
    assert_contains(rig.results[4].message,
                    "k.cu(2): error: static assertion failed with \"five\"");
    assert_contains(rig.results[8].message,
                    "part.h(2): catastrophic error: #error directive: nine");
    assert_contains(rig.results[11].message, "'_Z1kPi' uses too much shared data");
}

TEST(batching_stays_stopped_in_later_jobs) {
    need("nvrtc");
    for (int job = 0; job < 2; job++) {
        AUTO_POOL_RIG struct pool_rig rig = {0};
        open_cuda(&rig, dir, MANY, "__global__ void k(int *y) { *y = A; }", "sm_90",
                  (struct pool_options){.workers = 1});
        rig.count = 4;
        pool_rig_sweep(&rig, 0);
        assert_int_equal((rig.results[1].binary && rig.results[1].binary->batched), job == 0);
        rig.builder->ops->stop_batching(rig.builder);
    }
}

#define ONE "args: {y: 'out f32[32]'}\n"

TEST(nvrtc_builds_ordinary_files_with_nvccs_flags) {
    need("nvrtc");
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_cuda(
        &rig, dir,
        ONE "params: {x: [1]}\ncompiler: nvrtc\nflags: -O3 --use_fast_math -Xptxas -O2 -D B=2 "
            "-maxrregcount 40 -arch=sm_90 -Xcompiler -fPIC --expt-relaxed-constexpr -std=c++17",
        "#include <cuda_runtime.h>\n#include <cuda.h>\n#include <stdint.h>\n#include <cstdint>\n"
        "#include <math.h>\n#include <cmath>\n#include <float.h>\n#include <stdio.h>\n"
        "#include <cassert>\n#include <climits>\n#include <cstring>\n#include <cstdlib>\n"
        "#include <cuda/std/cstdint>\n#include <cuda_fp16.h>\n"
        "static_assert(sizeof(CUtensorMap) == 128 && alignof(CUtensorMap) >= 64);\n"
        "static_assert(sizeof(std::uint64_t) == 8 && INT32_MAX == 2147483647 && B == 2);\n"
        "static_assert(FLT_MAX == 0x1.fffffep127f && DBL_EPSILON == 0x1p-52 && -INFINITY < 0);\n"
        "static_assert(FLT_MIN == 0x1p-126f && M_PI == 0x1.921fb54442d18p1);\n"
        "__global__ void k(float *y) { uint i = x; y[i] = std::sqrt(*y) + (*y > 0 ? NAN : 1); }",
        "sm_90", DEFAULTS);
    assert_non_null(step_of(build_one(&rig, 0, PLAN_KERNEL, 0), 0));
}

TEST(steps_may_come_from_several_sources) {
    need("nvrtc");
    AUTO_POOL_RIG struct pool_rig rig = {0};
    put_file(dir, "other.cu", "__global__ void b(float *y) { *y = 2; }");
    open_cuda(&rig, dir,
              ONE "kernel: a\nparams: {A: [1]}\n"
                  "steps: [{kernel: a}, {kernel: b, source: other.cu}, {kernel: 'c<A + 1>'}]",
              "__global__ void a(float *y) { *y = 1; }\n"
              "template <int N> __global__ void c(float *y) { *y = N; }",
              "sm_90", DEFAULTS);
    const struct built *built = build_one(&rig, 0, PLAN_KERNEL, 0);
    assert_key(step_of(built, 1), "symbol", "'_Z1bPf'");
    assert_key(step_of(built, 2), "symbol", "'_Z1cILi2EEvPf'");
    assert_string_equal(json_get_text(step_of(built, 0), "path", "a"),
                        json_get_text(step_of(built, 2), "path", "c"));
}

TEST(auto_takes_nvcc_for_host_code_and_remembers) {
    need("nvrtc");
    need("nvcc");
    AUTO_POOL_RIG struct pool_rig rig = {0}, later = {0};
    open_rig(&rig, dir, FIXTURES "with_main.cu", "sm_90", DEFAULTS);
    assert_string_equal(compiler_of(&rig), "undecided");
    pool_rig_sweep(&rig, 0);
    assert_string_equal(compiler_of(&rig), "nvcc");
    assert_contains(rig.builder->reason, "cannot open source file \"vector\"");
    assert_contains(json_get_text(step_of(&rig.results[0], 0), "symbol", ""), "5scaleIfLi2EE");
    assert_contains(json_get_text(step_of(&rig.results[1], 0), "symbol", ""), "5scaleIfLi3EE");
    assert_non_null(
        json_object_get(json_object_get(step_of(rig.results, 0), "constants"), "offsets"));

    float x[2] = {1, 2}, y[2] = {0};
    call_step(build_one(&rig, 0, PLAN_REFERENCE, 0),
              (void *[]){&(float *){y}, &(float *){x}, &(int){2}});
    assert_true(y[0] == 2 && y[1] == 5);
    AUTO_BUF struct buf object = {0};
    struct error err;
    assert_ok(fs_read(json_get_text(step_of(rig.results, 0), "path", ""), 1 << 30, &object, &err),
              err);
    assert_null(memmem(object.data, object.length, "libcudart.so", strlen("libcudart.so")));

    open_rig(&later, dir, FIXTURES "with_main.cu", "sm_90", DEFAULTS);
    assert_string_equal(compiler_of(&later), "nvcc");
    assert_string_equal(later.builder->reason, rig.builder->reason);
}

TEST(auto_is_not_fooled_by_a_default_with_an_error) {
    need("nvrtc");
    need("nvcc");
    static const char *const cases[][2] = {{"", "nvrtc"}, {"int main() {}", "nvcc"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *code =
            xprintf("#if A == 1\n#error one\n#endif\n__global__ void k(float *y) { *y = A; }\n%s",
                    cases[i][0]);
        AUTO_POOL_RIG struct pool_rig rig = {0};
        open_cuda(&rig, dir, ONE "params: {A: [1, 2]}", code, "sm_90", DEFAULTS);
        pool_rig_sweep(&rig, 0);
        assert_string_equal(compiler_of(&rig), cases[i][1]);
        assert_contains(rig.results[0].message, "#error");
        if (i)
            assert_contains(rig.builder->reason, "file: k.cu(5) has host code");
        assert_non_null(rig.results[1].binary);
    }
}

static void lay_out_shipped(const char *home) {
    AUTO_JSON json_t *list = NULL;
    struct error err;
    assert_ok(toolchain_to_ship(NULL, &list, &err), err);
    size_t i;
    json_t *file;
    json_array_foreach (json_object_get(list, "files"), i, file) {
        AUTO_FREE char *path = path_join(home, json_get_text(file, "path", ""));
        AUTO_FREE char *parent = path_parent(path);
        assert_ok(fs_make_dirs(parent, 0700, &err), err);
        assert_int_equal(symlink(json_get_text(file, "from", ""), path), 0);
    }
}

TEST(a_shipped_nvrtc_builds_kernels_and_a_cxx_compiler_their_references) {
    need("nvrtc");
    AUTO_FREE char *home = path_join(dir, "shipped");
    lay_out_shipped(home);
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_cuda(&rig, dir, ONE "kernel: k\nparams: {A: [3]}\nverify: {host: expect}",
              "#include <cuda_fp16.h>\n"
              "__device__ float lane() { return threadIdx.x; }\n"
              "__global__ void k(float *y) { *y = __half2float(A) + lane(); }\n"
              "#ifndef __CUDACC_RTC__\nvoid expect(float *y) { *y = A; }\n#endif",
              "sm_90", (struct pool_options){.cuda_home = home});
    assert_string_equal(compiler_of(&rig), "nvrtc");
    assert_non_null(step_of(build_one(&rig, 0, PLAN_KERNEL, 0), 0));
    float y = 0;
    call_step(build_one(&rig, 0, PLAN_REFERENCE, 0), (void *[]){&(float *){&y}});
    assert_true(y == 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_kernels_resources_are_read_on_each_architecture),
        IN_TEMP_DIR(configs_that_share_an_object_have_their_lone_code),
        IN_TEMP_DIR(files_that_cannot_share_an_object_fall_back),
        IN_TEMP_DIR(a_bad_config_fails_alone_and_in_the_compilers_words),
        IN_TEMP_DIR(batching_stays_stopped_in_later_jobs),
        IN_TEMP_DIR(nvrtc_builds_ordinary_files_with_nvccs_flags),
        IN_TEMP_DIR(steps_may_come_from_several_sources),
        IN_TEMP_DIR(auto_takes_nvcc_for_host_code_and_remembers),
        IN_TEMP_DIR(auto_is_not_fooled_by_a_default_with_an_error),
        IN_TEMP_DIR(a_shipped_nvrtc_builds_kernels_and_a_cxx_compiler_their_references),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
