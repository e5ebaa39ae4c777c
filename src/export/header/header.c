/* A header that looks winners up by device and shape. docs/export.md describes what it offers,
 * which must stay compatible. It holds no time, date or path, so only a new winner or source
 * changes it. */
#include "export/format.h"

#include "base/embed.h"
#include "base/text.h"
#include "export/freshness.h"
#include "export/header/tables.h"
#include "export/header/target_check.h"
#include "model/expr/phrase.h"
#include "model/plan/plan_symbol.h"
#include "model/problem/variant.h"

#include <ctype.h>

EMBED_FILE(header_types, "src/export/header/text/types.h");
EMBED_FILE(header_values, "src/export/header/text/values.h");
EMBED_FILE(header_maths, "src/export/header/text/maths.h");
EMBED_FILE(header_interface, "src/export/header/text/interface.in");
EMBED_FILE(header_lookup, "src/export/header/text/lookup.in");

struct writer {
    const struct tuned_kernel *tuned;
    const char *prefix, *macro_prefix;
    struct buf *text;
    struct error *err;
};

/* '@' stands for the prefix, and '$' for it in capitals. */
static void append_template(const struct writer *writer, const char *template) {
    for (const char *at = template; *at; at++) {
        if (*at == '@' || *at == '$')
            buf_puts(writer->text, *at == '@' ? writer->prefix : writer->macro_prefix);
        else
            buf_putc(writer->text, *at);
    }
}

static void append_struct(const struct writer *writer, const char *name,
                          const struct c_field *fields, size_t count) {
    buf_puts(writer->text, count ? "typedef struct {\n" : "typedef struct {\n    int empty_;\n");
    for (size_t i = 0; i < count; i++)
        c_field_declare(writer->text, &fields[i]);
    buf_printf(writer->text, "} %s_%s;\n\n", writer->prefix, name);
}

static bool is_argument(const struct problem *problem, const struct config *config, size_t param) {
    return problem->params[param].use != USE_VARIANT && config_is_active(problem, config, param);
}

static bool append_config_line(const struct writer *writer, size_t id) {
    const struct problem *problem = writer->tuned->problem;
    const struct config *config = &writer->tuned->builds[id]->point.config;
    buf_printf(writer->text, " \\\n    X(%zu", id);
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        if (!is_argument(problem, config, i))
            continue;
        AUTO_BUF struct buf code = {0};
        if (param->use == USE_MACRO || param->use == USE_CONSTEXPR)
            buf_puts(&code, param->texts[config->index[i]]);
        else
            value_spell(&code, param->values[config->index[i]], SPELL_CODE, problem->language);
        buf_puts(writer->text, ", ");
        if (!c_code(writer->text, buf_text(&code), writer->err))
            return false;
    }
    buf_putc(writer->text, ')');
    return true;
}

/* Variants have different parameters, so each gets a macro of its own. */
static bool append_configs_macro(const struct writer *writer, const char *variant, uint16_t index) {
    const struct tuned_kernel *tuned = writer->tuned;
    buf_puts(writer->text, "/* X(id");
    for (size_t i = 0; i < tuned->problem->param_count; i++) {
        AUTO_FREE char *name = c_name(tuned->problem->params[i].name);
        if (is_argument(tuned->problem, &(struct config){{index}}, i))
            buf_printf(writer->text, ", %s", name);
    }
    AUTO_FREE char *plain = xprintf("CONFIGS%s%s", variant ? "_" : "", variant ? variant : "");
    AUTO_FREE char *name = c_name(plain);
    buf_printf(writer->text, ") for each winner and default */\n#define %s_%s(X)",
               writer->macro_prefix, name);
    for (size_t id = 0; id < tuned->build_count; id++)
        if ((!variant || tuned->builds[id]->point.config.index[0] == index) &&
            !append_config_line(writer, id))
            return false;
    buf_puts(writer->text, "\n\n");
    return true;
}

static bool append_macros(const struct writer *writer) {
    const struct tuned_kernel *tuned = writer->tuned;
    const struct param *first = tuned->problem->params;
    bool has_variants = problem_has_variants(tuned->problem);
    for (size_t i = 0; i < (has_variants ? first->total : 1); i++)
        if (!append_configs_macro(writer, has_variants ? first->texts[i] : NULL, (uint16_t)i))
            return false;
    append_template(writer, "/* X(index, ...) for each kernel that they launch */\n"
                            "#define $_KERNELS(X)");
    for (size_t i = 0; i < tuned->kernels.count; i++) {
        buf_printf(writer->text, " \\\n    X(%zu, ", i);
        if (!c_code(writer->text, tuned->kernels.items[i], writer->err))
            return false;
        buf_putc(writer->text, ')');
    }
    buf_putc(writer->text, '\n');
    target_check_kernels(writer->text, tuned, writer->macro_prefix);
    buf_printf(writer->text, "\n#define %s_COUNT %zu\n#define %s_MAX_STEPS %zu\n\n",
               writer->macro_prefix, tuned->build_count, writer->macro_prefix, tuned->most_steps);
    return true;
}

