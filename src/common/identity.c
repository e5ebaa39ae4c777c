/* What is hashed is a stored format: a change here makes every cache miss. Expressions appear in
 * canonical form with each `let` written out, and files by digest and name. Folders count only
 * where they tell headers of one name apart. */
#include "common/identity.h"

#include "common/fs.h"
#include "common/problem_files.h"
#include "common/problem_python.h"
#include "common/recipe.h"
#include "common/text.h"

#include <math.h>
#include <string.h>

enum { IDENTITY_VERSION = 1 };

static const char *file_field(const struct problem *problem, const char *path, const char *field) {
    const json_t *file = json_object_get(json_object_get(problem->document, "files"), path);
    return json_get_text(file, field, json_get_text(file, "sha256", ""));
}

static void format_exprs(struct buf *into, struct expr_list list) {
    for (size_t i = 0; i < list.count; i++) {
        buf_puts(into, i ? "," : "");
        expr_format(into, list.items[i]);
    }
}

static void format_type(struct buf *into, const struct type_recipe *type) {
    if (type->variable)
        expr_format(into, type->variable);
    else
        dtype_format(into, type->fixed);
}

static void format_arg(struct buf *into, const struct recipe *recipe,
                       const struct arg_recipe *arg) {
    if (arg->kind == ARG_BUFFER || arg->kind == ARG_TENSORMAP)
        buf_printf(into, "&%s", recipe->buffers[arg->buffer].name);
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
        format_arg(into, recipe, arg->members[i]);
        buf_putc(into, ';');
    }
    buf_putc(into, '}');
}

/* Where shapes or parameters select the file, its content counts in the verdict instead. */
static void format_file(struct buf *into, const struct problem *problem,
                        const struct pattern *path) {
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (!path->reads.params && !path->reads.shape &&
        pattern_expand(&text, path, NULL, SPELL_PLAIN, problem->language, &ignored)) {
        buf_puts(into, file_field(problem, buf_text(&text), "sha256"));
        return;
    }
    pattern_format(&text, path);
    const char *name = strstr(buf_text(&text), "${");
    while (name && name > text.data && name[-1] != '/')
        name--;
    buf_puts(into, name ? name : "");
}

static void format_fill(struct buf *into, const struct problem *problem,
                        const struct recipe *recipe, const struct fill_recipe *fill) {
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
        format_arg(into, recipe, fill->copied);
}

static json_t *take_text(struct buf *text) {
    AUTO_FREE char *taken = buf_take(text);
    return json_text(taken);
}

static json_t *describe_buffers(const struct problem *problem, const struct recipe *recipe) {
    static const char *const roles[] = {"in", "out", "inout", "scratch", "constant"};
    json_t *list = json_array();
    for (size_t i = 0; i < recipe->buffer_count; i++) {
        const struct buffer_recipe *buffer = &recipe->buffers[i];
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
            format_fill(&text, problem, recipe, buffer->fill);
        json_array_append_new(list, take_text(&text));
    }
    return list;
}

static void set_exprs(json_t *object, const char *key, struct expr_list list) {
    struct buf text = {0};
    format_exprs(&text, list);
    if (list.count)
        json_object_set_new(object, key, take_text(&text));
}

/* C takes 0xffffffff as unsigned, and 4294967295 as a long. */
static bool is_unsigned_hex(const char *text) {
    struct value value = value_of_text(text);
    return value.kind == VALUE_INT && strpbrk(text, "xX") &&
           fabsl(value_exact(value)) > INT32_MAX && fabsl(value_exact(value)) <= UINT32_MAX;
}

