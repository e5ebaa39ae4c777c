#include "compile/worker/unit.h"

#include "base/text.h"
#include "compile/toolchain/std_headers.h"
#include "model/plan/plan_symbol.h"

static const char cuda_words_for_host[] = "#define __global__\n"
                                          "#define __device__\n"
                                          "#define __host__\n"
                                          "#define __shared__\n"
                                          "#define __constant__\n"
                                          "#define __grid_constant__\n"
                                          "#define __forceinline__ inline\n"
                                          "#define __launch_bounds__(...)\n"
                                          "#include <math.h>\n"
                                          "#include <stdlib.h>\n"
                                          "#if __has_include(<cuda_runtime.h>)\n"
                                          "#include <cuda_runtime.h>\n"
                                          "#endif\n";

static void write_place(struct buf *unit, const char *file) {
    buf_puts(unit, "#line 1 \"");
    for (; *file; file++) {
        if (*file == '"' || *file == '\\')
            buf_putc(unit, '\\');
        buf_putc(unit, *file == '\n' ? ' ' : *file);
    }
    buf_puts(unit, "\"\n");
}

static const char *name_of(const json_t *symbol) {
    return json_string_value(json_array_get(symbol, 0));
}

static bool is_constexpr(const json_t *symbol) {
    return json_is_true(json_array_get(symbol, 2));
}

static void write_symbol(struct buf *unit, enum dialect dialect, const json_t *symbol) {
    const char *text = json_string_value(json_array_get(symbol, 1));
    plan_symbol_write(
        unit, &(struct plan_symbol){(char *)name_of(symbol), (char *)text, is_constexpr(symbol)},
        dialect == DIALECT_C);
}

void unit_write_head(struct buf *unit, enum dialect dialect, const json_t *recipe,
                     const struct include_survey *survey) {
    size_t i;
    json_t *symbol;
    write_place(unit, "<spec>");
    json_array_foreach (json_object_get(recipe, "symbols"), i, symbol)
        if (survey && !is_constexpr(symbol) &&
            include_survey_reaches_system(survey, name_of(symbol)))
            write_symbol(unit, dialect, symbol);
    if (dialect == DIALECT_NVRTC)
        buf_puts(unit, "#include <" STD_HEADERS_IMPLIED ">\n");
    if (dialect == DIALECT_HOST_CXX)
        buf_puts(unit, cuda_words_for_host);
    for (i = 0; survey && i < survey->includes.count; i++)
        buf_printf(unit, "#if __has_include(%1$s)\n#include %1$s\n#endif\n",
                   survey->includes.items[i]);
}

void unit_write_body(struct buf *unit, enum dialect dialect, const json_t *recipe,
                     const char *text) {
    size_t i;
    json_t *symbol;
    write_place(unit, "<spec>");
    json_array_foreach (json_object_get(recipe, "symbols"), i, symbol)
        write_symbol(unit, dialect, symbol);
    write_place(unit, "<prelude>");
    buf_printf(unit, "%s\n\n", json_get_text(recipe, "prelude", ""));
    write_place(unit, json_get_text(recipe, "source", ""));
    buf_printf(unit, "%s\n\n", text_after_mark(text)); /* which may only start a file */
}

/* NVRTC has no push_macro. A macro that was defined before the first copy is simply left alone. */
void unit_write_copy(struct buf *unit, enum dialect dialect, const json_t *recipe, const char *text,
                     const struct include_survey *survey, size_t number) {
    const struct strings *macros = &survey->macros;
    for (size_t i = 0; number == 0 && i < macros->count; i++)
        buf_printf(unit, "#ifdef %s\n#define TUNECTL_GIVEN_%zu\n#endif\n", macros->items[i], i);
    buf_printf(unit, "namespace " UNIT_NAMESPACE "%zu {\n", number);
    /* Errors name this in place of the source, and so tell which copy failed. */
    AUTO_JSON json_t *renamed = json_copy((json_t *)recipe);
    json_object_set_new(renamed, "source", json_sprintf(UNIT_NAMESPACE "%zu", number));
    unit_write_body(unit, dialect, renamed, text);
    buf_puts(unit, "}\n");
    for (size_t i = 0; i < macros->count; i++)
        buf_printf(unit, "#ifndef TUNECTL_GIVEN_%zu\n#undef %s\n#endif\n", i, macros->items[i]);
    size_t i;
    json_t *symbol;
    json_array_foreach (json_object_get(recipe, "symbols"), i, symbol)
        buf_printf(unit, "#undef %s\n", name_of(symbol));
}
