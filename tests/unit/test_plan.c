#include "support/specs.h"

static void assert_symbols(const struct plan_unit *unit, const char *expected) {
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < unit->symbol_count; i++)
        buf_printf(&text, "%s%s%s%s", i ? " " : "", unit->symbols[i].name,
                   unit->symbols[i].as_constexpr ? ":=" : "=", unit->symbols[i].text);
    assert_string_equal(buf_text(&text), expected);
}

static void assert_sizes(const uint32_t *sizes, uint32_t x, uint32_t y, uint32_t z) {
    assert_memory_equal(sizes, ((uint32_t[]){x, y, z}), 3 * sizeof x);
}

TEST(the_compiler_gets_what_was_typed) {
    SCOPED(problem) *problem = problem_of_spec(
        "params:\n"
        "  BM: [0x40]\n"
        "  U: {values: [4], as: constexpr}\n"
        "  OPT: {values: [-O2 -g], as: launch}\n"
        "shapes: {N: 10, T: bf16}\n"
        "defines: {N: N, HALF: BM / 2, ONE: 2 * 0.5, EPS: 1e-4, F: 1e-5f, OCT: 010, ACT: relu,\n"
        "          REAL: T, BIG: N > 5, RAW: '\"a + b\"', BARE: }\n"
        "flags: ['-DB=${BM}', '${OPT}', '-DS=\"a b\"']\n"
        "include: inc\n"
        "prelude: '#include <x.h>'\n");
    SCOPED(plan) *plan = plan_in(problem, NULL, PLAN_KERNEL);
    const struct plan_unit *unit = &plan->units[0];
    assert_symbols(unit, "TUNECTL=1 BM=0x40 U:=4 N=10 HALF=32 ONE=1.0 EPS=1e-4 F=1e-5f OCT=010 "
                         "ACT=relu REAL=__nv_bfloat16 BIG=true RAW=a + b BARE=1");
    AUTO_FREE char *flags = strings_join(&unit->flags, "|");
    assert_string_equal(flags, "-DB=0x40|-O2|-g|-DS=\"a b\"");
    assert_string_equal(unit->include_dirs.items[0], "inc");
    assert_string_equal(unit->prelude, "#include <x.h>\n");
}

TEST(template_arguments_are_evaluated_and_are_not_macros) {
    SCOPED(problem) *problem = problem_of_spec("kernel: ns::k<T,BM / 2, BM > 8, Tile<BN, min(BM, "
                                               "4)>, Mode::BM, unsigned int, (Op)BN, Relu>\n"
                                               "params: {BM: [64], BN: [16], OTHER: [1]}\n"
                                               "shapes: {T: f32}\n");
    SCOPED(plan) *plan = plan_in(problem, NULL, PLAN_KERNEL);
    assert_string_equal(problem->name, "ns::k");
    assert_string_equal(
        plan->steps[0].kernel,
        "ns::k<float, 32, true, Tile<16, 4>, Mode::BM, unsigned int, (Op)16, Relu>");
    assert_symbols(&plan->units[0], "TUNECTL=1 OTHER=1");
}

TEST(launch_sizes_of_the_kernel_and_its_reference) {
    SCOPED(problem) *problem =
        problem_of_spec("params: {B: [32]}\n"
                        "block: (B, B / 8)\n"
                        "grid: [cdiv(100, B), device.sm_count, 3]\n"
                        "cluster: 2\n"
                        "shared: (B + 1) * 4096\n"
                        "verify: {kernel: slow, source: ref.cu, block: 7}\n");
    SCOPED(plan) *plan = plan_in(problem, NULL, PLAN_KERNEL);
    assert_sizes(plan->steps[0].block, 32, 4, 1);
    assert_sizes(plan->steps[0].grid, 4, 132, 3);
    assert_sizes(plan->steps[0].cluster, 2, 1, 1);
    assert_int_equal(plan->steps[0].shared_bytes, 135168);
    SCOPED(plan) *reference = plan_in(problem, NULL, PLAN_REFERENCE);
    assert_string_equal(reference->units[0].source, "ref.cu");
    assert_sizes(reference->steps[0].block, 7, 1, 1);
    assert_sizes(reference->steps[0].grid, 4, 132, 3);
    assert_sizes(reference->steps[0].cluster, 0, 0, 0);
    assert_int_equal(reference->steps[0].shared_bytes, 0);
}

