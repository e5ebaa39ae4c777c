#include "support/specs.h"

#include "base/rng.h"
#include "executor/native/fingerprint.h"

#include <math.h>

/* A kernel's buffers on the CPU, with the tests in the kernel's place. `y` is the first. */
struct rig {
    struct problem *problem;
    struct plan *plan;
    struct workspace workspace;
};

static void rig_release(struct rig *rig) {
    workspace_release(&rig->workspace);
    plan_free(rig->plan);
    problem_free(rig->problem);
}

typedef double answer_at(size_t index);

static void rig_run(struct rig *rig, const char *type, size_t count, const char *more,
                    answer_at *answer) {
    AUTO_FREE char *spec = xprintf("args:\n  y: out %s[%zu]\n%s", type, count, more);
    struct error err;
    rig->problem = problem_of_spec(spec);
    rig->plan = plan_in(rig->problem, NULL, PLAN_KERNEL);
    rig->workspace = (struct workspace){&cpu_platform};
    assert_true(workspace_seal(&rig->workspace, rig->plan, &err));
    enum scalar_type scalar = rig->plan->buffers[0].type.scalar;
    char *y = (char *)rig->workspace.buffers[0]; /* NOLINT(performance-no-int-to-ptr) */
    for (size_t i = 0; i < count; i++)
        scalar_store(scalar, answer(i), y + i * scalar_bytes(scalar));
}

/* Through its text, as a baseline goes. */
static json_t *print_of(const char *type, size_t count, const char *more, answer_at *answer) {
    __attribute__((cleanup(rig_release))) struct rig rig = {0};
    AUTO_JSON json_t *print = NULL;
    struct error err;
    rig_run(&rig, type, count, more, answer);
    assert_true(fingerprint_take(&rig.workspace, rig.plan, &print, &err));
    AUTO_FREE char *text = json_canonical(print);
    return json_loads(text, 0, NULL);
}

static char message[256];

static const char *held_to(const json_t *print, const char *type, size_t count, const char *more,
                           answer_at *answer) {
    __attribute__((cleanup(rig_release))) struct rig rig = {0};
    AUTO_BUF struct buf difference = {0};
    enum answer_status status;
    struct error err;
    rig_run(&rig, type, count, more, answer);
    assert_true(fingerprint_compare(print, &rig.workspace, rig.plan, &status, &difference, &err));
    snprintf(message, sizeof message, "%s", buf_text(&difference));
    return answer_status_names[status];
}

static const char *verdict(const char *type, size_t count, const char *more, answer_at *before,
                           answer_at *after) {
    AUTO_JSON json_t *print = print_of(type, count, more, before);
    return held_to(print, type, count, more, after);
}

enum { COUNT = 1 << 16, SPOT = 40001 };
static double shift; /* of `shifted`, as a share of each value */

static double plain(size_t i) {
    return 4 * rng_unit(&(struct rng){i}) - 2;
}
static double shifted(size_t i) {
    return plain(i) * (1 + shift);
}
static double jittered(size_t i) {
    return plain(i) * (1 + (rng_mix(i) & 1 ? shift : -shift));
}
static double offset(size_t i) {
    return plain(i) + shift;
}
static double swapped(size_t i) {
    return plain(i == SPOT ? i + 1 : i == SPOT + 1 ? i - 1 : i);
}
static double one_wrong(size_t i) {
    return plain(i) + (i == SPOT);
}
static double one_nan(size_t i) {
    return i == SPOT ? NAN : plain(i);
}
static double stretch_lost(size_t i) {
    return i - SPOT < 2048 ? 0 : plain(i);
}
static double masked(size_t i) {
    return i % 4 ? plain(i) : -3e38;
}
static double masked_one_wrong(size_t i) {
    return masked(i) + (i == SPOT);
}
static double large(size_t i) {
    return (double)(i + 100000000);
}
static double large_one_off(size_t i) {
    return large(i) + (i == SPOT);
}
static double zero(size_t i) {
    return i % 2 ? 0.0 : -0.0;
}

TEST(differences_up_to_the_tolerance_pass_in_every_type) {
    static const struct {
        const char *type;
        double shift; /* with the rounding to the type, just within it */
    } cases[] = {{"f64", 1e-11}, {"f32", 1e-4}, {"f16", 4e-3}, {"bf16", 2e-2}, {"e4m3", 0.05}};
    static const size_t counts[] = {1, 33, 1000, COUNT};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        shift = cases[i].shift;
        for (size_t k = 0; k < ARRAY_LEN(counts); k++) {
            assert_string_equal(verdict(cases[i].type, counts[k], "", plain, shifted), "same");
            assert_string_equal(verdict(cases[i].type, counts[k], "", plain, jittered), "same");
        }
    }
}

