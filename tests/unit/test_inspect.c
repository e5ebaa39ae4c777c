#include "support/test.h"

#include "base/rng.h"
#include "measure/tolerance.h"
#include "platform/inspect.h"

#include <math.h>

enum { COUNT = 512, TERMS = 4096 };
static const struct verify_rules by_type = {.rtol = NAN, .atol = NAN};

static struct inspection compare_floats(const float *got, const float *wanted) {
    AUTO_FREE struct magnitudes *seen = xcalloc(1, sizeof *seen);
    for (size_t i = 0; i < COUNT; i++)
        magnitudes_add(seen, wanted[i]);
    struct tolerance tolerance = tolerance_for(TYPE_F32, magnitudes_scale(seen), &by_type);
    struct inspection how = {
        (uintptr_t)got, (uintptr_t)wanted, COUNT, UINT32_MAX, tolerance.rtol,
        tolerance.atol, INSPECT_COMPARE,   4,     23,         .is_poisoned = true};
    inspect_part(&how, 0, 1);
    return how;
}

static void sum_both_ways(double scale, float *forward, float *backward) {
    struct rng rng = {7};
    for (size_t i = 0; i < COUNT; i++) {
        float terms[TERMS];
        forward[i] = backward[i] = 0;
        for (size_t k = 0; k < TERMS; k++)
            forward[i] += terms[k] = (float)(scale * (2 * rng_unit(&rng) - 1));
        for (size_t k = TERMS; k--;)
            backward[i] += terms[k];
    }
}

TEST(a_reordered_sum_passes_and_one_wrong_element_does_not_at_any_scale) {
    static const double scales[] = {1e-20, 1, 1e20};
    for (size_t i = 0; i < ARRAY_LEN(scales); i++) {
        float forward[COUNT], backward[COUNT];
        sum_both_ways(scales[i], forward, backward);
        assert_memory_not_equal(forward, backward, sizeof forward);
        assert_int_equal(compare_floats(backward, forward).differing, 0);
        backward[300] += (float)(0.1 * scales[i]); /* a small one of its terms, counted twice */
        assert_int_equal(compare_floats(backward, forward).differing, 1);
        assert_int_equal(compare_floats(backward, forward).first, 300);
    }
}

TEST(huge_values_do_not_excuse_errors_in_the_others) {
    float wanted[COUNT], got[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        got[i] = wanted[i] = i % 2 ? -1e30F : 1;
    got[10] = 1.01F;
    assert_int_equal(compare_floats(got, wanted).differing, 1);
}

TEST(nan_and_infinity_agree_only_with_themselves) {
    float wanted[COUNT] = {NAN, NAN, 1, INFINITY, INFINITY, INFINITY, NAN};
    float got[COUNT] = {-NAN, 1, NAN, INFINITY, -INFINITY, 3e38F};
    memset(&got[6], 0xff, sizeof got[6]); /* unwritten, where a NaN was computed */
    struct inspection found = compare_floats(got, wanted);
    assert_int_equal(found.differing, 5);
    assert_int_equal(found.first, 1);
}

TEST(every_narrow_real_decodes_as_its_type_defines) {
    static const struct {
        enum scalar_type type;
        int bytes, mantissa_bits;
    } types[] = {{TYPE_F16, 2, 10}, {TYPE_BF16, 2, 7}, {TYPE_E4M3, 1, 3}, {TYPE_E5M2, 1, 2}};
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        struct inspection how = {.bytes = types[i].bytes, .mantissa_bits = types[i].mantissa_bits};
        for (uint32_t bits = 0; bits < 1U << 8 * how.bytes; bits++) {
            double value = inspect_value(&how, bits), defined = scalar_load(types[i].type, &bits);
            assert_true(isnan(defined) ? isnan(value) : value == defined);
        }
    }
}

TEST(large_integers_must_be_equal) {
    struct inspection how = {.bytes = 8};
    assert_false(inspect_agree(&how, 1ULL << 60, (1ULL << 60) + 1));
}

static inspect_word checksum(const void *bytes, size_t count, inspect_word parts) {
    struct inspection how = {.data = (uintptr_t)bytes, .count = count, .kind = INSPECT_CHECKSUM};
    for (inspect_word start = 0; start < parts; start++)
        inspect_part(&how, start, parts);
    return how.sum;
}

TEST(a_checksum_sees_any_byte_and_any_swap_however_it_is_split) {
    uint64_t words[6] = {1, 2, 3, 4, 5, 6};
    unsigned char *bytes = (unsigned char *)words;
    inspect_word whole = checksum(bytes, 43, 1);
    assert_int_equal(checksum(bytes, 43, 7), whole);
    for (size_t i = 0; i < 43; i++) {
        bytes[i] ^= 0x80;
        assert_int_not_equal(checksum(bytes, 43, 1), whole);
        bytes[i] ^= 0x80;
    }
    words[0] = 2, words[1] = 1;
    assert_int_not_equal(checksum(bytes, 43, 1), whole);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reordered_sum_passes_and_one_wrong_element_does_not_at_any_scale),
        cmocka_unit_test(huge_values_do_not_excuse_errors_in_the_others),
        cmocka_unit_test(nan_and_infinity_agree_only_with_themselves),
        cmocka_unit_test(every_narrow_real_decodes_as_its_type_defines),
        cmocka_unit_test(large_integers_must_be_equal),
        cmocka_unit_test(a_checksum_sees_any_byte_and_any_swap_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
