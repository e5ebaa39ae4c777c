/* A header that looks winners up by device and shape. docs/export.md describes what it offers,
 * which must stay compatible. It holds no time, date or path, so only a new winner changes it. */
#include "export/format.h"

#include "common/embed.h"
#include "common/phrase.h"
#include "common/recipe.h"
#include "common/text.h"
#include "export/header/tables.h"

#include <ctype.h>

EMBED_FILE(header_types, "src/export/header/text/types.h");
EMBED_FILE(header_values, "src/export/header/text/values.h");
EMBED_FILE(header_maths, "src/export/header/text/maths.h");
EMBED_FILE(header_interface, "src/export/header/text/interface.in");
EMBED_FILE(header_lookup, "src/export/header/text/lookup.in");

struct writer {
    const struct roster *roster;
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
    const struct problem *problem = writer->roster->problem;
    const struct config *config = &writer->roster->builds[id]->point.config;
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
    const struct roster *roster = writer->roster;
    buf_puts(writer->text, "/* X(id");
    for (size_t i = 0; i < roster->problem->param_count; i++) {
        AUTO_FREE char *name = c_name(roster->problem->params[i].name);
        if (is_argument(roster->problem, &(struct config){{index}}, i))
            buf_printf(writer->text, ", %s", name);
    }
    AUTO_FREE char *plain = xprintf("CONFIGS%s%s", variant ? "_" : "", variant ? variant : "");
    AUTO_FREE char *name = c_name(plain);
    buf_printf(writer->text, ") for each winner and default */\n#define %s_%s(X)",
               writer->macro_prefix, name);
    for (size_t id = 0; id < roster->build_count; id++)
        if ((!variant || roster->builds[id]->point.config.index[0] == index) &&
            !append_config_line(writer, id))
            return false;
    buf_puts(writer->text, "\n\n");
    return true;
}

static bool append_macros(const struct writer *writer) {
    const struct roster *roster = writer->roster;
    const struct param *first = roster->problem->params;
    bool has_variants = roster->problem->param_count && first->use == USE_VARIANT;
    for (size_t i = 0; i < (has_variants ? first->total : 1); i++)
        if (!append_configs_macro(writer, has_variants ? first->texts[i] : NULL, (uint16_t)i))
            return false;
    append_template(writer, "/* X(index, ...) for each kernel that they launch */\n"
                            "#define $_KERNELS(X)");
    for (size_t i = 0; i < roster->kernels.count; i++) {
        buf_printf(writer->text, " \\\n    X(%zu, ", i);
        if (!c_code(writer->text, roster->kernels.items[i], writer->err))
            return false;
        buf_putc(writer->text, ')');
    }
    buf_printf(writer->text, "\n\n#define %s_COUNT %zu\n#define %s_MAX_STEPS %zu\n\n",
               writer->macro_prefix, roster->build_count, writer->macro_prefix, roster->most_steps);
    return true;
}

/* As the tuning gave it to the compiler. A constant is also a macro for itself, for #ifndef. */
static bool append_symbol(const struct writer *writer, const struct plan_symbol *symbol) {
    bool in_c = writer->roster->problem->language == LANGUAGE_C;
    struct value value = value_of_text(symbol->text);
    AUTO_BUF struct buf code = {0};
    if (in_c && value.kind == VALUE_BOOL && islower((unsigned char)*symbol->text))
        value_spell(&code, value, SPELL_CODE, LANGUAGE_C);
    else if (!c_code(&code, symbol->text, writer->err))
        return false;
    bool is_constant = symbol->as_constexpr && !in_c;
    buf_printf(writer->text, "#undef %s\n", symbol->name);
    if (is_constant)
        buf_printf(writer->text, "constexpr auto %s = %s;\n", symbol->name, buf_text(&code));
    buf_printf(writer->text, "#define %s %s\n", symbol->name,
               is_constant ? symbol->name : buf_text(&code));
    return true;
}

static bool append_unit(const struct writer *writer, const struct plan_unit *unit) {
    for (size_t i = 0; i < unit->symbol_count; i++)
        if (!text_equal(unit->symbols[i].name, "TUNECTL") &&
            !append_symbol(writer, &unit->symbols[i]))
            return false;
    AUTO_FREE char *flags = strings_join(&unit->flags, " ");
    append_template(writer, "#undef $_FLAGS\n#define $_FLAGS ");
    c_string(writer->text, flags);
    buf_putc(writer->text, '\n');
    return true;
}

