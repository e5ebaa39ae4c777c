/* Compiles what the header's writer gives, and holds its answers against tunectl's own. */
#include "support/specs.h"

#include "base/fs.h"
#include "base/process/process.h"
#include "export/format.h"
#include "export/header/c_text.h"
#include "model/space/space.h"

#include <math.h>

static void run(const char *dir, const char *const *argv, struct buf *out) {
    AUTO_PROCESS struct process process = {argv, .dir = dir, .timeout_s = 300};
    struct error err;
    assert_ok(process_run(&process, &err), err);
    assert_string_equal(buf_text(&process.errors), "");
    assert_int_equal(process.status, 0);
    buf_puts(out, buf_text(&process.out));
}

static void assert_prints(const char *dir, const struct buf *source, const char *library,
                          struct buf *expected) {
    put_file(dir, "main.c", buf_text(source));
    AUTO_BUF struct buf printed = {0};
    run(dir,
        (const char *[]){"cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion",
                         "-ftrapv", "main.c", library, NULL},
        &printed);
    run(dir, (const char *[]){"./a.out", NULL}, &printed);
    for (char *line; (line = buf_next_line(expected));) {
        const char *actual = buf_next_line(&printed);
        assert_string_equal(actual ? actual : "(no more)", line);
    }
    assert_int_equal(printed.length, 0);
}

static bool resolve(void *arena, const char *name, bool subscripted, const struct expr **out,
                    struct error *err) {
    (void)subscripted, (void)err;
    *out = expr_leaf(arena, EXPR_SHAPE, text_equal(name, "B"), text_equal(name, "B") ? "B" : "A");
    return true;
}

static const char *const expressions[] = {
    "A + B",
    "A - B",
    "A * B",
    "A / B",
    "A // B",
    "A % B",
    "A ** B",
    "cdiv(A, B)",
    "round_up(A, B)",
    "A & B",
    "A | B",
    "A ^ B",
    "A << B",
    "A >> B",
    "A < B",
    "A <= B",
    "A > B",
    "A >= B",
    "A == B",
    "A != B",
    "A and B",
    "A or B",
    "min(A, B)",
    "max(A, 3, B)",
    "not A",
    "-A",
    "+A",
    "~A",
    "abs(A)",
    "int(A)",
    "float(A)",
    "floor(A)",
    "ceil(A)",
    "log2(A)",
    "sqrt(A)",
    "exp(A)",
    "sin(A)",
    "cos(A)",
    "A in (1, B, 7)",
    "A not in (B,)",
    "0 < A <= B",
    "A if B else 1 // 0",
    "B and A // B",
    "A ** 3",
};

static const char *const operands[] = {
    "0",
    "1",
    "-1",
    "2",
    "-7",
    "63",
    "64",
    "4097",
    "9007199254740993",
    "-4611686018427387904",
    "9223372036854775807",
    "-9223372036854775808",
    "0.0",
    "0.1",
    "1.0",
    "-2.5",
    "1e308",
    "9007199254740992.0",
    "9223372036854775808.0",
    "f32",
};

static void append_outcome(struct buf *into, const struct expr *expr, const struct expr_env *env) {
    struct value value;
    struct error ignored;
    if (!expr_eval(expr, env, &value, &ignored))
        buf_puts(into, "failed\n");
    else if (value.kind == VALUE_REAL)
        buf_printf(into, "%a\n", isnan(value.real) ? NAN : value.real + 0.0);
    else if (value.kind == VALUE_TOKEN)
        buf_printf(into, "%s\n", value.token);
    else
        buf_printf(into, "%lld\n", (long long)value.integer);
}

static const char expressions_main[] =
    "#undef tunectl1_real\n"
    "int main(void) {\n"
    "    for (int e = 0; e < EXPRESSIONS; e++)\n"
    "        for (int i = 0; i < OPERANDS * OPERANDS; i++) {\n"
    "            struct both shape = {operand(i / OPERANDS), operand(i % OPERANDS)};\n"
    "            tunectl1_value v = evaluate(e, &shape);\n"
    "            printf(\"%d %d %d: \", e, i / OPERANDS, i % OPERANDS);\n"
    "            if (v.kind == 'r') printf(\"%a\\n\", v.real != v.real ? NAN : v.real + 0.0);\n"
    "            else if (v.kind == 'i') printf(\"%lld\\n\", v.integer);\n"
    "            else puts(v.kind == 't' ? v.token : \"failed\");\n"
    "        }\n"
    "}\n";

static void append_runtime(struct buf *into) {
    static const char *const names[] = {"types", "values", "maths"};
    buf_puts(into, "#include <stdio.h>\n#include <string.h>\n");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = xprintf("src/export/header/text/%s.h", names[i]);
        struct error err;
        assert_ok(fs_read(path, 1 << 20, into, &err), err);
    }
}

/* A field has one type, so a macro lets these two hold a value of any kind. */
static const char operand_macro[] = "struct both { tunectl1_value A, B; };\n"
                                    "static tunectl1_value same(tunectl1_value v) { return v; }\n"
                                    "#define tunectl1_real same\n";