TEST(structs_are_laid_out_as_c_does) {
    struct inner {
        int16_t a;
        double b;
    };
    static const struct outer {
        int8_t tag;
        void *data;
        uint8_t flag;
        struct inner inner;
        float taps[3];
        _Alignas(16) int32_t quad[4];
        bool last;
    } expected = {-3, NULL, 200, {7, 0.25}, {1, 2, 3}, {9, 9, 9, 9}, true};
    SCOPED(problem) *problem = problem_of_spec(
        "args:\n"
        "  s: struct(i8 = -3, late, u8 = 200, struct(short = 7, f64 = 1 / 4), f32[3] = (1, 2, 3),\n"
        "            int4 = 9, bool = 2 >= 1)\n"
        "  early: out f32[1]\n"
        "  late: in float2[3, 5]\n");
    SCOPED(plan) *plan = plan_in(problem, NULL, PLAN_KERNEL);
    const struct plan_arg *arg = &plan->steps[0].args[0];
    assert_int_equal(arg->size_bytes, sizeof expected);
    assert_memory_equal(arg->bytes, (const unsigned char *)&expected, sizeof expected);
    assert_int_equal(arg->pointer_count, 1);
    assert_int_equal(arg->pointers[0].offset, offsetof(struct outer, data));
    assert_int_equal(arg->pointers[0].buffer, 1);
    assert_int_equal(plan->buffers[1].count, 15);
    assert_int_equal(plan->buffers[1].size_bytes, 120);
}

TEST(an_unsigned_literal_may_use_all_64_bits) {
    SCOPED(problem) *problem = problem_of_spec("args: {seed: u64 = 0x9e3779b97f4a7c15}");
    SCOPED(plan) *plan = plan_in(problem, NULL, PLAN_KERNEL);
    assert_memory_equal(plan->steps[0].args[0].bytes, &(uint64_t){0x9e3779b97f4a7c15}, 8);
}

TEST(a_tensormap_follows_the_config_and_fits_by_value_or_pointer) {
    SCOPED(problem) *problem = problem_of_spec(
        "params: {BK: [16, 64]}\n"
        "args:\n"
        "  a: in f16[3, 100, 64]\n"
        "  t: tensormap(a, dims = (64, 100, 3), box = (BK, 8, 1), swizzle = 2 * BK,\n"
        "               l2_promotion = 256, oob_fill = nan)\n");
    SCOPED(plan) *plan = plan_in(problem, "{'BK': 64}", PLAN_KERNEL);
    const struct plan_tensormap *map = &plan->steps[0].args[1].tensormap;
    assert_int_equal(map->rank, 3);
    assert_memory_equal(map->strides_bytes, ((uint64_t[]){128, 12800}), 2 * sizeof(uint64_t));
    assert_sizes(map->box, 64, 8, 1);
    assert_sizes(map->element_strides, 1, 1, 1);
    assert_true(map->swizzle == 3 && map->l2_promotion == 3 && map->oob_fill == 1);
    struct error err = {0};
    assert_ok(plan_check_args(plan->steps, (size_t[]){8, 128}, 2, &err), err);
    assert_ok(plan_check_args(plan->steps, (size_t[]){8, 8}, 2, &err), err);
    assert_false(plan_check_args(plan->steps, (size_t[]){4, 8}, 2, &err));
    assert_contains(err.message, "'a' is a pointer of 8 bytes, but parameter 1 of 'k' takes 4");
    assert_false(plan_check_args(plan->steps, (size_t[]){8}, 1, &err));
    assert_contains(err.message, "the spec gives 2, but 'k' takes 1 argument");
}