static bool append_symbol(const struct writer *writer, const struct plan_symbol *symbol) {
    AUTO_BUF struct buf checked = {0};
    if (!c_code(&checked, symbol->text, writer->err))
        return false;
    buf_printf(writer->text, "#undef %s\n", symbol->name);
    plan_symbol_write(writer->text, symbol, writer->tuned->problem->language == LANGUAGE_C);
    return true;
}

static void append_words(const struct writer *writer, const char *name,
                         const struct strings *words) {
    AUTO_FREE char *joined = strings_join(words, " ");
    buf_printf(writer->text, "#undef %1$s_%2$s\n#define %1$s_%2$s ", writer->macro_prefix, name);
    c_string(writer->text, joined);
    buf_putc(writer->text, '\n');
}

/* A build that won on several GPUs is compiled for each. One for a processor takes the first. */
static void append_flags(const struct writer *writer, size_t id) {
    const struct tuned_kernel *tuned = writer->tuned;
    AUTO_STRINGS struct strings needed = {0}, all = {0};
    AUTO_REBUILD struct rebuild of_default = {0};
    const struct rebuild *first = NULL;
    for (size_t i = 0; i < tuned->winner_count; i++) {
        const struct rebuild *rebuild = &tuned->winners[i].rebuild;
        bool is_c = tuned->problem->language == LANGUAGE_C;
        if (tuned->winners[i].build != id || (first && is_c))
            continue;
        for (size_t k = 0; k < rebuild->options.count; k++)
            if (rebuild->needed.code.number || rebuild->needed_macros.count)
                strings_add_once(&needed, rebuild->options.items[k]);
        if (first && !rebuild->plan->units->target.is_given &&
            rebuild->plan->point.device.arch != first->plan->point.device.arch) {
            AUTO_FREE char *option = cuda_target_option(rebuild->plan->units->target);
            strings_add_once(&all, option);
        }
        first = first ? first : rebuild;
    }
    if (!first) {
        rebuild_init(&of_default, tuned->winners->pick, tuned->builds[id]);
        first = &of_default;
    }
    strings_add_all(&needed, &first->flags);
    rebuild_add_flags(first, NULL, &all);
    append_words(writer, "FLAGS", &needed);
    append_words(writer, "ALL_FLAGS", &all);
}

static bool append_unit(const struct writer *writer, size_t id, const struct plan_unit *unit) {
    const struct tuned_kernel *tuned = writer->tuned;
    bool headers_first = false;
    for (size_t i = 0; i < tuned->winner_count; i++)
        headers_first |= tuned->winners[i].rebuild.notes.headers_first;
    target_check_build(writer->text, tuned, id);
    if (headers_first)
        rebuild_write_system_includes(tuned->problem, writer->text);
    for (size_t i = 0; i < unit->symbol_count; i++)
        if (!text_equal(unit->symbols[i].name, "TUNECTL") &&
            !append_symbol(writer, &unit->symbols[i]))
            return false;
    append_flags(writer, id);
    return true;
}

/* It stands outside the guard, so that one file can include it for one build after another. */
static bool append_builds(const struct writer *writer) {
    append_template(writer, "\n/* With $_BUILD defined as an id, these are the macros of that "
                            "build. */\n#if !defined($_BUILD)\n");
    for (size_t id = 0; id < writer->tuned->build_count; id++) {
        const struct plan *plan = writer->tuned->builds[id];
        for (size_t step = 0; step < (plan->unit_count > 1 ? plan->step_count : 1); step++) {
            buf_printf(writer->text, "#elif %s_BUILD == %zu", writer->macro_prefix, id);
            if (plan->unit_count > 1)
                buf_printf(writer->text, " && defined(%s_STEP) && %s_STEP == %zu",
                           writer->macro_prefix, writer->macro_prefix, step);
            buf_putc(writer->text, '\n');
            if (!append_unit(writer, id, &plan->units[plan->steps[step].unit]))
                return false;
        }
    }
    append_template(writer, "#else\n#error \"$_BUILD is no id, or this build needs $_STEP\"\n"
                            "#endif\n");
    const char *prelude = writer->tuned->builds[0]->units->prelude;
    if (*prelude)
        buf_printf(writer->text, "#ifdef %s_BUILD\n%s\n#endif\n", writer->macro_prefix, prelude);
    return true;
}