TEST(every_operator_agrees_with_the_evaluator_at_the_edges) {
    AUTO_BUF struct buf source = {0}, expected = {0};
    struct arena arena = {0};
    struct expr_env env = {0};
    const struct c_field fields[] = {{"A", .reals = true}, {"B", .reals = true}};
    struct c_scope scope = {&env, fields};
    append_runtime(&source);
    buf_printf(&source, "enum { EXPRESSIONS = %zu, OPERANDS = %zu };\n", ARRAY_LEN(expressions),
               ARRAY_LEN(operands));
    buf_puts(&source, "static tunectl1_value operand(int i) {\n");
    for (size_t i = 0; i < ARRAY_LEN(operands); i++) {
        buf_printf(&source, "if (i == %zu) return ", i);
        c_expr_folded(&source, expr_constant(&arena, value_of_text(operands[i])), &scope);
        buf_puts(&source, ";\n");
    }
    buf_printf(&source, "return tunectl1_failed(); }\n%s", operand_macro);
    buf_puts(&source, "static tunectl1_value evaluate(int e, const struct both *shape) {\n");
    for (size_t e = 0; e < ARRAY_LEN(expressions); e++) {
        const struct expr *expr = NULL;
        struct error err;
        assert_ok(
            expr_parse(expressions[e], &(struct expr_scope){&arena, resolve, &arena}, &expr, &err),
            err);
        buf_printf(&source, "if (e == %zu) return ", e);
        c_expr(&source, expr, &scope);
        buf_puts(&source, ";\n");
        for (size_t i = 0; i < ARRAY_LEN(operands) * ARRAY_LEN(operands); i++) {
            size_t a = i / ARRAY_LEN(operands), b = i % ARRAY_LEN(operands);
            env.shape[0] = value_of_text(operands[a]);
            env.shape[1] = value_of_text(operands[b]);
            buf_printf(&expected, "%zu %zu %zu: ", e, a, b);
            append_outcome(&expected, expr, &env);
        }
    }
    buf_printf(&source, "return tunectl1_failed(); }\n%s", expressions_main);
    arena_release(&arena);
    assert_prints(dir, &source, "-lm", &expected);
}

static const char gemm[] = "kernel: ns::gemm<T, BM>\n"
                           "params: {BM: [16, 32, 64], SCALE: {values: [0.5, 2], as: launch}}\n"
                           "let: {tiles: 'cdiv(M, BM)'}\n"
                           "require: [M % BM == 0 or BM == 16, N / SCALE > 3, N % 5 != 0]\n"
                           "shapes: [{M: 640, N: 64, T: f32}, {M: 96, N: 1001, T: f32}]\n"
                           "block: BM, 1 + (N - M) % 3\n"
                           "grid: min(tiles ** 2, 2 * device.sm_count), int(N * SCALE) // 7 + 1\n"
                           "shared: BM * sizeof(T) * (N >> 1)\n"
                           "args: {y: 'out T[M]'}\n";

/* Its winners are BM=64 SCALE=2 and BM=32 SCALE=0.5. */
struct tuned {
    struct spec spec;
    struct ranked_winner winners[2];
};

static void tune(struct tuned *tuned, const char *device, struct buf *header) {
    static const struct config winners[] = {{{2, 1}}, {{1, 0}}};
    tuned->spec.problem = problem_of_spec(gemm);
    struct pick picks[2];
    for (size_t i = 0; i < 2; i++) {
        struct ranked_winner *ranked = &tuned->winners[i];
        json_t *description = json_pack("{ss ss si si}", "name", device, "arch", "sm_90",
                                        "sm_count", 132, "max_shared", 232448);
        *ranked = (struct ranked_winner){.device = device_of(description),
                                         .shape = json_array_get(tuned->spec.problem->shapes, i),
                                         .winner = {.config = winners[i], .default_ms = 1}};
        picks[i] = (struct pick){&tuned->spec, ranked, ranked->shape};
    }
    struct selection selection = {{&tuned->spec, 1},
                                  .picks = picks,
                                  .count = 2,
                                  .kernels = &(struct selected_kernel){.other_device = false}};
    AUTO_EXPORT struct export export = {0};
    struct error err;
    assert_ok(
        export_format_header.write(&(struct export_input){.selection = &selection}, &export, &err),
        err);
    buf_puts(header, buf_text(&export.files->text));
}

static void tuned_release(struct tuned *tuned) {
    for (size_t i = 0; i < 2; i++)
        json_decref((json_t *)tuned->winners[i].device.description);
    problem_free(tuned->spec.problem);
}

