#include "support/test.h"

#include "model/expr/dtype.h"
#include "platform/inspect.h"

#include <math.h>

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
        cmocka_unit_test(every_narrow_real_decodes_as_its_type_defines),
        cmocka_unit_test(large_integers_must_be_equal),
        cmocka_unit_test(a_checksum_sees_any_byte_and_any_swap_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
