/* Python's arithmetic, except that an integer which leaves 64 bits is an error. */
#include "model/expr/expr_lexer.h"

#include "model/expr/draw.h"
#include "model/expr/dtype.h"

#include <math.h>

/* Values come back in registers, so a failure travels as one more kind of value. */
enum { VALUE_FAILED = VALUE_TOKEN + 1 };
static const struct value failed = {(enum value_kind)VALUE_FAILED};
#define FAIL(err, ...) (error_format(err, ERROR_SPEC, __VA_ARGS__), failed)

/* Keeps what is rare out of the code for integers, which a large space runs many million times. */
#define NOT_INLINED __attribute__((noinline))

static inline bool has_failed(struct value value) {
    return (int)value.kind == VALUE_FAILED;
}

static inline bool is_integer(struct value value) {
    return value.kind == VALUE_INT || value.kind == VALUE_BOOL;
}

static inline bool is_true(struct value value) {
    return is_integer(value) ? value.integer != 0 : value_is_true(value);
}

static NOT_INLINED struct value overflow(enum expr_op op, struct error *err) {
    return FAIL(err, "the result of '%s' does not fit in 64 bits", expr_spellings[op].text);
}

static struct value refuse_token(enum expr_op op, struct value token, struct error *err) {
    return FAIL(err, "'%s' needs a number, not the token '%s'", expr_spellings[op].text,
                token.token);
}

static struct value refuse_real(enum expr_op op, struct error *err) {
    error_set(err, ERROR_SPEC, "'%s' needs integers, not reals", expr_spellings[op].text);
    error_hint(err, "'/' and log2() give reals; use '//' or int()");
    return failed;
}

static struct value real_power(double base, double exponent, struct error *err) {
    bool finite = isfinite(base) && isfinite(exponent);
    if (base == 0 && exponent < 0 && finite)
        return FAIL(err, "division by zero");
    double power = pow(base, exponent);
    if (finite && isnan(power))
        return FAIL(err, "a negative number has no real power of %g", exponent);
    return finite && isinf(power) ? overflow(EXPR_POWER, err) : value_of_real(power);
}

