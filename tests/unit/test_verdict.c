/* Simulated outputs, through the counting of the CPU platform and the verdict. */
#include "support/test.h"

#include "base/rng.h"
#include "executor/native/kept_outputs.h"
#include "measure/verdict.h"
#include "support/specs.h"

#include <math.h>

enum { COUNT = 4096 };

/* Gives element i of the answer, or of the config's output, before it is rounded to the type. */
typedef double model(size_t i, double before, bool is_config);

static double noise(size_t i, uint64_t stream) {
    struct rng rng = {rng_mix(i * 16 + stream)};
    return rng_unit(&rng) + rng_unit(&rng) + rng_unit(&rng) + rng_unit(&rng) - 2; /* RMS 0.58 */
}

static double amount; /* of the case at hand */

#define MODEL(name, formula)                                                                       \
    static double name(size_t i, double before, bool is_config) {                                  \
        double x = noise(i, 0), by = is_config ? amount : 0;                                       \
        (void)before;                                                                              \
        return formula;                                                                            \
    }

MODEL(scaled, (1 + by) * x)
MODEL(noisy, x + by * noise(i, 1))
MODEL(one_off, x + (i == 300 ? by : 0))
MODEL(tiny_one_off, 1e-20 * (x + (i == 300 ? by : 0)))
MODEL(beside_huge, i % 2 ? -1e30 : x + (i == 300 ? by : 0))
/* As in causal attention, whose first rows are far larger than the rest, and may cancel. */
MODEL(large_rows, i == 5 ? by : i < 32 ? x : x / 100)
MODEL(part_updated, before - (by > 0 && i % 4 ? 0 : 1e-4 * x))
MODEL(coarse_update, before - (1 + by) * 0.02 * x)
MODEL(rounded_twice, (by > 0 ? (double)(float)(before * 0.999) : before * 0.999) - 1e-4 * x)
MODEL(quantised, round(50 * x + by * noise(i, 1)))
MODEL(not_finite, i == 7 ? (by > 0 ? INFINITY : by < 0 ? 1 : NAN) : x)
MODEL(reversed, noise(by > 0 ? COUNT - 1 - i : i, 0) + 0 * x)
MODEL(dropout, noise(i, by > 0 ? 2 : 1) > 0 ? 2 * x : 0)
MODEL(negated, by > 0 ? -x : x)

static void write_output(struct workspace *workspace, const struct plan *plan, model *formula,
                         bool is_config) {
    enum scalar_type type = plan->buffers->type.scalar;
    char *y = (char *)workspace->buffers[0]; /* NOLINT(performance-no-int-to-ptr) */
    struct error err;
    assert_ok(workspace_reset(workspace, plan, true, &err), err);
    for (size_t i = 0; i < COUNT; i++, y += scalar_bytes(type))
        scalar_store(type, formula(i, scalar_load(type, y), is_config), y);
}

static const char *judge(const char *y, const char *more, model *formula) {
    static const char *const verdicts[] = {"right", "unsure", "wrong"};
    AUTO_FREE char *spec = xprintf("args:\n  y: %s[%d]\n%s\n", y, COUNT, more);
    SCOPED(problem) *problem = problem_of_spec(spec);
    SCOPED(plan) *plan = plan_in(problem, NULL, PLAN_KERNEL);
    struct workspace workspace = {&cpu_platform};
    static struct outputs answer, got;
    struct kept_outputs *kept = NULL;
    struct difference difference = {0};
    struct error err;
    bool damaged = false;
    assert_ok(workspace_seal(&workspace, plan, &err), err);
    write_output(&workspace, plan, formula, false);
    assert_ok(outputs_survey(&workspace, plan, true, &answer, &err) &&
                  outputs_keep(&workspace, plan, &kept, &err),
              err);
    struct standard standard = {answer.items, &problem->verify, .is_given = true,
                                .given_largest = answer.items->largest};
    struct yardstick yardstick = verdict_yardstick(&standard);
    write_output(&workspace, plan, formula, true);
    assert_ok(outputs_compare(kept, &workspace, plan, &yardstick, &difference, &damaged, &err) &&
                  outputs_survey(&workspace, plan, false, &got, &err),
              err);
    enum verdict verdict = yardstick.is_used ? verdict_on_values(&standard, &difference)
                                             : verdict_on_totals(&standard, got.items);
    enum comparison likeness = verdict == VERDICT_WRONG && yardstick.is_used
                                   ? verdict_likeness(&standard, got.items, &difference)
                                   : COMPARE_VALUES;
    kept_outputs_free(kept);
    workspace_release(&workspace);
    return likeness ? comparison_names[likeness] : verdicts[verdict];
}

