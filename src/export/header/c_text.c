#include "export/header/c_text.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

void c_string(struct buf *into, const char *text) {
    buf_putc(into, '"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~')
            buf_printf(into, "\\%03o", *at);
        else /* two question marks may start a trigraph */
            buf_printf(into, strchr("\"\\?", *at) ? "\\%c" : "%c", *at);
    }
    buf_putc(into, '"');
}

static void c_number(struct buf *into, struct value number) {
    if (number.kind == VALUE_REAL && isnan(number.real))
        buf_puts(into, "(1e308 * 10 * 0)");
    else if (number.kind == VALUE_REAL && isinf(number.real))
        buf_puts(into, number.real > 0 ? "(1e308 * 10)" : "(-1e308 * 10)");
    else if (number.kind == VALUE_REAL)
        value_format(into, number);
    else if (number.integer == INT64_MIN)
        buf_puts(into, "TUNECTL1_MIN");
    else
        value_format(into, value_of_int(number.integer));
}

static bool is_keyword(const char *name) {
    static const char keywords[] =
        "NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char class "
        "compl concept const const_cast consteval constexpr constinit continue decltype default "
        "delete do double dynamic_cast else enum explicit export extern false float for friend "
        "goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or "
        "or_eq private protected public register reinterpret_cast requires restrict return short "
        "signed sizeof static static_assert static_cast struct switch template this thread_local "
        "throw true try typedef typeid typename typeof union unsigned using virtual void volatile "
        "wchar_t while xor xor_eq";
    return text_is_any(name, keywords);
}

char *c_name(const char *text) {
    struct buf name = {0};
    if (!*text || isdigit((unsigned char)*text))
        buf_putc(&name, '_');
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || *text == '_')
            buf_putc(&name, *text);
        else if (!name.length || name.data[name.length - 1] != '_')
            buf_putc(&name, '_');
    }
    if (is_keyword(buf_text(&name)))
        buf_putc(&name, '_');
    return buf_take(&name);
}

static bool stays_in_place(const char *text) {
    char quote = 0;
    int brackets = 0;
    for (const char *at = text; *at && brackets >= 0; at++) {
        if (iscntrl((unsigned char)*at) || strncmp(at, "??", 2) == 0)
            return false;
        if (quote && *at == '\\' && at[1] && !iscntrl((unsigned char)at[1]))
            at++;
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote ^= *at;
        else if (!quote && (strchr("\\#", *at) || (*at == '/' && (at[1] == '/' || at[1] == '*'))))
            return false;
        else if (!quote)
            brackets += (*at == '(') - (*at == ')');
    }
    return !quote && !brackets;
}

bool c_code(struct buf *into, const char *text, struct error *err) {
    if (!stays_in_place(text)) {
        error_set(err, ERROR_SPEC, "'%.200s' cannot stand in a macro of the header", text);
        return error_hint(err, "use a value without comments, line breaks, '#', or an open quote "
                               "or bracket; or export with --format json");
    }
    buf_puts(into, text);
    return true;
}

void c_field_admit(struct c_field *field, struct value value) {
    field->tokens |= value.kind == VALUE_TOKEN;
    field->reals |= value.kind == VALUE_REAL;
    field->integers |= value.kind == VALUE_INT || value.kind == VALUE_BOOL;
}

void c_field_declare(struct buf *into, const struct c_field *field) {
    AUTO_FREE char *name = c_name(field->name);
    const char *type = field->tokens ? "const char *" : field->reals ? "double " : "long long ";
    buf_printf(into, "    %s%s;\n", type, name);
}

void c_field_value(struct buf *into, const struct c_field *field, const struct value *value) {
    AUTO_BUF struct buf text = {0};
    if (!value) {
        buf_puts(into, field->tokens ? "NULL" : "0");
    } else if (field->tokens) {
        value_format(&text, *value);
        c_string(into, buf_text(&text));
    } else {
        c_number(into, field->reals ? value_of_real(value_as_real(*value)) : *value);
    }
}

void c_field_read(struct buf *into, const struct c_field *field, const char *owner) {
    AUTO_FREE char *name = c_name(field->name);
    const char *form = field->tokens     ? "tunectl1_token(%s->%s)"
                       : !field->reals   ? "tunectl1_int(%s->%s)"
                       : field->integers ? "tunectl1_whole_if_it_is(tunectl1_real(%s->%s))"
                                         : "tunectl1_real(%s->%s)";
    buf_printf(into, form, owner, name);
}

bool c_expr_varies(const struct expr *expr) {
    return expr->reads.shape || expr->reads.device;
}

void c_expr_folded(struct buf *into, const struct expr *expr, const struct c_scope *scope) {
    struct value value;
    struct error ignored;
    if (!expr_eval(expr, scope->env, &value, &ignored)) {
        buf_puts(into, "tunectl1_failed(");
    } else if (value.kind == VALUE_TOKEN) {
        buf_puts(into, "tunectl1_token(");
        c_string(into, value.token);
    } else {
        buf_puts(into, value.kind == VALUE_REAL ? "tunectl1_real(" : "tunectl1_int(");
        c_number(into, value);
    }
    buf_putc(into, ')');
}

