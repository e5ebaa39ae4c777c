#include "model/space/space_bounds.h"

#include <math.h>

/* Up to here a double holds integers exactly, and 64-bit arithmetic has not overflowed. */
#define EXACT_LIMIT 0x1p50

static const struct bounds unknown = {-INFINITY, INFINITY, true};

struct bounds_setting {
    const struct expr_env *env;
    uint64_t unbound;
    const struct bounds *open;
};

static struct bounds evaluate(const struct expr *expr, const struct bounds_setting *scene);

static struct bounds between(double low, double high) {
    return low >= -EXACT_LIMIT && high <= EXACT_LIMIT ? (struct bounds){low, high} : unknown;
}

static bool is_known(struct bounds bounds) {
    return bounds.high != INFINITY;
}

static bool is_true(struct bounds bounds) {
    return bounds.low > 0 || bounds.high < 0;
}

static struct bounds truth(bool always, bool never) {
    return between(always, !never);
}

static struct bounds hull(double a, double b, double c, double d) {
    return between(MIN(MIN(a, b), MIN(c, d)), MAX(MAX(a, b), MAX(c, d)));
}

struct bounds bounds_of_value(struct value value) {
    double real = value_as_real(value);
    return between(real, real);
}

struct bounds bounds_join(struct bounds a, struct bounds b) {
    return (struct bounds){MIN(a.low, b.low), MAX(a.high, b.high), a.may_fail || b.may_fail};
}

static struct bounds product(struct bounds a, struct bounds b) {
    return hull(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
}

static struct bounds quotient(struct bounds a, struct bounds b) {
    if (!is_true(b))
        return unknown;
    return hull(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high);
}

/* Wide enough for either rounding, also where the quotient was itself rounded: 1 // 0.1 is 9. */
static struct bounds whole_quotient(struct bounds a, struct bounds b) {
    struct bounds exact = quotient(a, b);
    return between(ceil(exact.low) - 1, floor(exact.high) + 1);
}

static struct bounds binary(enum expr_op op, struct bounds a, struct bounds b) {
    bool apart = a.high < b.low || b.high < a.low;
    bool same = a.low == b.high && a.high == b.low;
    switch (op) {
    case EXPR_LESS:
        return truth(a.high < b.low, a.low >= b.high);
    case EXPR_LESS_EQUAL:
        return truth(a.high <= b.low, a.low > b.high);
    case EXPR_GREATER:
        return binary(EXPR_LESS, b, a);
    case EXPR_GREATER_EQUAL:
        return binary(EXPR_LESS_EQUAL, b, a);
    case EXPR_EQUAL:
        return truth(same, apart);
    case EXPR_NOT_EQUAL:
        return truth(apart, same);
    case EXPR_ADD:
        return between(a.low + b.low, a.high + b.high);
    case EXPR_SUBTRACT:
        return between(a.low - b.high, a.high - b.low);
    case EXPR_MULTIPLY:
        return product(a, b);
    case EXPR_DIVIDE:
        return quotient(a, b);
    case EXPR_FLOOR_DIVIDE:
    case EXPR_CDIV:
        return whole_quotient(a, b);
    case EXPR_ROUND_UP:
        return b.low > 0 ? between(a.low, a.high + b.high) : unknown;
    case EXPR_MODULO:
        return b.low > 0 ? between(0, b.high) : unknown;
    case EXPR_MIN:
        return between(MIN(a.low, b.low), MIN(a.high, b.high));
    case EXPR_MAX:
        return between(MAX(a.low, b.low), MAX(a.high, b.high));
    default:
        return unknown;
    }
}

static struct bounds unary(enum expr_op op, struct bounds a) {
    switch (op) {
    case EXPR_NOT:
        return truth(bounds_are_false(a), is_true(a));
    case EXPR_NEGATE:
        return between(-a.high, -a.low);
    case EXPR_PLUS:
    case EXPR_FLOAT:
        return a;
    case EXPR_ABS:
        return between(MAX(0, MAX(a.low, -a.high)), MAX(-a.low, a.high));
    case EXPR_INT:
    case EXPR_FLOOR:
    case EXPR_CEIL:
        return between(floor(a.low), ceil(a.high));
    default:
        return unknown;
    }
}

/* As in Python, `and` and `or` give the operand that decides them. */
static struct bounds logical(const struct expr *expr, const struct bounds_setting *scene) {
    struct bounds result = {INFINITY, -INFINITY};
    for (unsigned i = 0; i + 1 < expr->count; i++) {
        struct bounds operand = evaluate(expr->operands[i], scene);
        bool is_and = expr->op == EXPR_AND;
        result.may_fail |= operand.may_fail;
        if (is_and ? !is_true(operand) : !bounds_are_false(operand))
            result = bounds_join(result, is_and ? between(0, 0) : operand);
        if (is_and ? bounds_are_false(operand) : is_true(operand))
            return result;
    }
    return bounds_join(result, evaluate(expr->operands[expr->count - 1], scene));
}

static struct bounds conditional(const struct expr *expr, const struct bounds_setting *scene) {
    struct bounds condition = evaluate(expr->operands[0], scene);
    struct bounds result = {INFINITY, -INFINITY, condition.may_fail};
    if (!bounds_are_false(condition))
        result = bounds_join(result, evaluate(expr->operands[1], scene));
    if (!is_true(condition))
        result = bounds_join(result, evaluate(expr->operands[2], scene));
    return result;
}

static struct bounds arithmetic(const struct expr *expr, const struct bounds_setting *scene) {
    struct bounds result = evaluate(expr->operands[0], scene);
    bool may_fail = result.may_fail;
    if (expr->count == 1 && is_known(result))
        result = unary(expr->op, result);
    for (unsigned i = 1; i < expr->count && is_known(result); i++) {
        struct bounds operand = evaluate(expr->operands[i], scene);
        may_fail |= operand.may_fail;
        result = is_known(operand) ? binary(expr->op, result, operand) : unknown;
    }
    result.may_fail |= may_fail;
    return result;
}

static struct bounds exactly(const struct expr *expr, const struct expr_env *env) {
    struct value value;
    struct error ignored;
    return expr_eval(expr, env, &value, &ignored) ? bounds_of_value(value) : unknown;
}

static struct bounds evaluate(const struct expr *expr, const struct bounds_setting *scene) {
    if (!(expr->reads.params & scene->unbound))
        return exactly(expr, scene->env);
    switch (expr->op) {
    case EXPR_PARAM:
        return scene->open[expr->slot];
    case EXPR_AND:
    case EXPR_OR:
        return logical(expr, scene);
    case EXPR_IF:
        return conditional(expr, scene);
    default:
        return arithmetic(expr, scene);
    }
}

struct bounds bounds_of(const struct expr *expr, const struct expr_env *env, uint64_t unbound,
                        const struct bounds *open) {
    return evaluate(expr, &(struct bounds_setting){env, unbound, open});
}