static json_t *describe_step(const struct problem *problem, const struct recipe *recipe,
                             const struct step_recipe *step) {
    json_t *defines = json_object(), *args = json_array();
    struct buf text = {0};
    for (size_t i = 0; i < step->define_count; i++) {
        const char *verbatim = step->defines[i].verbatim;
        if (verbatim && is_unsigned_hex(verbatim))
            buf_puts(&text, verbatim);
        else
            expr_format(&text, step->defines[i].expr);
        json_object_set_new(defines, step->defines[i].name, take_text(&text));
    }
    for (size_t i = 0; i < step->arg_count; i++) {
        format_arg(&text, recipe, step->args[i]);
        json_array_append_new(args, take_text(&text));
    }
    pattern_format(&text, &step->kernel);
    json_t *json = json_pack("{so ss so so sb}", "kernel", take_text(&text), "source",
                             file_field(problem, step->source, "code"), "defines", defines, "args",
                             args, "timed", step->timed);
    set_exprs(json, "block", step->block);
    set_exprs(json, "grid", step->grid);
    set_exprs(json, "cluster", step->cluster);
    set_exprs(json, "shared", step->shared);
    return json;
}

static json_t *describe_steps(const struct problem *problem, const struct recipe *recipe,
                              struct step_list steps) {
    json_t *list = json_array();
    for (size_t i = 0; i < steps.count; i++)
        json_array_append_new(list, describe_step(problem, recipe, &steps.items[i]));
    return list;
}

/* An -I folder counts through the headers found in it, and is left out of `counted`, unless a
 * parameter or the shape selects it. */