/* The kernel's source may have defined a parameter as a macro, which would replace its field. */
static void append_for_fields(const struct writer *writer, const char *format) {
    const struct tuned_kernel *tuned = writer->tuned;
    for (size_t i = 0; i < tuned->param_count + tuned->shape_count; i++) {
        AUTO_FREE char *name =
            c_name(i < tuned->param_count ? tuned->params[i].name
                                          : tuned->shape[i - tuned->param_count].name);
        buf_printf(writer->text, format, name, name);
    }
}

static bool append_body(const struct writer *writer) {
    const struct tuned_kernel *tuned = writer->tuned;
    append_for_fields(writer, "#pragma push_macro(\"%s\")\n#undef %s\n");
    buf_printf(writer->text, "\n%s\n", header_types);
    target_check_declare(writer->text, tuned);
    if (!append_macros(writer))
        return false;
    append_struct(writer, "shape", tuned->shape, tuned->shape_count);
    append_struct(writer, "config", tuned->params, tuned->param_count);
    append_template(writer, header_interface);
    AUTO_BUF struct buf tables = {0};
    bool needs_maths = header_append_tables(&tables, tuned, writer->prefix);
    buf_printf(writer->text, "\n%s\n%s%s%s", header_values, needs_maths ? header_maths : "",
               needs_maths ? "\n" : "", buf_text(&tables));
    append_template(writer, header_lookup);
    buf_putc(writer->text, '\n');
    append_for_fields(writer, "#pragma pop_macro(\"%s\")\n");
    return true;
}

/* The guard's value tells a second inclusion from another kernel of the same name. */
static bool append_kernel(struct buf *into, const struct tuned_kernel *tuned, const char *prefix,
                          struct error *err) {
    AUTO_FREE char *capitals = xstrdup(prefix);
    for (char *at = capitals; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    AUTO_BUF struct buf body = {0};
    struct writer writer = {tuned, prefix, capitals, &body, err};
    if (!append_body(&writer))
        return false;
    struct digest digest = sha256_of(body.data, body.length);
    buf_printf(into,
               "\n#ifndef %s_H\n#define %s_H 0x%.7s\n\n%s#elif %s_H != 0x%.7s\n"
               "#error \"two headers define %s; export one with --prefix\"\n#endif\n",
               capitals, capitals, digest.hex, buf_text(&body), capitals, digest.hex, prefix);
    writer.text = into;
    if (!append_builds(&writer))
        return false;
    buf_printf(into,
               "\n/* For `tunectl export --check`. */\n#undef %1$s_SOURCE_HASH\n#define "
               "%1$s_SOURCE_HASH \"%2$s\"\n",
               capitals, freshness_source_hash(tuned->problem).hex);
    return true;
}

static bool check_prefix(const struct export_input *input, struct error *err) {
    if (input->prefix && !text_is_name(input->prefix)) {
        error_set(err, ERROR_USAGE, "the prefix '%s' is not a name in C", input->prefix);
        return error_hint(err, "use letters, digits and '_', such as gemm_fp16");
    }
    if (input->prefix && input->selection->specs.count > 1) {
        error_set(err, ERROR_USAGE, "a prefix names one kernel, and the file has %zu",
                  input->selection->specs.count);
        return error_hint(err, "choose one with --kernel");
    }
    return true;
}

static bool write_header(const struct export_input *input, struct export *into, struct error *err) {
    if (!check_prefix(input, err))
        return false;
    struct buf *text = export_add_file(into, NULL);
    buf_puts(text, "/* Written by `tunectl export --format header`. Export it again instead of "
                   "editing it. */\n#include <string.h>\n");
    size_t winners = 0;
    for (size_t i = 0; i < input->selection->specs.count; i++) {
        const struct spec *spec = &input->selection->specs.items[i];
        AUTO_TUNED_KERNEL struct tuned_kernel tuned = {0};
        AUTO_FREE char *usual = xprintf("%s_tuned", spec->problem->name);
        AUTO_FREE char *prefix = c_name(input->prefix ? input->prefix : usual);
        if (!tuned_kernel_init(&tuned, spec, input->selection, &into->notices, err) ||
            (tuned.winner_count && !append_kernel(text, &tuned, prefix, err)))
            return false;
        for (size_t k = 0; k < tuned.winner_count; k++)
            rebuild_note_gaps(&tuned.winners[k].rebuild, &into->notices);
        winners += tuned.winner_count;
    }
    if (winners)
        return true;
    error_set(err, ERROR_MISSING, "the cache has no winner for a shape like the spec's");
    return error_hint(err, "tune it with `tunectl run %s`", input->request->spec.path);
}

const struct export_format export_format_header = {"header", .holds_hashes = true,
                                                   .write = write_header};