/* It stands outside the guard, so that one file can include it for one build after another. */
static bool append_builds(const struct writer *writer) {
    append_template(writer, "\n/* With $_BUILD defined as an id, these are the macros of that "
                            "build. */\n#if !defined($_BUILD)\n");
    for (size_t id = 0; id < writer->roster->build_count; id++) {
        const struct plan *plan = writer->roster->builds[id];
        for (size_t step = 0; step < (plan->unit_count > 1 ? plan->step_count : 1); step++) {
            buf_printf(writer->text, "#elif %s_BUILD == %zu", writer->macro_prefix, id);
            if (plan->unit_count > 1)
                buf_printf(writer->text, " && defined(%s_STEP) && %s_STEP == %zu",
                           writer->macro_prefix, writer->macro_prefix, step);
            buf_putc(writer->text, '\n');
            if (!append_unit(writer, &plan->units[plan->steps[step].unit]))
                return false;
        }
    }
    append_template(writer, "#else\n#error \"$_BUILD is no id, or this build needs $_STEP\"\n"
                            "#endif\n");
    return true;
}

/* The kernel's source may have defined a parameter as a macro, which would replace its field. */
static void append_for_fields(const struct writer *writer, const char *format) {
    const struct roster *roster = writer->roster;
    for (size_t i = 0; i < roster->param_count + roster->shape_count; i++) {
        AUTO_FREE char *name =
            c_name(i < roster->param_count ? roster->params[i].name
                                           : roster->shape[i - roster->param_count].name);
        buf_printf(writer->text, format, name, name);
    }
}

static bool append_body(const struct writer *writer) {
    const struct roster *roster = writer->roster;
    append_for_fields(writer, "#pragma push_macro(\"%s\")\n#undef %s\n");
    buf_printf(writer->text, "\n%s\n", header_types);
    if (!append_macros(writer))
        return false;
    append_struct(writer, "shape", roster->shape, roster->shape_count);
    append_struct(writer, "config", roster->params, roster->param_count);
    append_template(writer, header_interface);
    AUTO_BUF struct buf tables = {0};
    bool needs_maths = header_append_tables(&tables, roster, writer->prefix);
    buf_printf(writer->text, "\n%s\n%s%s%s", header_values, needs_maths ? header_maths : "",
               needs_maths ? "\n" : "", buf_text(&tables));
    append_template(writer, header_lookup);
    buf_putc(writer->text, '\n');
    append_for_fields(writer, "#pragma pop_macro(\"%s\")\n");
    return true;
}

/* The guard's value tells a second inclusion from another kernel of the same name. */
static bool append_kernel(struct buf *into, const struct roster *roster, const char *prefix,
                          struct error *err) {
    AUTO_FREE char *capitals = xstrdup(prefix);
    for (char *at = capitals; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    AUTO_BUF struct buf body = {0};
    struct writer writer = {roster, prefix, capitals, &body, err};
    if (!append_body(&writer))
        return false;
    struct digest digest = sha256_of(body.data, body.length);
    buf_printf(into,
               "\n#ifndef %s_H\n#define %s_H 0x%.7s\n\n%s#elif %s_H != 0x%.7s\n"
               "#error \"two headers define %s; export one with --prefix\"\n#endif\n",
               capitals, capitals, digest.hex, buf_text(&body), capitals, digest.hex, prefix);
    writer.text = into;
    return append_builds(&writer);
}

static bool check_prefix(const struct export_input *input, struct error *err) {
    if (input->prefix && !phrase_is_name(input->prefix)) {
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
        AUTO_ROSTER struct roster roster = {0};
        AUTO_FREE char *usual = xprintf("%s_tuned", spec->problem->name);
        AUTO_FREE char *prefix = c_name(input->prefix ? input->prefix : usual);
        if (!roster_init(&roster, spec, input->selection, &into->notices, err) ||
            (roster.winner_count && !append_kernel(text, &roster, prefix, err)))
            return false;
        winners += roster.winner_count;
    }
    if (winners)
        return true;
    error_set(err, ERROR_MISSING, "the cache has no winner for a shape like the spec's");
    return error_hint(err, "tune it with `tunectl run %s`", input->request->spec.path);
}

const struct export_format export_format_header = {"header", .write = write_header};