TEST(bare_scalars_take_the_type_of_their_parameter) {
    SCOPED(problem) *problem = problem_of_spec(
        "steps: [{args: [3, 3, 6 / 2, 0.5, 300, f16 = 1]}]\n"
        "signatures: {k: [const float x, unsigned long long, T n, real r, T big, half h]}\n");
    SCOPED(plan) *plan = plan_in(problem, NULL, PLAN_KERNEL);
    struct error err = {0};
    assert_false(plan_check_args(plan->steps, (size_t[]){4, 8, 2, 4, 1, 2}, 6, &err));
    assert_contains(err.message, "'300' does not fit");
    assert_ok(plan_fit_args(plan->steps, (size_t[]){4, 8, 2, 4, 4, 2}, 6, &err), err);
    const struct plan_arg *args = plan->steps[0].args;
    assert_memory_equal(args[0].bytes, &(float){3}, sizeof(float));
    assert_memory_equal(args[1].bytes, &(uint64_t){3}, sizeof(uint64_t));
    assert_memory_equal(args[2].bytes, &(int16_t){3}, sizeof(int16_t));
    assert_memory_equal(args[3].bytes, &(float){0.5f}, sizeof(float));
    assert_memory_equal(args[5].bytes, &(uint16_t){0x3c00}, sizeof(uint16_t));
    assert_int_equal(args[2].size_bytes, 2);
}

static const char pipeline[] = "args:\n"
                               "  y: out f32[8]\n"
                               "  partial: scratch f32[1024 // B1]\n"
                               "params: {S: [1, 2]}\n"
                               "verify: {per: [S, B1]}\n"
                               "variants:\n"
                               "  fused: {params: {B: [32, 64]}, block: B, args: [y]}\n"
                               "  split:\n"
                               "    params: {B: [8, 16], B1: [128, 256]}\n"
                               "    defines: {PASS: 1}\n"
                               "    steps:\n"
                               "      - {kernel: clear, timed: false, args: [partial]}\n"
                               "      - {kernel: first, block: B1}\n"
                               "      - {kernel: second, defines: {PASS: 2}, grid: PASS}\n";

TEST(steps_share_a_unit_unless_their_defines_differ) {
    SCOPED(problem) *problem = problem_of_spec(pipeline);
    SCOPED(plan) *plan =
        plan_in(problem, "{'variant': 'split', 'S': 1, 'B': 16, 'B1': 256}", PLAN_KERNEL);
    assert_int_equal(plan->unit_count, 2);
    assert_true(plan->steps[1].unit == 0 && plan->steps[2].unit == 1);
    assert_symbols(&plan->units[1], "TUNECTL=1 S=1 B=16 B1=256 PASS=2");
    assert_true(!plan->steps[0].timed && plan->steps[1].timed);
    assert_true(plan->steps[0].arg_count == 1 && plan->steps[1].arg_count == 2);
    assert_sizes(plan->steps[2].grid, 2, 1, 1);
    assert_int_equal(plan->buffers[1].count, 4);
}

TEST(other_variants_parameters_are_defined_so_that_their_kernels_compile) {
    SCOPED(problem) *problem = problem_of_spec(pipeline);
    SCOPED(plan) *plan = plan_in(problem, "{'variant': 'fused', 'S': 2, 'B': 64}", PLAN_KERNEL);
    assert_symbols(&plan->units[0], "TUNECTL=1 S=2 B=64 B1=128");
    assert_int_equal(plan->buffer_count, 2);
}

TEST(the_reference_takes_only_the_per_parameters_from_a_config) {
    static const char *const cases[][2] = {
        {"{'variant': 'fused', 'S': 2, 'B': 32}", "{'variant': 'fused', 'S': 2, 'B': 64}"},
        {"{'variant': 'split', 'S': 2, 'B': 16, 'B1': 256}",
         "{'variant': 'split', 'S': 2, 'B': 8, 'B1': 256}"},
    };
    SCOPED(problem) *problem = problem_of_spec(pipeline);
    struct config standard = point_in(problem, "{'variant': 'fused', 'S': 1, 'B': 64}").config;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct config config = point_in(problem, cases[i][0]).config;
        struct config expected = point_in(problem, cases[i][1]).config;
        struct config reference = plan_reference_config(problem, &standard, &config);
        assert_memory_equal(&reference, &expected, sizeof expected);
    }
}

