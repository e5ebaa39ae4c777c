#include "model/plan/plan_symbol.h"

#include "base/text.h"

const char *plan_symbol_text(const struct plan_symbol *symbol, bool in_c) {
    if (in_c && text_is_any(symbol->text, "true false"))
        return symbol->text[0] == 't' ? "1" : "0";
    return symbol->text;
}

/* A constant is also a macro for itself, or the source's own #ifndef default would replace it. */
void plan_symbol_write(struct buf *into, const struct plan_symbol *symbol, bool in_c) {
    const char *name = symbol->name, *text = plan_symbol_text(symbol, in_c);
    int64_t integer = 0;
    if (symbol->as_constexpr && !in_c)
        buf_printf(into, "constexpr auto %s = %s;\n", name, text);
    else if (symbol->as_constexpr && text_to_int(text, &integer))
        buf_printf(into, "enum { %s = %s };\n", name, text);
    else if (symbol->as_constexpr)
        buf_printf(into, "static const __typeof__(%s) %s = %s;\n", text, name, text);
    buf_printf(into, "#define %s %s\n", name, symbol->as_constexpr ? name : text);
}
