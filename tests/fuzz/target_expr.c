/* One expression, over parameters A and B, a shape's N and T, the device, and a fill's i and x[].
 */
#include "fuzz.h"

#include "base/text.h"
#include "model/expr/expr.h"

static bool resolve(void *arena, const char *name, bool subscripted, const struct expr **out,
                    struct error *err) {
    static const struct {
        const char *name;
        enum expr_op op;
        unsigned slot;
    } names[] = {
        {"A", EXPR_PARAM, 0},   {"B", EXPR_PARAM, 1},
        {"N", EXPR_SHAPE, 0},   {"T", EXPR_SHAPE, 1},
        {"i", EXPR_INDEX, 0},   {"device.arch", EXPR_DEVICE, DEVICE_ARCH},
        {"x", EXPR_ELEMENT, 0}, {"time_ms", EXPR_TIME, 0},
    };
    (void)err;
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (text_equal(name, names[i].name) && subscripted == (names[i].op == EXPR_ELEMENT))
            *out = expr_leaf(arena, names[i].op, names[i].slot, names[i].name);
    return true;
}

static bool read_element(const void *context, size_t buffer, int64_t index, struct value *out,
                         struct error *err) {
    (void)context, (void)buffer;
    *out = value_of_real((double)index / 2);
    return index >= 0 || error_set(err, ERROR_SPEC, "no such element");
}

static void evaluate(const struct expr *expr, const struct expr_env *env) {
    struct value value, settled;
    struct error err = {0};
    bool truth = false;
    int64_t whole = 0;
    if (!expr_eval(expr, env, &value, &err)) {
        check_refusal(&err);
        return;
    }
    AUTO_BUF struct buf text = {0};
    value_format(&text, value);
    assert_ok(expr_test(expr, env, &truth, &err), err);
    assert_int_equal(truth, value_is_true(value));
    assert_ok(expr_settle(expr, env, &settled, &err), err);
    assert_int_equal(value_is_true(settled), truth);
    if (expr_whole(expr, env, &whole, &err))
        assert_true(value_equal(value_of_int(whole), value));
}

void fuzz_expr(struct input input) {
    AUTO_ARENA struct arena arena = {0};
    unsigned draws = 0;
    const struct expr_scope scope = {&arena, resolve, &arena, true, &draws};
    const struct expr *expr = NULL;
    struct error err = {0};
    if (!expr_parse(input.bytes, &scope, &expr, &err)) {
        check_refusal(&err);
        return;
    }
    AUTO_BUF struct buf canonical = {0};
    expr_format(&canonical, expr);
    assert_true(canonical.length > 0);

    struct value values[] = {
        value_of_int(64),     value_of_int(0),         value_of_int(-1),    value_of_int(INT64_MIN),
        value_of_real(1e308), value_of_int(INT64_MAX), value_of_bool(true), value_of_token("half")};
    const struct param params[] = {{"A", .values = values}, {"B", .values = values}};
    struct expr_env env = {params, .device = {90, 132, 232448},
                           .shape = {value_of_int(4096), value_of_token("float")}, .time_ms = 0.25,
                           .element = {7, 1, read_element}};
    for (size_t a = 0; a < ARRAY_LEN(values); a++) {
        env.config = (struct config){{a, (a + ARRAY_LEN(values) - 1) % ARRAY_LEN(values)}};
        evaluate(expr, &env);
    }
}