TEST(digests_and_content_keys_change_only_with_what_they_cover) {
    SCOPED(problem) *problem = problem_of_spec("params: {CODE: [1, 2], FILL: [1, 2], B: [1, 2]}\n"
                                               "block: B\n"
                                               "args:\n"
                                               "  a: in i32[4] = FILL\n"
                                               "  b: in i32[4] = a[i]\n"
                                               "  c: in i32[4]\n");
    SCOPED(plan) *base = plan_in(problem, NULL, PLAN_KERNEL);
    SCOPED(plan) *code = plan_in(problem, "{'CODE': 2, 'FILL': 1, 'B': 1}", PLAN_KERNEL);
    SCOPED(plan) *fill = plan_in(problem, "{'CODE': 1, 'FILL': 2, 'B': 1}", PLAN_KERNEL);
    SCOPED(plan) *block = plan_in(problem, "{'CODE': 1, 'FILL': 1, 'B': 2}", PLAN_KERNEL);
    assert_string_equal(plan_launch_digest(base).hex, plan_launch_digest(code).hex);
    assert_string_not_equal(plan_launch_digest(base).hex, plan_launch_digest(fill).hex);
    assert_string_not_equal(plan_launch_digest(base).hex, plan_launch_digest(block).hex);
    assert_int_not_equal(base->buffers[1].content_key, fill->buffers[1].content_key);
    assert_int_equal(base->buffers[2].content_key, fill->buffers[2].content_key);
}

TEST(errors_name_the_key_and_the_config) {
    static const char *const cases[][2] = {
        {"block: 100 / B", "block: 12.5 is not a whole number (with B=8); '/' is exact"},
        {"block: B - 8", "block: 0 is not a size"},
        {"defines: {X: 1 // (B - 8)}", "defines.X: division by zero"},
        {"args:\n  a: in f32[B - 9]", "args.a: its count is -1"},
        {"args:\n  a: in f64[2 ** 62]", "larger than the limit"},
        {"args:\n  n: i32 = 2 ** 31", "args.n: 2147483648 does not fit in i32"},
        {"args: {n: i32 = 4}\nsignatures: {k: [float n]}",
         "args.n: it is an integer, but the kernel takes 'float n'"},
        {"args: {n: f64 = 4}\nsignatures: {k: [size_t n]}", "args.n: it is a real"},
        {"args: {null: u64 = 0, n: i64 = 4}\nsignatures: {k: [float *x, float *y]}",
         "args.n: it is an integer, but the kernel takes 'float *y'"},
        {"args:\n  v: float4 = 1, 2", "2 values, but its type holds 4"},
        {"verify: {kernel: slow, block: -B}", "verify: block: -8"},
        {"args:\n  a: in f32[64]\n  t: tensormap(a, dims = (8, 9), box = (B, 1))",
         "span 288 bytes"},
        {"args:\n  a: in f32[64]\n  t: tensormap(a, dims = (6, 2), box = (4, 1))", "pad the rows"},
        {"args:\n  a: in f32[64]\n  t: tensormap(a, dims = 64, box = 16, swizzle = 32)",
         "wider than the swizzle"},
        {"args:\n  a: in f32[64]\n  t: tensormap(a, dims = 64, box = 512)", "not from 1 to 256"},
        {"args:\n  a: in f32[4]\n  s: struct(a)\nconstants: {c: s}", "cannot point to a buffer"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *spec = xprintf("params: {B: [8]}\n%s", cases[i][0]);
        SCOPED(problem) *problem = problem_of_spec(spec);
        SCOPED(plan) *plan = NULL;
        struct point point = point_in(problem, NULL);
        struct error err = {0};
        enum plan_kind kind =
            problem->verify.kind == REFERENCE_KERNEL ? PLAN_REFERENCE : PLAN_KERNEL;
        assert_false(plan_new(&point, kind, &plan, &err));
        assert_contains(error_words(&err), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_compiler_gets_what_was_typed),
        cmocka_unit_test(template_arguments_are_evaluated_and_are_not_macros),
        cmocka_unit_test(launch_sizes_of_the_kernel_and_its_reference),
        cmocka_unit_test(structs_are_laid_out_as_c_does),
        cmocka_unit_test(an_unsigned_literal_may_use_all_64_bits),
        cmocka_unit_test(a_tensormap_follows_the_config_and_fits_by_value_or_pointer),
        cmocka_unit_test(bare_scalars_take_the_type_of_their_parameter),
        cmocka_unit_test(steps_share_a_unit_unless_their_defines_differ),
        cmocka_unit_test(other_variants_parameters_are_defined_so_that_their_kernels_compile),
        cmocka_unit_test(the_reference_takes_only_the_per_parameters_from_a_config),
        cmocka_unit_test(digests_and_content_keys_change_only_with_what_they_cover),
        cmocka_unit_test(errors_name_the_key_and_the_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