static void append_choice(struct buf *into, const struct tuned *tuned, const json_t *shape) {
    const struct problem *problem = tuned->spec.problem;
    const struct device *device = &tuned->winners->device;
    const struct ranked_winner *nearest =
        ranked_winners_nearest(&(struct ranked_winners){(struct ranked_winner *)tuned->winners, 2},
                               problem, device, shape);
    SCOPED(space) *space = NULL;
    SCOPED(plan) *plan = NULL;
    struct error err;
    assert_ok(space_new(problem, shape, device->traits, &space, &err), err);
    struct point point =
        space_point(space, nearest ? &nearest->winner.config : &(struct config){0});
    if (!space_contains(space, &point.config)) {
        buf_puts(into, "none 0 0 0 0 0 0 0\n");
        return;
    }
    assert_ok(plan_new(&point, PLAN_KERNEL, &plan, &err), err);
    const struct plan_step *step = plan->steps;
    buf_printf(into, "%s %s %s %u %u %u %u %u\n",
               !nearest                            ? "default"
               : json_equal(nearest->shape, shape) ? "exact"
                                                   : "nearest",
               problem->params[0].texts[point.config.index[0]],
               problem->params[1].texts[point.config.index[1]], step->block[0], step->block[1],
               step->grid[0], step->grid[1], step->shared_bytes);
}

static const char ask[] =
    "#include <stdio.h>\n"
    "static void show(ns_gemm_tuned_choice c) {\n"
    "    tunectl_launch s = c.steps[0];\n"
    "    printf(\"%s %lld %g %u %u %u %u %u\\n\", tunectl_match_name(c.match), c.config.BM,\n"
    "           c.config.SCALE, s.block[0], s.block[1], s.grid[0], s.grid[1], s.shared_bytes);\n"
    "}\n"
    "static void ask(const tunectl_device *device, long long m, long long n, const char *t) {\n"
    "    ns_gemm_tuned_shape shape = {m, n, t};\n"
    "    show(ns_gemm_tuned_lookup(device, &shape));\n"
    "}\n"
    "int main(void) {\n";

TEST(a_lookup_agrees_with_the_cache_and_the_planner_on_many_shapes) {
    AUTO_BUF struct buf source = {0}, expected = {0};
    struct tuned tuned = {0};
    tune(&tuned, "H100", &source);
    buf_printf(
        &source,
        "%s for (int m = 8; m < 700; m += 8) for (int n = 1; n < 1800; n += n < 70 ? 3 : 133)"
        " ask(NULL, m, n, \"f32\"); }\n",
        ask);
    for (int m = 8; m < 700; m += 8) {
        for (int n = 1; n < 1800; n += n < 70 ? 3 : 133) {
            AUTO_JSON json_t *shape = json_pack("{si si ss}", "M", m, "N", n, "T", "f32");
            append_choice(&expected, &tuned, shape);
        }
    }
    static const char *const matches[] = {"exact", "nearest", "default", "none"};
    for (size_t i = 0; i < ARRAY_LEN(matches); i++)
        assert_contains(buf_text(&expected), matches[i]);
    tuned_release(&tuned);
    assert_prints(dir, &source, NULL, &expected);
}

TEST(a_lookup_minds_the_device_its_limits_and_what_was_built) {
    AUTO_BUF struct buf source = {0}, expected = {0};
    struct tuned tuned = {0};
    tune(&tuned, "*/ \"\\\n#error ?\?/ \xc3\xa9", &source);
    tuned_release(&tuned);
    buf_printf(
        &source, "%s%s", ask,
        "tunectl_device own = {\"*/ \\\"\\\\\\n#error ?\\?/ \\xc3\\xa9\", 90, 132, 232448};\n"
        "tunectl_device other = {\"L4\", 89, 10, 0}, by_arch = {NULL, 90, 0, 0};\n"
        "ask(&own, 640, 64, \"f32\"); ask(&by_arch, 640, 64, \"f32\");\n"
        "ask(&other, 640, 64, \"f32\");\n"
        "ask(&own, 640, 4001, \"f32\"); ask(&own, 640, 64, \"f16\");\n"
        "ns_gemm_tuned_shape half = {640, 64, \"f16\"};\n"
        "show(ns_gemm_tuned_lookup_any(&own, &half));\n"
        "#define NAME(index, ...) puts(#index \" \" #__VA_ARGS__);\n"
        "NS_GEMM_TUNED_KERNELS(NAME) }\n");
    buf_puts(&expected,
             "exact 64 2 64 1 100 19 8192\nexact 64 2 64 1 100 19 8192\n"
             "default 16 0.5 16 1 20 5 2048\n"
             "default 16 0.5 16 2 264 286 128000\n" /* the winners need too much memory */
             "none 0 0 0 0 0 0 0\nnearest 64 2 64 1 100 19 4096\n"
             "0 ns::gemm<float, 64>\n1 ns::gemm<float, 32>\n2 ns::gemm<float, 16>\n");
    assert_prints(dir, &source, NULL, &expected);
}

TEST(code_that_could_leave_its_macro_is_refused) {
    static const char *const refused[] = {"a\nb", "a /* b", "a // b", "a\\", "\"a", "a)(", "#a"};
    AUTO_BUF struct buf code = {0};
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(c_code(&code, refused[i], &err));
    assert_ok(c_code(&code, "f(\"//\\\"\", ')')", &err), err);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(every_operator_agrees_with_the_evaluator_at_the_edges),
        IN_TEMP_DIR(a_lookup_agrees_with_the_cache_and_the_planner_on_many_shapes),
        IN_TEMP_DIR(a_lookup_minds_the_device_its_limits_and_what_was_built),
        cmocka_unit_test(code_that_could_leave_its_macro_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
