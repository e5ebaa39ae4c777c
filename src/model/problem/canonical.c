#include "model/problem/canonical.h"

#include "base/fs.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

const char *describe_file(const struct problem *problem, const char *path, const char *field) {
    const json_t *file = json_object_get(json_object_get(problem->document, "files"), path);
    return json_get_text(file, field, json_get_text(file, "sha256", ""));
}

static void format_exprs(struct buf *into, struct expr_list list) {
    for (size_t i = 0; i < list.count; i++) {
        buf_puts(into, i ? "," : "");
        expr_format(into, list.items[i]);
    }
}

static void format_type(struct buf *into, const struct parsed_type *type) {
    if (type->variable)
        expr_format(into, type->variable);
    else
        dtype_format(into, type->fixed);
}

static void format_arg(struct buf *into, const struct variant *variant,
                       const struct parsed_arg *arg) {
    if (arg->kind == ARG_BUFFER || arg->kind == ARG_TENSORMAP)
        buf_printf(into, "&%s", variant->buffers[arg->buffer].name);
    if (arg->kind == ARG_SCALAR && !arg->untyped) {
        format_type(into, &arg->type);
        if (arg->repeat > 1)
            buf_printf(into, "[%zu]", arg->repeat);
        buf_putc(into, '=');
    }
    format_exprs(into, arg->values);
    for (size_t field = 0; field < TENSORMAP_FIELDS; field++) {
        if (arg->fields[field].count)
            buf_printf(into, " %s=", tensormap_field_names[field]);
        format_exprs(into, arg->fields[field]);
    }
    if (arg->kind != ARG_STRUCT)
        return;
    buf_putc(into, '{');
    for (size_t i = 0; i < arg->member_count; i++) {
        format_arg(into, variant, arg->members[i]);
        buf_putc(into, ';');
    }
    buf_putc(into, '}');
}

/* Where shapes or parameters select the file, its content counts in the verdict instead. */
static void format_file(struct buf *into, const struct problem *problem,
                        const struct text_pattern *path) {
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (!path->reads.params && !path->reads.shape &&
        pattern_expand(&text, path, NULL, SPELL_PLAIN, problem->language, &ignored)) {
        buf_puts(into, describe_file(problem, buf_text(&text), "sha256"));
        return;
    }
    pattern_format(&text, path);
    const char *name = strstr(buf_text(&text), "${");
    while (name && name > text.data && name[-1] != '/')
        name--;
    buf_puts(into, name ? name : "");
}

static void format_fill(struct buf *into, const struct problem *problem,
                        const struct variant *variant, const struct parsed_fill *fill) {
    static const char *const kinds[] = {[FILL_RANDOM] = "random",
                                        [FILL_EXPR] = "",
                                        [FILL_FILE] = "file ",
                                        [FILL_COPY] = "copy ",
                                        [FILL_BYTES] = "copy "};
    buf_printf(into, " = %s%s", fill->sorted ? "sorted " : "", kinds[fill->kind]);
    if (fill->kind == FILL_EXPR)
        expr_format(into, fill->expr);
    else if (fill->kind == FILL_FILE)
        format_file(into, problem, &fill->path);
    else if (fill->copied)
        format_arg(into, variant, fill->copied);
}

json_t *describe_buffers(const struct problem *problem, const struct variant *variant) {
    static const char *const roles[] = {"in", "out", "inout", "scratch", "constant"};
    json_t *list = json_array();
    for (size_t i = 0; i < variant->buffer_count; i++) {
        const struct parsed_buffer *buffer = &variant->buffers[i];
        struct buf text = {0};
        buf_printf(&text, "%s: %s", buffer->name, roles[buffer->role]);
        if (!buffer->fill || !buffer->fill->copied) {
            buf_putc(&text, ' ');
            format_type(&text, &buffer->type);
            buf_putc(&text, '[');
            format_exprs(&text, buffer->extents);
            buf_putc(&text, ']');
        }
        if (buffer->fill)
            format_fill(&text, problem, variant, buffer->fill);
        json_array_append_new(list, json_take_text(&text));
    }
    return list;
}

static void set_exprs(json_t *object, const char *key, struct expr_list list) {
    struct buf text = {0};
    format_exprs(&text, list);
    if (list.count)
        json_object_set_new(object, key, json_take_text(&text));
}

/* C takes 0xffffffff as unsigned, and 4294967295 as a long. */
static bool is_unsigned_hex(const char *text) {
    struct value value = value_of_text(text);
    return value.kind == VALUE_INT && strpbrk(text, "xX") &&
           fabsl(value_exact(value)) > INT32_MAX && fabsl(value_exact(value)) <= UINT32_MAX;
}