static void split_flags(const struct recipe *recipe, struct strings *counted,
                        struct strings *folders) {
    AUTO_STRINGS struct strings words = {0};
    for (size_t i = 0; i < recipe->flag_count; i++) {
        AUTO_BUF struct buf text = {0};
        pattern_format(&text, &recipe->flags[i]);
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

static json_t *describe_flags(const struct recipe *recipe) {
    AUTO_STRINGS struct strings counted = {0}, folders = {0};
    split_flags(recipe, &counted, &folders);
    return strings_to_json(&counted);
}

static bool has_rival(const json_t *file) {
    return json_is_true(json_object_get(file, "has_rival"));
}

/* The variant's -I folders that hold a header of which another variant has its own. */
static json_t *describe_rival_folders(const struct problem *problem, const struct recipe *recipe) {
    AUTO_STRINGS struct strings counted = {0}, all = {0};
    split_flags(recipe, &counted, &all);
    json_t *folders = json_array();
    for (size_t i = 0; i < all.count; i++) {
        const char *folder = all.items[i], *path;
        AUTO_FREE char *start = text_equal(folder, ".") ? xstrdup("") : xprintf("%s/", folder);
        bool holds_one = false;
        const json_t *file;
        json_object_foreach (json_object_get(problem->document, "files"), path, file) {
            holds_one |= has_rival(file) && text_starts(path, start);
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
    return take_text(&text);
}

static json_t *describe_params(const struct problem *problem, int variant) {
    json_t *params = json_object();
    for (size_t i = 0; i < problem->param_count; i++)
        if (problem->params[i].variant < 0 || problem->params[i].variant == variant)
            json_object_set_new(params, problem->params[i].name,
                                describe_param(&problem->params[i]));
    return params;
}

static void reach(const struct problem *problem, const char *path, json_t *reached) {
    if (!path || json_object_get(reached, path))
        return;
    json_set_bool(reached, path, true);
    const json_t *file = json_object_get(json_object_get(problem->document, "files"), path);
    const json_t *included;
    size_t index;
    json_array_foreach (json_object_get(file, "includes"), index, included) {
        reach(problem, json_string_value(included), reached);
    }
}

/* The paths of the code that nothing but the reference uses. */
static json_t *reference_files(const struct problem *problem) {
    json_t *reference = json_object();
    AUTO_JSON json_t *tuned = json_object();
    bool forces_headers = false;
    for (size_t i = 0; i < problem->parts->recipe_count; i++) {
        const struct recipe *recipe = &problem->parts->recipes[i];
        AUTO_JSON json_t *flags = describe_flags(recipe);
        AUTO_FREE char *options = json_canonical(flags);
        forces_headers |= strstr(recipe->prelude, "include") || strstr(options, "include");
        for (size_t k = 0; k < recipe->steps.count; k++)
            reach(problem, recipe->steps.items[k].source, tuned);
        for (size_t k = 0; k < recipe->reference.count; k++)
            reach(problem, recipe->reference.items[k].source, reference);
    }
    /* What a prelude or a flag includes is not listed, and could be any of these. */
    if (forces_headers)
        json_object_clear(reference);
    const char *path;
    const json_t *node;
    json_object_foreach (tuned, path, node) {
        json_object_del(reference, path);
    }
    return reference;
}

static json_t *sorted_array(struct strings *texts) {
    strings_sort(texts);
    return strings_to_json(texts);
}

/* How many files of code bear each name. */
static json_t *count_names(const struct problem *problem) {
    json_t *counts = json_object();
    const char *path;
    const json_t *file;
    json_object_foreach (json_object_get(problem->document, "files"), path, file) {
        if (json_object_get(file, "code") && !text_equal(path, problem->source))
            json_set_int(counts, path_name(path), json_get_int(counts, path_name(path), 0) + 1);
    }
    return counts;
}

static json_t *describe_code(const struct problem *problem, bool of_reference) {
    AUTO_JSON json_t *reference = reference_files(problem), *names = count_names(problem);
    AUTO_STRINGS struct strings files = {0};
    const char *path;
    const json_t *file;
    json_object_foreach (json_object_get(problem->document, "files"), path, file) {
        const char *code = json_get_text(file, "code", NULL);
        bool is_unique = json_get_int(names, path_name(path), 0) == 1;
        if (code && !text_equal(path, problem->source) &&
            (json_object_get(reference, path) != NULL) == of_reference)
            strings_adopt(&files, xprintf("%s %s", is_unique ? path_name(path) : path, code));
    }
    return sorted_array(&files);
}

json_t *identity_problem(const struct problem *problem) {
    if (problem->python)
        return python_identity(problem);
    json_t *variants = json_object();
    for (size_t i = 0; i < problem->parts->recipe_count; i++) {
        const struct recipe *recipe = &problem->parts->recipes[i];
        json_t *variant =
            json_pack("{so so so so}", "params", describe_params(problem, (int)i), "flags",
                      describe_flags(recipe), "buffers", describe_buffers(problem, recipe), "steps",
                      describe_steps(problem, recipe, recipe->steps));
        AUTO_JSON json_t *folders = describe_rival_folders(problem, recipe);
        if (json_array_size(folders))
            json_object_set(variant, "folders", folders);
        json_object_set_new(variants, recipe->variant ? recipe->variant : "", variant);
    }
    json_t *identity = json_pack(
        "{si si si ss so ss so so ss so}", "version", IDENTITY_VERSION, "fill_version",
        FILL_VERSION, "timing_version", TIMING_VERSION, "language",
        problem->language == LANGUAGE_C ? "c" : "cuda", "kernel", json_text(problem->name),
        "source", file_field(problem, problem->source, "code"), "headers",
        describe_code(problem, false), "prelude", json_text(problem->parts->recipes[0].prelude),
        "l2", problem->cold_l2 ? "cold" : "warm", "variants", variants);
    if (problem->sm_percent > 0)
        json_set_real(identity, "sm_share", problem->sm_percent);
    return identity;
}

static const char *variant_name(const struct problem *problem, int variant) {
    return variant < 0 ? "" : problem->params[0].texts[variant];
}

static json_t *describe_values(const struct problem *problem, size_t index) {
    const struct problem_parts *parts = problem->parts;
    const struct param *param = &problem->params[index];
    AUTO_STRINGS struct strings searched = {0};
    for (size_t i = 0; i < param->count; i++)
        strings_add(&searched, param->texts[i]);
    /* The default follows from the order written, wherever the spec leaves it open. */
    json_t *preferred = json_array();
    bool is_fixed = parts->default_params >> index & 1;
    for (size_t i = 0; i < (is_fixed ? 1 : parts->written_count[index]); i++) {
        size_t at = is_fixed ? parts->default_config.index[index] : parts->written_order[index][i];
        json_array_append_new(preferred, json_text(param->texts[at]));
    }
    return json_pack("[ssoo]", variant_name(problem, param->variant), param->name,
                     sorted_array(&searched), preferred);
}

/* A result names its objective, but the name of a metric does not say what was ranked. */
static void add_aim_formulas(const struct problem *problem, json_t *space) {
    for (size_t i = 0; i < problem->parts->recipe_count; i++) {
        const struct recipe *recipe = &problem->parts->recipes[i];
        struct buf text = {0};
        for (size_t k = 0; k < recipe->metric_count; k++)
            if (text_equal(recipe->metrics[k].name, problem->aim_metric))
                expr_format(&text, recipe->metrics[k].expr);
        json_array_append_new(space, take_text(&text));
    }
}

struct digest identity_space(const struct problem *problem) {
    if (problem->python)
        return python_space_digest(problem);
    AUTO_JSON json_t *space = json_array();
    for (size_t i = 0; i < problem->param_count; i++)
        json_array_append_new(space, describe_values(problem, i));
    for (size_t i = 0; i < problem->parts->rule_count; i++) {
        const struct rule *rule = &problem->parts->rules[i];
        struct buf text = {0};
        buf_printf(&text, "%s: ", variant_name(problem, rule->variant));
        expr_format(&text, rule->expr);
        json_array_append_new(space, take_text(&text));
    }
    if (problem->aim_metric)
        add_aim_formulas(problem, space);
    return json_digest(space);
}

static json_t *describe_outputs(const struct problem *problem, const struct recipe *recipe) {
    json_t *outputs = json_object();
    for (size_t i = 0; i < recipe->buffer_count; i++) {
        const struct buffer_recipe *buffer = &recipe->buffers[i];
        struct buf text = {0};
        if (buffer->reduce_sum)
            buf_puts(&text, "sum");
        if (buffer->expected)
            format_fill(&text, problem, recipe, buffer->expected);
        if (text.length)
            json_object_set_new(outputs, buffer->name, take_text(&text));
    }
    return outputs;
}

static json_t *describe_data(const struct point *point) {
    AUTO_STRINGS struct strings paths = {0}, files = {0};
    struct error err;
    if (!problem_shape_files(point->problem, point->shape, &paths, &err))
        strings_add(&files, err.message);
    for (size_t i = 0; i < paths.count; i++)
        strings_adopt(&files, xprintf("%s %s", path_name(paths.items[i]),
                                      file_field(point->problem, paths.items[i], "sha256")));
    return sorted_array(&files);
}

struct digest identity_verdict(const struct point *standard) {
    static const char *const kinds[] = {"off", "default", "kernel", "host", "files"};
    const struct problem *problem = standard->problem;
    if (problem->python)
        return python_verdict(problem);
    const struct verify_rules *rules = &problem->verify;
    const struct recipe *recipe = recipe_of(problem, &standard->config);
    AUTO_STRINGS struct strings per = {0};
    for (size_t i = 0; i < problem->param_count; i++)
        if (rules->per >> i & 1)
            strings_add(&per, problem->params[i].name);
    AUTO_JSON json_t *verdict = json_pack(
        "{ss so so so so so}", "kind", kinds[rules->kind], "per", sorted_array(&per), "steps",
        describe_steps(problem, recipe, recipe->reference), "code", describe_code(problem, true),
        "outputs", describe_outputs(problem, recipe), "data", describe_data(standard));
    json_set_real(verdict, "rtol", rules->rtol);
    json_set_real(verdict, "atol", rules->atol);
    json_set_int(verdict, "mismatches", rules->mismatches);
    if (rules->kind == REFERENCE_DEFAULT)
        json_object_set_new(verdict, "default", config_to_json(problem, &standard->config));
    return json_digest(verdict);
}