static const char *const functions[] = {
    [EXPR_NOT] = "not",
    [EXPR_AND] = "and",
    [EXPR_OR] = "or",
    [EXPR_IF] = "if",
    [EXPR_LESS] = "lt",
    [EXPR_LESS_EQUAL] = "le",
    [EXPR_GREATER] = "gt",
    [EXPR_GREATER_EQUAL] = "ge",
    [EXPR_EQUAL] = "eq",
    [EXPR_NOT_EQUAL] = "ne",
    [EXPR_ADD] = "add",
    [EXPR_SUBTRACT] = "sub",
    [EXPR_MULTIPLY] = "mul",
    [EXPR_DIVIDE] = "div",
    [EXPR_FLOOR_DIVIDE] = "floor_div",
    [EXPR_MODULO] = "mod",
    [EXPR_POWER] = "pow",
    [EXPR_CDIV] = "cdiv",
    [EXPR_ROUND_UP] = "round_up",
    [EXPR_BIT_AND] = "bit_and",
    [EXPR_BIT_OR] = "bit_or",
    [EXPR_BIT_XOR] = "bit_xor",
    [EXPR_SHIFT_LEFT] = "shl",
    [EXPR_SHIFT_RIGHT] = "shr",
    [EXPR_MIN] = "min",
    [EXPR_MAX] = "max",
    [EXPR_NEGATE] = "neg",
    [EXPR_PLUS] = "plus",
    [EXPR_INVERT] = "invert",
    [EXPR_ABS] = "abs",
    [EXPR_INT] = "trunc",
    [EXPR_FLOAT] = "float",
    [EXPR_FLOOR] = "floor",
    [EXPR_CEIL] = "ceil",
    [EXPR_LOG2] = "log2",
    [EXPR_SQRT] = "sqrt",
    [EXPR_EXP] = "exp",
    [EXPR_SIN] = "sin",
    [EXPR_COS] = "cos",
    [EXPR_SIZEOF] = "sizeof",
};

static bool is_constant_integer(const struct expr *expr, const struct c_scope *scope,
                                int64_t least) {
    struct value value;
    struct error ignored;
    return !c_expr_varies(expr) && expr_eval(expr, scope->env, &value, &ignored) &&
           (value.kind == VALUE_INT || value.kind == VALUE_BOOL) && value.integer >= least;
}

/* It errs towards true, which only costs the program -lm. */
static bool may_be_real(const struct expr *expr, const struct c_scope *scope) {
    if (!c_expr_varies(expr))
        return !is_constant_integer(expr, scope, INT64_MIN);
    if (expr->op == EXPR_SHAPE)
        return scope->shape[expr->slot].reals;
    if (expr->op == EXPR_DIVIDE || expr->op == EXPR_FLOAT ||
        (expr->op >= EXPR_LOG2 && expr->op <= EXPR_COS) ||
        (expr->op == EXPR_POWER && !is_constant_integer(expr->operands[1], scope, 0)))
        return true;
    for (unsigned i = 0; i < expr->count; i++)
        if (may_be_real(expr->operands[i], scope))
            return true;
    return false;
}

/* Joins operands `first` up to `end` two at a time, in a balanced tree so that it stays shallow. */
static void append_list(struct buf *into, const struct expr *expr, unsigned first, unsigned end,
                        struct c_scope *scope) {
    bool is_membership = expr->op == EXPR_IN;
    if (end - first > 1) {
        buf_printf(into, "tunectl1_%s(", functions[is_membership ? EXPR_BIT_OR : expr->op]);
        append_list(into, expr, first, (first + end) / 2, scope);
        buf_puts(into, ", ");
        append_list(into, expr, (first + end) / 2, end, scope);
        buf_putc(into, ')');
    } else if (is_membership) {
        buf_puts(into, "tunectl1_eq(");
        c_expr(into, expr->operands[0], scope);
        buf_puts(into, ", ");
        if (first < end)
            c_expr(into, expr->operands[first], scope);
        else
            buf_puts(into, "tunectl1_token(\"\\n\")"); /* an empty list: no token is this */
        buf_putc(into, ')');
    } else {
        c_expr(into, expr->operands[first], scope);
    }
}

static void append_call(struct buf *into, const struct expr *expr, struct c_scope *scope) {
    bool whole_power = expr->op == EXPR_POWER && !may_be_real(expr, scope);
    scope->needs_maths |=
        (expr->op == EXPR_POWER && !whole_power) || (expr->op >= EXPR_LOG2 && expr->op <= EXPR_COS);
    scope->needs_types |= expr->op == EXPR_SIZEOF;
    buf_printf(into, "tunectl1_%s(", whole_power ? "whole_pow" : functions[expr->op]);
    for (unsigned i = 0; i < expr->count; i++) {
        buf_puts(into, i ? ", " : "");
        c_expr(into, expr->operands[i], scope);
    }
    if (expr->op == EXPR_SIZEOF)
        buf_printf(into, ", %s_types_", scope->prefix);
    buf_putc(into, ')');
}

void c_expr(struct buf *into, const struct expr *expr, struct c_scope *scope) {
    static const char *const device_fields[] = {
        [DEVICE_ARCH] = "arch", [DEVICE_SM_COUNT] = "sm_count", [DEVICE_MAX_SHARED] = "max_shared"};
    if (!c_expr_varies(expr))
        c_expr_folded(into, expr, scope);
    else if (expr->op == EXPR_SHAPE)
        c_field_read(into, &scope->shape[expr->slot], "shape");
    else if (expr->op == EXPR_DEVICE)
        buf_printf(into, "tunectl1_int(device->%s)", device_fields[expr->slot]);
    else if (expr->op == EXPR_IN || expr->op == EXPR_MIN || expr->op == EXPR_MAX)
        append_list(into, expr, expr->op == EXPR_IN, expr->count, scope);
    else
        append_call(into, expr, scope);
}
