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

void unit_write_head(struct buf *unit, enum dialect dialect, const struct unit_request *request,
                     const struct include_survey *survey) {
    write_place(unit, "<spec>");
    for (size_t i = 0; survey && i < request->symbol_count; i++) {
        const struct plan_symbol *symbol = &request->symbols[i];
        if (!symbol->as_constexpr && include_survey_reaches_system(survey, symbol->name))
            plan_symbol_write(unit, symbol, dialect == DIALECT_C);
    }
    if (dialect == DIALECT_BARE_CUDA)
        buf_puts(unit, "#include <" STD_HEADERS_IMPLIED ">\n");
    if (dialect == DIALECT_HOST_CXX)
        buf_puts(unit, cuda_words_for_host);
    for (size_t i = 0; survey && i < survey->includes.count; i++)
        buf_printf(unit, "#if __has_include(%1$s)\n#include %1$s\n#endif\n",
                   survey->includes.items[i]);
}

void unit_write_body(struct buf *unit, enum dialect dialect, const struct unit_request *request,
                     const char *text) {
    write_place(unit, "<spec>");
    for (size_t i = 0; i < request->symbol_count; i++)
        plan_symbol_write(unit, &request->symbols[i], dialect == DIALECT_C);
    write_place(unit, "<prelude>");
    buf_printf(unit, "%s\n\n", request->prelude);
    write_place(unit, request->source);
    buf_printf(unit, "%s\n\n", text_after_mark(text)); /* which may only start a file */
}

/* NVRTC has no push_macro. A macro that was defined before the first copy is simply left alone. */
void unit_write_copy(struct buf *unit, enum dialect dialect, const struct unit_request *request,
                     const char *text, const struct include_survey *survey, size_t number) {
    const struct strings *macros = &survey->macros;
    for (size_t i = 0; number == 0 && i < macros->count; i++)
        buf_printf(unit, "#ifdef %s\n#define TUNECTL_GIVEN_%zu\n#endif\n", macros->items[i], i);
    buf_printf(unit, "namespace " UNIT_NAMESPACE "%zu {\n", number);
    /* Errors name this in place of the source, and so tell which copy failed. */
    AUTO_FREE char *name = xprintf(UNIT_NAMESPACE "%zu", number);
    struct unit_request renamed = *request;
    renamed.source = name;
    unit_write_body(unit, dialect, &renamed, text);
    buf_puts(unit, "}\n");
    for (size_t i = 0; i < macros->count; i++)
        buf_printf(unit, "#ifndef TUNECTL_GIVEN_%zu\n#undef %s\n#endif\n", i, macros->items[i]);
    for (size_t i = 0; i < request->symbol_count; i++)
        buf_printf(unit, "#undef %s\n", request->symbols[i].name);
}