static json_t *describe_step(const struct problem *problem, const struct variant *variant,
                             const struct parsed_step *step) {
    json_t *defines = json_object(), *args = json_array();
    struct buf text = {0};
    for (size_t i = 0; i < step->define_count; i++) {
        const char *verbatim = step->defines[i].verbatim;
        if (verbatim && is_unsigned_hex(verbatim))
            buf_puts(&text, verbatim);
        else
            expr_format(&text, step->defines[i].expr);
        json_object_set_new(defines, step->defines[i].name, json_take_text(&text));
    }
    for (size_t i = 0; i < step->arg_count; i++) {
        format_arg(&text, variant, step->args[i]);
        json_array_append_new(args, json_take_text(&text));
    }
    pattern_format(&text, &step->kernel);
    json_t *json = json_pack("{so ss so so sb}", "kernel", json_take_text(&text), "source",
                             describe_file(problem, step->source, "code"), "defines", defines,
                             "args", args, "timed", step->timed);
    set_exprs(json, "block", step->block);
    set_exprs(json, "grid", step->grid);
    set_exprs(json, "cluster", step->cluster);
    set_exprs(json, "shared", step->shared);
    return json;
}

json_t *describe_steps(const struct problem *problem, const struct variant *variant,
                       struct step_list steps) {
    json_t *list = json_array();
    for (size_t i = 0; i < steps.count; i++)
        json_array_append_new(list, describe_step(problem, variant, &steps.items[i]));
    return list;
}

/* An -I folder counts through the headers found in it, and is left out of `counted`, unless a
 * parameter or the shape selects it. */
static void split_flags(const struct variant *variant, struct strings *counted,
                        struct strings *folders) {
    AUTO_STRINGS struct strings words = {0};
    for (size_t i = 0; i < variant->flag_count; i++) {
        AUTO_BUF struct buf text = {0};
        pattern_format(&text, &variant->flags[i]);
        strings_split(&words, buf_text(&text), " \t\n");
    }
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (!text_starts(word, "-I")) {
            strings_add(counted, *word == '/' ? path_name(word) : word);
        } else if (word[2] || ++i < words.count) {
            const char *folder = word[2] ? word + 2 : words.items[i];
            strings_add(folders, folder);
            if (strstr(folder, "${"))
                strings_adopt(counted, xprintf("-I%s", folder));
        }
    }
}

json_t *describe_flags(const struct variant *variant) {
    AUTO_STRINGS struct strings counted = {0}, folders = {0};
    split_flags(variant, &counted, &folders);
    return strings_to_json(&counted);
}

json_t *describe_rival_folders(const struct problem *problem, const struct variant *variant) {
    AUTO_STRINGS struct strings counted = {0}, all = {0};
    split_flags(variant, &counted, &all);
    json_t *folders = json_array();
    for (size_t i = 0; i < all.count; i++) {
        const char *folder = all.items[i], *path;
        AUTO_FREE char *start = text_equal(folder, ".") ? xstrdup("") : xprintf("%s/", folder);
        bool holds_one = false;
        const json_t *file;
        json_object_foreach (json_object_get(problem->document, "files"), path, file) {
            holds_one |= json_get_bool(file, "has_rival") && text_starts(path, start);
        }
        if (holds_one)
            json_array_append_new(folders, json_text(folder));
    }
    return folders;
}

/* Its use, and those of its values that a record could not tell from another. */
static json_t *describe_param(const struct param *param) {
    static const char *const uses[] = {"macro", "constexpr", "launch", "template", "variant"};
    AUTO_STRINGS struct strings texts = {0};
    for (size_t i = 0; i < param->total; i++)
        if (is_unsigned_hex(param->texts[i]) ||
            !value_equal(param->values[i], value_as_recorded(param->values[i])))
            strings_add(&texts, param->texts[i]);
    strings_sort(&texts);
    struct buf text = {0};
    buf_puts(&text, uses[param->use]);
    for (size_t i = 0; i < texts.count; i++)
        buf_printf(&text, " %s", texts.items[i]);
    return json_take_text(&text);
}

json_t *describe_params(const struct problem *problem, int variant) {
    json_t *params = json_object();
    for (size_t i = 0; i < problem->param_count; i++)
        if (problem->params[i].variant < 0 || problem->params[i].variant == variant)
            json_object_set_new(params, problem->params[i].name,
                                describe_param(&problem->params[i]));
    return params;
}

json_t *describe_outputs(const struct problem *problem, const struct variant *variant) {
    json_t *outputs = json_object();
    for (size_t i = 0; i < variant->buffer_count; i++) {
        const struct parsed_buffer *buffer = &variant->buffers[i];
        AUTO_BUF struct buf text = {0};
        buf_puts(&text,
                 buffer->comparison == COMPARE_SUM ? "sum" : comparison_names[buffer->comparison]);
        if (buffer->comparison == COMPARE_TIES)
            buf_printf(&text, "(%s)", variant->buffers[buffer->tie_scores].name);
        if (buffer->expected)
            format_fill(&text, problem, variant, buffer->expected);
        if (text.length)
            json_object_set_new(outputs, buffer->name, json_take_text(&text));
    }
    return outputs;
}
