#include "support/test.h"

#include "model/expr/dtype.h"

#include <math.h>

static unsigned code_of(enum scalar_type type, double number) {
    unsigned code = 0;
    scalar_store(type, number, &code);
    return code;
}

TEST(spellings) {
    static const struct {
        const char *name;
        struct dtype type;
    } cases[] = {
        {"f32", {TYPE_F32, 1}},
        {"unsigned long long", {TYPE_U64, 1}},
        {"std::size_t", {TYPE_U64, 1}},
        {"int8_t", {TYPE_I8, 1}},
        {"int4", {TYPE_I32, 4}},
        {"uchar3", {TYPE_U8, 3}},
        {"__half2", {TYPE_F16, 2}},
        {"__nv_bfloat16", {TYPE_BF16, 1}},
        {"__nv_bfloat162", {TYPE_BF16, 2}},
        {"__nv_fp8_e5m2", {TYPE_E5M2, 1}},
        {"f16x8", {TYPE_F16, 8}},
    };
    struct dtype type;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(dtype_parse(cases[i].name, &type));
        assert_int_equal(type.scalar, cases[i].type.scalar);
        assert_int_equal(type.lanes, cases[i].type.lanes);
    }
    /* NumPy's int8 and float16 must not pass for vectors. */
    static const char *const refused[] = {"", "int8", "float16", "f32x0", "f32x", "long|longlong"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_false(dtype_parse(refused[i], &type));
    assert_string_equal(dtype_suggest("float16"), "f16");
}

TEST(narrow_reals_have_the_standard_codes) {
    assert_int_equal(code_of(TYPE_F16, 1), 0x3c00);
    assert_int_equal(code_of(TYPE_F16, -65504), 0xfbff);
    assert_int_equal(code_of(TYPE_F16, 65520), 0x7c00);
    assert_int_equal(code_of(TYPE_F16, 0x1p-24), 1);
    assert_int_equal(code_of(TYPE_BF16, 3.140625), 0x4049);
    assert_int_equal(code_of(TYPE_BF16, 1e300), 0x7f80);
    assert_int_equal(code_of(TYPE_E4M3, 448), 0x7e);
    assert_int_equal(code_of(TYPE_E4M3, INFINITY), 0x7e);
    assert_int_equal(code_of(TYPE_E4M3, 0x1p-9), 1);
    assert_int_equal(code_of(TYPE_E5M2, 57344), 0x7b);
    assert_true(isinf(scalar_load(TYPE_E5M2, &(unsigned){0x7c})));
    assert_true(isnan(scalar_load(TYPE_E4M3, &(unsigned){0x7f})));
}

TEST(every_narrow_code_round_trips_and_ties_go_to_even) {
    static const enum scalar_type types[] = {TYPE_F16, TYPE_BF16, TYPE_E4M3, TYPE_E5M2};
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        enum scalar_type type = types[i];
        unsigned sign = 1u << (8 * scalar_bytes(type) - 1);
        assert_true(isnan(scalar_load(type, &(unsigned){code_of(type, NAN)})));
        for (unsigned code = 0; isfinite(scalar_load(type, &(unsigned){code + 1})); code++) {
            double low = scalar_load(type, &code), high = scalar_load(type, &(unsigned){code + 1});
            double middle = (low + high) / 2;
            assert_int_equal(code_of(type, -low), sign | code);
            assert_int_equal(code_of(type, nextafter(middle, low)), code);
            assert_int_equal(code_of(type, middle), code + code % 2);
            assert_int_equal(code_of(type, nextafter(middle, high)), code + 1);
        }
    }
}

TEST(integers_round_and_saturate) {
    assert_int_equal(code_of(TYPE_I8, -1000), 0x80);
    assert_int_equal(code_of(TYPE_U8, -1), 0);
    assert_int_equal(code_of(TYPE_U16, 1e9), 0xffff);
    assert_int_equal(code_of(TYPE_I32, 2.5), 2);
    assert_true(scalar_load(TYPE_I16, &(int16_t){-3}) == -3);
    assert_true(scalar_load(TYPE_U32, &(uint32_t){UINT32_MAX}) == UINT32_MAX);
    assert_true(scalar_holds(TYPE_I8, -128) && scalar_holds(TYPE_U8, 255));
    assert_false(scalar_holds(TYPE_I8, 128) || scalar_holds(TYPE_U64, -1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings),
        cmocka_unit_test(narrow_reals_have_the_standard_codes),
        cmocka_unit_test(every_narrow_code_round_trips_and_ties_go_to_even),
        cmocka_unit_test(integers_round_and_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
