#include "support/specs.h"

#include "base/fs.h"
#include "base/text.h"
#include "model/expr/expr.h"

#include <math.h>

/* The value as text, or the error's words. */
static char *outcome_of(const char *text) {
    AUTO_ARENA struct arena arena = {0};
    struct error err = {0};
    struct value value;
    if (!expr_eval_text(text, &arena, &value, &err))
        return xstrdup(error_words(&err));
    struct buf shown = {0};
    value_format(&shown, value);
    return buf_take(&shown);
}

static bool matches_python(const char *text, const char *expected) {
    AUTO_ARENA struct arena arena = {0};
    struct error err = {0};
    struct value value;
    if (!expr_eval_text(text, &arena, &value, &err))
        return text_equal(expected, "error");
    const char *number = expected + strcspn(expected, " ");
    if (value.kind != VALUE_REAL)
        return text_starts(expected, value.kind == VALUE_INT ? "int" : "bool") &&
               value.integer == strtoll(number, NULL, 10);
    double real = strtod(number, NULL);
    bool same = value.real == real && !signbit(value.real) == !signbit(real);
    return text_starts(expected, "float") && (same || (isnan(real) && isnan(value.real)));
}

TEST(random_expressions_give_what_python_gives) {
    const char *path = getenv("EXPR_CASES");
    AUTO_BUF struct buf cases = {0};
    struct error err = {0};
    assert_ok(fs_read(path ? path : "tests/fixtures/expr/python_values.tsv", 1 << 30, &cases, &err),
              err);
    size_t count = 0, wrong = 0;
    for (char *line; (line = buf_next_line(&cases)); count++) {
        const char *text = strsep(&line, "\t");
        if (matches_python(text, line))
            continue;
        AUTO_FREE char *actual = outcome_of(text);
        print_error("%s: Python gives %s, not %s\n", text, line, actual);
        wrong++;
    }
    assert_true(count >= 2000);
    assert_int_equal(wrong, 0);
}

TEST(known_values) {
    static const char *const cases[][2] = {
        {"-7 // 2", "-4"},
        {"-7 % 2", "1"},
        {"1 // 0.1", "9.0"},
        {"-2 ** 2", "-4"},
        {"2 ** 3 ** 2", "512"},
        {"2 ** -1", "0.5"},
        {"6 / 3", "2.0"},
        {"1 < 2 <= 2 > 0", "true"},
        {"3 > 2 > 2", "false"},
        {"0 and 1 // 0", "0"},
        {"1 && 0 || 7", "7"},
        {"1 if 0 else 2 if 0 else 3", "3"},
        {"1 | 2 ^ 7 & 12", "7"},
        {"(6 & 3) == 2", "true"},
        {"9007199254740993 == 9007199254740992.0", "false"},
        {"cdiv(10, 4) + round_up(10, 4)", "15"},
        {"max(1, 3, 2,)", "3"},
        {"log2(1024) + exp(0) + sin(0) + cos(0)", "12.0"},
        {"'row' == \"row\" != 'col'", "true"},
        {"4 in [1, 2] or 'a' not in ()", "true"},
        {"sizeof('float4')", "16"},
        {"(-9223372036854775807 - 1) % -1", "0"},
        {"-1 << 63", "-9223372036854775808"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *actual = outcome_of(cases[i][0]);
        assert_string_equal(actual, cases[i][1]);
    }
}

TEST(errors_show_what_to_write) {
    static const char *const cases[][2] = {
        {"!x", "write 'not x'"},
        {"a ? b : c", "a if condition else b"},
        {"1 & 3 == 1", "write '(a & b) == c' for bits, or 'and'"},
        {"1 < 2 | 2 < 3", "or 'or' between conditions"},
        {"a = 1", "write '=='"},
        {"0.5f", "write 0.5, without"},
        {"010", "write 10, or 0o10"},
        {"0x", "'0x' is not a number"},
        {"\u201crow\u201d", "curly quote"},
        {"cdvi(1, 2)", "did you mean 'cdiv'?"},
        {"cdiv(1)", "cdiv() takes 2 arguments, not 1"},
        {"uniform(0, 1)", "can only fill a buffer"},
        {"1 if 2", "expected 'else' at the end"},
        {"(1 + 2", "expected ')' at the end"},
        {"1 2", "expected an operator, not '2'"},
        {"", "expected a value at the end"},
        {"'open", "not closed"},
        {"1 % 0", "division by zero"},
        {"2 ** 63", "does not fit in 64 bits"},
        {"9223372036854775808", "does not fit in 64 bits"},
        {"(-9223372036854775807 - 1) // -1", "does not fit in 64 bits"},
        {"1 << 4 / 2", "use '//' or int()"},
        {"'row' + 1", "not the token 'row'"},
        {"log2(0)", "no finite value"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *actual = outcome_of(cases[i][0]);
        assert_contains(actual, cases[i][1]);
    }
}

TEST(deep_nesting_names_the_limit) {
    static const char *const units[] = {"(", "-", "not ", "1 + ", "2 ** ", "abs(", "1 if 1 else "};
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        AUTO_BUF struct buf text = {0};
        for (int level = 0; level < 20000; level++)
            buf_puts(&text, units[i]);
        AUTO_FREE char *actual = outcome_of(buf_text(&text));
        assert_contains(actual, "limit of 200 levels");
    }
}

TEST(texts_become_values_without_changing) {
    static const struct {
        const char *text;
        enum value_kind kind;
    } cases[] = {
        {"-12", VALUE_INT},   {"0x10", VALUE_INT},   {"0", VALUE_INT},      {"1e-4", VALUE_REAL},
        {".5", VALUE_REAL},   {"True", VALUE_BOOL},  {"off", VALUE_TOKEN},  {"010", VALUE_TOKEN},
        {"inf", VALUE_TOKEN}, {"1.0f", VALUE_TOKEN}, {"e4m3", VALUE_TOKEN}, {"", VALUE_TOKEN},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(value_of_text(cases[i].text).kind, cases[i].kind);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_expressions_give_what_python_gives),
        cmocka_unit_test(known_values),
        cmocka_unit_test(errors_show_what_to_write),
        cmocka_unit_test(deep_nesting_names_the_limit),
        cmocka_unit_test(texts_become_values_without_changing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