TEST(three_for_two_is_noticed_in_every_type) {
    static const char *const types[] = {"f64", "f32", "f16", "bf16", "e4m3", "e5m2", "i32", "i8"};
    shift = 0.5;
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        assert_string_equal(verdict(types[i], COUNT, "", plain, shifted), "changed");
}

TEST(a_partly_wrong_or_permuted_output_is_noticed_and_located) {
    assert_string_equal(verdict("f32", COUNT, "", plain, one_wrong), "changed");
    assert_non_null(strstr(message, "between y[39936] and y[40959]"));
    assert_string_equal(verdict("f32", COUNT, "", plain, swapped), "changed");
    assert_string_equal(verdict("bf16", COUNT, "", plain, one_nan), "changed");
    assert_string_equal(verdict("bf16", COUNT, "", plain, stretch_lost), "changed");
    assert_string_equal(verdict("f32", COUNT, "", masked, masked_one_wrong), "changed");
    assert_string_equal(verdict("i32", COUNT, "", large, large_one_off), "changed");
    assert_string_equal(verdict("f32", COUNT, "", zero, plain), "changed");
}

TEST(nans_and_zeros_agree_with_themselves) {
    assert_string_equal(verdict("f32", COUNT, "", one_nan, one_nan), "same");
    assert_string_equal(verdict("f32", COUNT, "verify: {rtol: 0, atol: 0}", zero, zero), "same");
}

TEST(todays_tolerance_decides) {
    AUTO_JSON json_t *print = print_of("f32", COUNT, "", plain);
    shift = 0.009;
    assert_string_equal(held_to(print, "f32", COUNT, "", shifted), "changed");
    assert_string_equal(held_to(print, "f32", COUNT, "verify: {rtol: 0.01}", shifted), "same");
    assert_string_equal(held_to(print, "f32", COUNT, "verify: {rtol: 0, atol: 0.01}", offset),
                        "same");
    assert_string_equal(held_to(print, "f32", COUNT, "verify: {mismatches: 1}", one_wrong), "same");
    shift = 0.5;
    assert_string_equal(held_to(print, "f32", COUNT, "verify: {mismatches: 100}", shifted),
                        "changed");
    assert_string_equal(held_to(print, "f32", COUNT, "verify: {values: {y: 1}}", shifted), "same");
}

TEST(partial_results_are_compared_by_their_sum) {
    const char *rule = "verify: {reduce: {y: sum}}";
    assert_string_equal(verdict("f32", COUNT, rule, plain, swapped), "same");
    assert_string_equal(verdict("f32", COUNT, rule, plain, one_wrong), "changed");
}

TEST(other_inputs_or_outputs_or_a_damaged_fingerprint_cannot_be_compared) {
    AUTO_JSON json_t *print = print_of("f32", 99, "  x: in f32[4]\n  a: f32 = 2", plain);
    shift = 0.5;
    static const char *const others[] = {"  x: in f32[4] = 1\n  a: f32 = 2",
                                         "  x: in f32[4]\n  a: f32 = 3"};
    for (size_t i = 0; i < ARRAY_LEN(others); i++) {
        assert_string_equal(held_to(print, "f32", 99, others[i], plain), "same");
        assert_string_equal(held_to(print, "f32", 99, others[i], shifted), "incomparable");
        assert_non_null(strstr(message, "inputs have changed"));
    }
    assert_string_equal(held_to(print, "f16", 99, "", plain), "incomparable");
    assert_string_equal(message, "'y' is f16[99], and was f32[99]");
    json_set_text(json_array_get(json_object_get(print, "outputs"), 0), "sums", "12");
    assert_string_equal(held_to(print, "f32", 99, "", plain), "incomparable");
    json_set_int(print, "version", 2);
    assert_string_equal(held_to(print, "f32", 99, "", plain), "incomparable");
}

/* Committed baselines hold these. */
TEST(a_fingerprint_keeps_its_form) {
    AUTO_JSON json_t *print = print_of("f32", 999, "  x: in f32[4]\n  a: f32 = 2", plain);
    assert_string_equal(json_digest(print).hex,
                        "3c8d6c6845ef40de70d6617842f5b2ae06b81afa521ae93a51c9804f16b541ec");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(differences_up_to_the_tolerance_pass_in_every_type),
        cmocka_unit_test(three_for_two_is_noticed_in_every_type),
        cmocka_unit_test(a_partly_wrong_or_permuted_output_is_noticed_and_located),
        cmocka_unit_test(nans_and_zeros_agree_with_themselves),
        cmocka_unit_test(todays_tolerance_decides),
        cmocka_unit_test(partial_results_are_compared_by_their_sum),
        cmocka_unit_test(other_inputs_or_outputs_or_a_damaged_fingerprint_cannot_be_compared),
        cmocka_unit_test(a_fingerprint_keeps_its_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