#define SHORT "  x: in f32[4096]"
#define LONG "  x: in f32[2 ** 21]"

TEST(rounding_is_right_bugs_are_wrong_and_a_long_sum_is_unsure) {
    static const struct {
        const char *y, *more;
        model *formula;
        double amount;
        const char *expected; /* or the comparison that would make it right */
    } cases[] = {
        {"out bf16", LONG, noisy, 0.002, "right"},
        {"out bf16", LONG, scaled, 0.003, "right"}, /* a rounded constant */
        {"out bf16", LONG, scaled, 0.011, "wrong"}, /* a norm without its tail */
        {"out bf16", LONG, noisy, 0.014, "unsure"}, /* atomic slices, or the end of K */
        {"out bf16", SHORT, noisy, 0.02, "wrong"},
        {"out bf16", LONG, noisy, 0.2, "wrong"},
        {"out bf16", LONG, large_rows, 0.002, "right"},
        {"out bf16", LONG, large_rows, 0.2, "wrong"},
        {"out f16", LONG, scaled, 0.003, "wrong"},
        {"out f32", LONG, noisy, 1e-5, "right"},
        {"out f32", LONG, scaled, 0.004, "unsure"},
        {"out f32", SHORT, scaled, 0.004, "wrong"},
        {"out f32", LONG, one_off, 0.01, "wrong"},
        {"out f32", LONG, tiny_one_off, 0.01, "wrong"},
        {"out f32", LONG, beside_huge, 0.5, "wrong"},
        {"out f32", LONG, not_finite, 0, "right"},
        {"out f32", LONG, not_finite, 1, "wrong"},
        {"out f32", LONG, not_finite, -1, "wrong"},
        {"inout f32", LONG, part_updated, 1, "wrong"},
        {"inout bf16", LONG, part_updated, 1, "wrong"},
        {"inout f16", LONG, coarse_update, 0.01, "wrong"},
        {"inout f32", LONG, rounded_twice, 1, "right"},
        {"out i8", LONG, quantised, 0.01, "right"},
        {"out i8", LONG, quantised, 0.5, "wrong"},
        {"out i8", "  x: in i32[4096]", quantised, 0.01, "wrong"},
        {"out bf16", LONG "\nverify: {rtol: 0.05}", scaled, 0.011, "right"},
        {"out f32", LONG "\nverify: {rtol: 0, atol: 0}", noisy, 1e-5, "wrong"},
        {"out f32", LONG, reversed, 1, "unordered"},
        {"out f32", LONG "\nverify: {unordered: [y]}", reversed, 1, "right"},
        {"out f32", LONG "\nverify: {unordered: [y]}", one_off, 0.5, "wrong"},
        {"out f32", LONG, dropout, 1, "random"},
        {"out f32", LONG, negated, 1, "wrong"},
        {"out f32", LONG "\nverify: {random: [y]}", dropout, 1, "right"},
        {"out f32", LONG "\nverify: {random: [y]}", scaled, 0.5, "wrong"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        amount = cases[i].amount;
        const char *verdict = judge(cases[i].y, cases[i].more, cases[i].formula);
        if (strcmp(verdict, cases[i].expected) != 0)
            fail_msg("case %zu (%s, %g) is %s, not %s", i, cases[i].y, amount, verdict,
                     cases[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounding_is_right_bugs_are_wrong_and_a_long_sum_is_unsure)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