static NOT_INLINED struct value integer_power(int64_t base, int64_t exponent, struct error *err) {
    if (exponent < 0)
        return real_power((double)base, (double)exponent, err);
    int64_t power = 1;
    for (; exponent; exponent >>= 1)
        if ((exponent & 1 && __builtin_mul_overflow(power, base, &power)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return overflow(EXPR_POWER, err);
    return value_of_int(power);
}

/* Rounded once, even where the integers are too long for a double. */
static double exact_quotient(int64_t a, int64_t b) {
    uint64_t top = a < 0 ? -(uint64_t)a : (uint64_t)a, bottom = b < 0 ? -(uint64_t)b : (uint64_t)b;
    if (!top || (top | bottom) >> 53 == 0)
        return (double)a / (double)b;
    int shift = 64 + __builtin_clzll(top);
    unsigned __int128 scaled = (unsigned __int128)top << shift;
    double quotient = ldexp((double)(scaled / bottom | (scaled % bottom != 0)), -shift);
    return (a < 0) != (b < 0) ? -quotient : quotient;
}

static struct value integer_division(enum expr_op op, int64_t a, int64_t b, struct error *err) {
    if (b == 0)
        return FAIL(err, "division by zero");
    if (op == EXPR_DIVIDE)
        return value_of_real(exact_quotient(a, b));
    if (a == INT64_MIN && b == -1) {
        bool fits = op == EXPR_MODULO || op == EXPR_ROUND_UP;
        return fits ? value_of_int(op == EXPR_MODULO ? 0 : a) : overflow(op, err);
    }
    bool is_short = (uint64_t)(a | b) >> 32 == 0; /* many CPUs divide these much faster */
    int64_t quotient = is_short ? (uint32_t)a / (uint32_t)b : a / b, rest = a - quotient * b;
    if (rest && (rest < 0) != (b < 0)) {
        quotient--;
        rest += b;
    }
    if (op == EXPR_FLOOR_DIVIDE || op == EXPR_MODULO)
        return value_of_int(op == EXPR_MODULO ? rest : quotient);
    quotient += rest != 0;
    if (op == EXPR_ROUND_UP && __builtin_mul_overflow(quotient, b, &quotient))
        return overflow(op, err);
    return value_of_int(quotient);
}

static struct value shift(enum expr_op op, int64_t a, int64_t count, struct error *err) {
    if (count < 0)
        return FAIL(err, "cannot shift by a negative count");
    if (op == EXPR_SHIFT_RIGHT || a == 0)
        return value_of_int(a >> MIN(count, 63));
    int64_t shifted = (int64_t)((uint64_t)a << MIN(count, 63));
    return count > 63 || shifted >> count != a ? overflow(op, err) : value_of_int(shifted);
}

static inline struct value integer_binary(enum expr_op op, struct value left, struct value right,
                                          struct error *err) {
    int64_t a = left.integer, b = right.integer, result = 0;
    enum value_kind bitwise = left.kind == right.kind ? left.kind : VALUE_INT;
    switch (op) {
    case EXPR_LESS:
        return value_of_bool(a < b);
    case EXPR_LESS_EQUAL:
        return value_of_bool(a <= b);
    case EXPR_GREATER:
        return value_of_bool(a > b);
    case EXPR_GREATER_EQUAL:
        return value_of_bool(a >= b);
    case EXPR_EQUAL:
        return value_of_bool(a == b);
    case EXPR_NOT_EQUAL:
        return value_of_bool(a != b);
    case EXPR_ADD:
        return __builtin_add_overflow(a, b, &result) ? overflow(op, err) : value_of_int(result);
    case EXPR_SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? overflow(op, err) : value_of_int(result);
    case EXPR_MULTIPLY:
        return __builtin_mul_overflow(a, b, &result) ? overflow(op, err) : value_of_int(result);
    case EXPR_POWER:
        return integer_power(a, b, err);
    case EXPR_BIT_AND:
        return (struct value){bitwise, .integer = a & b};
    case EXPR_BIT_OR:
        return (struct value){bitwise, .integer = a | b};
    case EXPR_BIT_XOR:
        return (struct value){bitwise, .integer = a ^ b};
    case EXPR_SHIFT_LEFT:
    case EXPR_SHIFT_RIGHT:
        return shift(op, a, b, err);
    default:
        return integer_division(op, a, b, err);
    }
}

static double real_modulo(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Not floor(a / b), which can round up to a whole number first: 1 // 0.1 is 9. */
static double real_floor_divide(double a, double b) {
    double rest = fmod(a, b), quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0))
        quotient -= 1;
    if (quotient == 0)
        return copysign(0, a / b);
    return floor(quotient) + (quotient - floor(quotient) > 0.5 ? 1 : 0);
}

static struct value real_binary(enum expr_op op, double a, double b, struct error *err) {
    if (op >= EXPR_BIT_AND)
        return refuse_real(op, err);
    if (op == EXPR_POWER)
        return real_power(a, b, err);
    if (op >= EXPR_DIVIDE && b == 0)
        return FAIL(err, "division by zero");
    switch (op) {
    case EXPR_ADD:
        return value_of_real(a + b);
    case EXPR_SUBTRACT:
        return value_of_real(a - b);
    case EXPR_MULTIPLY:
        return value_of_real(a * b);
    case EXPR_DIVIDE:
        return value_of_real(a / b);
    case EXPR_FLOOR_DIVIDE:
        return value_of_real(real_floor_divide(a, b));
    case EXPR_MODULO:
        return value_of_real(real_modulo(a, b));
    default:
        return value_of_real(-real_floor_divide(-a, b) * (op == EXPR_ROUND_UP ? b : 1));
    }
}

/* Where a real or a token takes part. */
static NOT_INLINED struct value mixed_binary(enum expr_op op, struct value a, struct value b,
                                             struct error *err) {
    if (op == EXPR_EQUAL || op == EXPR_NOT_EQUAL)
        return value_of_bool(value_equal(a, b) == (op == EXPR_EQUAL));
    if (a.kind == VALUE_TOKEN || b.kind == VALUE_TOKEN)
        return refuse_token(op, a.kind == VALUE_TOKEN ? a : b, err);
    if (op >= EXPR_ADD)
        return real_binary(op, value_as_real(a), value_as_real(b), err);
    bool ascends = op == EXPR_LESS || op == EXPR_LESS_EQUAL;
    long double low = value_exact(ascends ? a : b), high = value_exact(ascends ? b : a);
    return value_of_bool(op == EXPR_LESS || op == EXPR_GREATER ? low < high : low <= high);
}

static struct value whole_part(enum expr_op op, struct value a, struct error *err) {
    if (is_integer(a))
        return value_of_int(a.integer);
    double whole = op == EXPR_INT ? trunc(a.real) : op == EXPR_FLOOR ? floor(a.real) : ceil(a.real);
    int64_t integer = 0;
    return value_as_whole(value_of_real(whole), &integer) ? value_of_int(integer)
                                                          : overflow(op, err);
}

static struct value real_function(enum expr_op op, double x, struct error *err) {
    double y = op == EXPR_LOG2   ? log2(x)
               : op == EXPR_SQRT ? sqrt(x)
               : op == EXPR_EXP  ? exp(x)
               : op == EXPR_SIN  ? sin(x)
                                 : cos(x);
    if ((isnan(y) && !isnan(x)) || (isinf(y) && isfinite(x)))
        return FAIL(err, "%s(%g) has no finite value", expr_spellings[op].text, x);
    return value_of_real(y);
}

static struct value size_of(struct value name, struct error *err) {
    struct dtype type;
    if (name.kind != VALUE_TOKEN || !dtype_parse(name.token, &type))
        return FAIL(err, "sizeof() needs a type, such as f32");
    return value_of_int((int64_t)dtype_bytes(type));
}

static struct value unary(enum expr_op op, struct value a, struct error *err) {
    if (op == EXPR_SIZEOF)
        return size_of(a, err);
    if (a.kind == VALUE_TOKEN)
        return refuse_token(op, a, err);
    if (op >= EXPR_LOG2)
        return real_function(op, value_as_real(a), err);
    if (op == EXPR_FLOAT)
        return value_of_real(value_as_real(a));
    if (op >= EXPR_INT)
        return whole_part(op, a, err);
    if (op == EXPR_INVERT)
        return is_integer(a) ? value_of_int(~a.integer) : refuse_real(op, err);
    if (a.kind == VALUE_REAL)
        return value_of_real(op == EXPR_ABS ? fabs(a.real) : op == EXPR_PLUS ? a.real : -a.real);
    if (op == EXPR_PLUS || (op == EXPR_ABS && a.integer >= 0))
        return value_of_int(a.integer);
    return a.integer == INT64_MIN ? overflow(op, err) : value_of_int(-a.integer);
}

static bool need_whole(struct value value, int64_t *out, struct error *err) {
    if (value_as_whole(value, out))
        return true;
    if (value.kind == VALUE_TOKEN)
        return error_set(err, ERROR_SPEC, "the token '%s' is not a number", value.token);
    if (value.real == floor(value.real))
        return error_set(err, ERROR_SPEC, "%g does not fit in 64 bits", value.real);
    error_set(err, ERROR_SPEC, "%.15g is not a whole number", value.real);
    return error_hint(err,
                      "'/' is exact; write 'a // b' to round down or 'cdiv(a, b)' to round up");
}

static struct value evaluate_node(const struct expr *expr, const struct expr_env *env,
                                  struct error *err);

/* Half of all nodes are these leaves, which are not worth a call. */
static inline struct value evaluate(const struct expr *expr, const struct expr_env *env,
                                    struct error *err) {
    if (expr->op == EXPR_PARAM)
        return env->params[expr->slot].values[env->config.index[expr->slot]];
    return expr->op == EXPR_CONSTANT ? expr->constant : evaluate_node(expr, env, err);
}

static struct value evaluate_draw(const struct expr *expr, const struct expr_env *env,
                                  struct error *err) {
    struct value bounds[2];
    for (size_t i = 0; i < 2; i++) {
        bounds[i] = evaluate(expr->operands[i], env, err);
        if (has_failed(bounds[i]))
            return failed;
        if (bounds[i].kind == VALUE_TOKEN)
            return refuse_token(expr->op, bounds[i], err);
    }
    uint64_t stream = draw_stream(env->element.seed, expr->slot), index = env->element.index;
    double a = value_as_real(bounds[0]), b = value_as_real(bounds[1]), drawn = 0;
    if (expr->op == EXPR_UNIFORM)
        return value_of_real(draw_uniform(draw_bits(stream, index), a, b));
    if (expr->op == EXPR_NORMAL) {
        draw_normals(stream, index, 1, a, b, &drawn);
        return value_of_real(drawn);
    }
    int64_t low = 0, high = 0;
    if (!need_whole(bounds[0], &low, err) || !need_whole(bounds[1], &high, err))
        return failed;
    if (low >= high)
        return FAIL(err, "randint(%lld, %lld) has nothing to choose from, as it excludes its end",
                    (long long)low, (long long)high);
    return value_of_int(draw_integer(draw_bits(stream, index), low, high));
}

static struct value evaluate_element(const struct expr *expr, const struct expr_env *env,
                                     struct error *err) {
    struct value value = evaluate(expr->operands[0], env, err);
    int64_t index = 0;
    if (has_failed(value) || !need_whole(value, &index, err) ||
        !env->element.read(env->element.context, expr->slot, index, &value, err))
        return failed;
    return value;
}

/* `in`, min() and max(): each holds its first operand against the others. */
static struct value evaluate_list(const struct expr *expr, const struct expr_env *env,
                                  struct error *err) {
    struct value held = evaluate(expr->operands[0], env, err);
    bool found = false;
    for (unsigned i = 1; i < expr->count && !has_failed(held); i++) {
        struct value other = evaluate(expr->operands[i], env, err);
        if (has_failed(other))
            return failed;
        if (expr->op == EXPR_IN)
            found |= value_equal(held, other);
        else if (held.kind == VALUE_TOKEN || other.kind == VALUE_TOKEN)
            return refuse_token(expr->op, held.kind == VALUE_TOKEN ? held : other, err);
        else if (expr->op == EXPR_MIN ? value_exact(other) < value_exact(held)
                                      : value_exact(other) > value_exact(held))
            held = other;
    }
    return expr->op == EXPR_IN && !has_failed(held) ? value_of_bool(found) : held;
}

static inline __attribute__((always_inline)) struct value
apply_binary(enum expr_op op, struct value a, struct value b, struct error *err) {
    if (is_integer(a) && is_integer(b))
        return integer_binary(op, a, b, err);
    return has_failed(b) ? failed : mixed_binary(op, a, b, err);
}

static bool is_comparison(const struct expr *expr) {
    return expr->op >= EXPR_LESS && expr->op <= EXPR_NOT_EQUAL;
}

/* `low <= x <= high` is the commonest rule, and x the costly part of it, so that is read once. */
static struct value evaluate_and(const struct expr *expr, const struct expr_env *env,
                                 struct error *err) {
    const struct expr *left = expr->operands[0], *right = expr->operands[1];
    if (!is_comparison(left) || !is_comparison(right) || left->operands[1] != right->operands[0]) {
        struct value first = evaluate(left, env, err);
        return has_failed(first) || !is_true(first) ? first : evaluate(right, env, err);
    }
    struct value low = evaluate(left->operands[0], env, err);
    if (has_failed(low))
        return failed;
    struct value middle = evaluate(left->operands[1], env, err);
    struct value first = apply_binary(left->op, low, middle, err);
    if (has_failed(first) || !is_true(first))
        return first;
    return apply_binary(right->op, middle, evaluate(right->operands[1], env, err), err);
}

static struct value evaluate_operation(const struct expr *expr, const struct expr_env *env,
                                       struct error *err) {
    struct value first = evaluate(expr->operands[0], env, err);
    if (has_failed(first))
        return failed;
    switch (expr->op) {
    case EXPR_NOT:
        return value_of_bool(!is_true(first));
    case EXPR_OR:
        return is_true(first) ? first : evaluate(expr->operands[1], env, err);
    case EXPR_IF:
        return evaluate(expr->operands[is_true(first) ? 1 : 2], env, err);
    default:
        return unary(expr->op, first, err);
    }
}

static NOT_INLINED struct value evaluate_other(const struct expr *expr, const struct expr_env *env,
                                               struct error *err) {
    switch (expr->op) {
    case EXPR_SHAPE:
        return env->shape[expr->slot];
    case EXPR_DEVICE:
        return value_of_int(expr->slot == DEVICE_ARCH       ? env->device.arch
                            : expr->slot == DEVICE_SM_COUNT ? env->device.sm_count
                                                            : env->device.max_shared);
    case EXPR_TIME:
        return value_of_real(env->time_ms);
    case EXPR_INDEX:
        return value_of_int(env->element.index);
    case EXPR_ELEMENT:
        return evaluate_element(expr, env, err);
    case EXPR_UNIFORM:
    case EXPR_NORMAL:
    case EXPR_RANDINT:
        return evaluate_draw(expr, env, err);
    case EXPR_AND:
        return evaluate_and(expr, env, err);
    case EXPR_IN:
    case EXPR_MIN:
    case EXPR_MAX:
        return evaluate_list(expr, env, err);
    default:
        return evaluate_operation(expr, env, err);
    }
}

static struct value evaluate_node(const struct expr *expr, const struct expr_env *env,
                                  struct error *err) {
    if (expr->op < EXPR_LESS || expr->op > EXPR_SHIFT_RIGHT)
        return evaluate_other(expr, env, err);
    struct value first = evaluate(expr->operands[0], env, err);
    if (has_failed(first))
        return failed;
    return apply_binary(expr->op, first, evaluate(expr->operands[1], env, err), err);
}

static const struct expr_env nowhere;

bool expr_eval(const struct expr *expr, const struct expr_env *env, struct value *out,
               struct error *err) {
    struct value value = evaluate(expr, env ? env : &nowhere, err);
    if (has_failed(value))
        return false;
    *out = value;
    return true;
}

bool expr_test(const struct expr *expr, const struct expr_env *env, bool *truth,
               struct error *err) {
    struct value value;
    if (!expr_eval(expr, env, &value, err))
        return false;
    *truth = is_true(value);
    return true;
}

bool expr_whole(const struct expr *expr, const struct expr_env *env, int64_t *out,
                struct error *err) {
    struct value value;
    return expr_eval(expr, env, &value, err) && need_whole(value, out, err);
}

static bool holds_real(const struct expr *expr, const struct expr_env *env, struct error *err) {
    if (!expr->count)
        return evaluate(expr, env, err).kind == VALUE_REAL;
    if (expr->op == EXPR_FLOAT || (expr->op >= EXPR_SQRT && expr->op <= EXPR_COS))
        return true;
    for (unsigned i = expr->op == EXPR_IF; i < expr->count; i++)
        if (holds_real(expr->operands[i], env, err))
            return true;
    return false;
}

bool expr_settle(const struct expr *expr, const struct expr_env *env, struct value *out,
                 struct error *err) {
    if (!expr_eval(expr, env, out, err))
        return false;
    int64_t whole = 0;
    if (out->kind == VALUE_REAL && value_as_whole(*out, &whole) &&
        !holds_real(expr, env ? env : &nowhere, err))
        *out = value_of_int(whole);
    return true;
}
