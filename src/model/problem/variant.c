#include "model/problem/variant.h"

#include "base/text.h"

#include <math.h>

const struct variant *variant_of(const struct problem *problem, const struct config *config) {
    const struct problem_parts *parts = problem->parts;
    return &parts->variants[parts->variant_count > 1 ? config->index[0] : 0];
}

const struct parsed_step *variant_step(const struct variant *variant, size_t index) {
    if (index < variant->steps.count)
        return &variant->steps.items[index];
    index -= variant->steps.count;
    return index < variant->reference.count ? &variant->reference.items[index] : NULL;
}

static const char *type_in_code(const char *token, enum language language) {
    static const char *const in_c[] = {
        [TYPE_BOOL] = "_Bool",         [TYPE_F16] = "_Float16",       [TYPE_BF16] = "__bf16",
        [TYPE_E4M3] = "unsigned char", [TYPE_E5M2] = "unsigned char",
    };
    struct dtype type;
    if (!dtype_parse(token, &type) || !text_equal(token, scalar_name(type.scalar)))
        return token;
    return language == LANGUAGE_C && in_c[type.scalar] ? in_c[type.scalar]
                                                       : scalar_cuda_name(type.scalar);
}

void value_spell(struct buf *into, struct value value, enum spelling spelling,
                 enum language language) {
    if (value.kind == VALUE_BOOL && language == LANGUAGE_C && spelling != SPELL_PLAIN)
        value_format(into, value_of_int(value.integer));
    else if (value.kind == VALUE_TOKEN && spelling == SPELL_CODE)
        buf_puts(into, type_in_code(value.token, language));
    else if (value.kind == VALUE_REAL && !isfinite(value.real) && spelling == SPELL_CODE)
        buf_printf(into, "(%d.0 / 0.0)", COMPARE(value.real, 0));
    else
        value_format(into, value);
}

bool pattern_expand(struct buf *into, const struct text_pattern *pattern,
                    const struct expr_env *env, enum spelling spelling, enum language language,
                    struct error *err) {
    for (size_t i = 0; i < pattern->count; i++) {
        const struct expr *expr = pattern->pieces[i].expr;
        struct value value;
        if (!expr)
            buf_puts(into, pattern->pieces[i].text);
        else if (expr->op == EXPR_PARAM && spelling == SPELL_FLAG)
            buf_puts(into, env->params[expr->slot].texts[env->config.index[expr->slot]]);
        else if (expr_settle(expr, env, &value, err))
            value_spell(into, value, spelling, language);
        else
            return false;
    }
    return true;
}

void pattern_format(struct buf *into, const struct text_pattern *pattern) {
    for (size_t i = 0; i < pattern->count; i++) {
        if (pattern->pieces[i].text) {
            buf_puts(into, pattern->pieces[i].text);
            continue;
        }
        buf_puts(into, "${");
        expr_format(into, pattern->pieces[i].expr);
        buf_putc(into, '}');
    }
}

bool type_refuse(const char *name, struct error *err) {
    const char *meant = dtype_suggest(name);
    error_set(err, ERROR_SPEC, "unknown type '%s'", name);
    if (meant)
        return error_hint(err, "did you mean '%s'?", meant);
    return error_hint(err, "use i8 to i64, u8 to u64, bool, f16, bf16, f32, f64, e4m3, e5m2, "
                           "a vector such as float2, or a shape variable that holds one");
}

bool type_evaluate(const struct parsed_type *parsed, const struct expr_env *env, struct dtype *out,
                   struct error *err) {
    *out = parsed->fixed;
    struct value name;
    if (!parsed->variable)
        return true;
    if (!expr_eval(parsed->variable, env, &name, err))
        return false;
    AUTO_BUF struct buf text = {0};
    value_format(&text, name);
    return dtype_parse(buf_text(&text), out) || type_refuse(buf_text(&text), err);
}
