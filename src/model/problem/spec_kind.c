/* The top level of a spec. The problem_*.c files read its larger parts. */
#include "model/problem/problem_reader.h"

#include <string.h>

const char *const problem_keys[] = {"kernel",  "params",    "default", "let",     "defines",
                                    "require", "shapes",    "block",   "grid",    "cluster",
                                    "shared",  "compiler",  "flags",   "include", "prelude",
                                    "args",    "constants", "verify",  "steps",   "variants",
                                    "metrics", "objective", "timing",  "version", NULL};

const char *const problem_added_keys[] = {"language", "files",          "external",
                                          "searched", "narrowed",       "signatures",
                                          "unused",   "macro_external", NULL};

static bool check_keys(struct spec_reader *reader) {
    const json_t *document = reader->problem->document;
    if (!json_is_object(document))
        return reader_fail(reader, document, "a spec must be a mapping of keys such as 'params'");
    AUTO_JSON json_t *written = json_copy((json_t *)document);
    json_object_del(written, "source");
    for (const char *const *key = problem_added_keys; *key; key++)
        json_object_del(written, *key);
    if (reader_mapping(reader, written, problem_keys))
        return true;
    if (reader->culprit == written)
        reader->culprit = document;
    return false;
}

static bool read_version(struct spec_reader *reader) {
    const json_t *node = reader_get(reader->problem->document, "version");
    const char *text = "1";
    if (node && !reader_text(reader, node, &text))
        return reader_wrap(reader, node, "version");
    if (text_equal(text, "1"))
        return true;
    reader_fail(reader, node, "version: this tunectl reads specs of version 1, not '%s'", text);
    return reader_hint(reader, "upgrade tunectl, or write 'version: 1'");
}

static bool read_language(struct spec_reader *reader) {
    static const char *const languages[] = {"cuda", "c", NULL};
    static const char *const for_cuda[] = {"auto", "nvrtc", "nvcc", NULL};
    static const char *const for_c[] = {"auto", "cc", NULL};
    struct problem *problem = reader->problem;
    const char *language = NULL;
    if (!read_choice(reader, problem->document, "language", languages, &language))
        return false;
    bool is_c = text_equal(language, "c");
    problem->language = is_c ? LANGUAGE_C : LANGUAGE_CUDA;
    problem->source = json_get_text(problem->document, "source", NULL);
    if (!read_choice(reader, problem->document, "compiler", is_c ? for_c : for_cuda,
                     &problem->compiler))
        return is_c &&
               reader_hint(reader, "a .c file is built by the host's cc; remove 'compiler'");
    if (is_c)
        problem->compiler = "cc";
    return true;
}

static bool read_flags(struct scope *scope, const json_t *layer) {
    struct spec_reader *reader = scope->reader;
    struct variant *variant = scope->variant;
    const json_t *node = reader_get(layer, "flags");
    struct items flags;
    if (!reader_items(reader, node, &flags))
        return reader_wrap(reader, node, "flags");
    for (size_t i = 0; i < flags.count; i++)
        if (!scope_pattern(scope, flags.items[i].text,
                           READER_APPEND(reader, variant->flags, variant->flag_count)))
            return reader_wrap(reader, flags.items[i].node, "flags");
    return true;
}

static bool read_preamble(struct scope *scope) {
    struct spec_reader *reader = scope->reader;
    struct variant *variant = scope->variant;
    const json_t *include = reader_get(scope->layers[LAYER_SPEC], "include");
    const json_t *prelude = reader_get(scope->layers[LAYER_SPEC], "prelude");
    struct items dirs, lines;
    if (!reader_items(reader, include, &dirs))
        return reader_wrap(reader, include, "include");
    for (size_t i = 0; i < dirs.count; i++)
        *READER_APPEND(reader, variant->include_dirs, variant->include_count) = dirs.items[i].text;
    if (json_is_null(json_object_get(scope->layers[LAYER_SPEC], "prelude"))) {
        reader_fail(reader, NULL, "prelude: it is empty");
        return reader_hint(reader, "YAML takes '#' for a comment; quote it, or use 'prelude: |'");
    }
    if (!reader_items(reader, prelude, &lines))
        return reader_wrap(reader, prelude, "prelude");
    struct buf text = {0};
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(&text, "%s\n", lines.items[i].text);
    variant->prelude = arena_adopt(reader->arena, buf_take(&text));
    return read_flags(scope, scope->layers[LAYER_SPEC]);
}

static bool read_metrics(struct scope *scope) {
    struct spec_reader *reader = scope->reader;
    const json_t *metrics = reader_get(scope->layers[LAYER_SPEC], "metrics"), *node;
    if (!reader_mapping(reader, metrics, NULL) ||
        !reader_within(reader, metrics, json_object_size(metrics), MAX_NAMES, "names"))
        return reader_wrap(reader, metrics, "metrics");
    scope->in_metric = true;
    const char *name, *text = NULL;
    reader_foreach(metrics, name, node) {
        struct parsed_metric metric = {name};
        if (!reader_text(reader, node, &text) || !scope_parse(scope, text, &metric.expr))
            return reader_wrap(reader, node, "metrics.%s", name) || reader_blame(reader, metrics);
        *READER_APPEND(reader, scope->variant->metrics, scope->variant->metric_count) = metric;
    }
    scope->in_metric = false;
    return true;
}

/* Each variant gets its own copy of a shared rule, unless that reads another variant's parameter.
 */
static bool read_rules(struct scope *scope, size_t layer) {
    struct spec_reader *reader = scope->reader;
    const json_t *node = reader_get(scope->layers[layer], "require");
    struct items rules;
    if (!reader_items(reader, node, &rules))
        return reader_wrap(reader, node, "require");
    scope->own_params_only = layer == LAYER_VARIANT;
    for (size_t i = 0; i < rules.count; i++) {
        struct rule rule = {rules.items[i].text, scope->variant_index};
        if (!scope_parse(scope, rule.text, &rule.expr))
            return reader_wrap(reader, rules.items[i].node, "require");
        rule.params = rule.expr->reads.params;
        if (!(rule.params & scope_foreign_params(scope)))
            *READER_APPEND(reader, reader->parts->rules, reader->parts->rule_count) = rule;
    }
    scope->own_params_only = false;
    return true;
}

static bool blame_variant(struct scope *scope) {
    return scope->variant->name && reader_wrap(scope->reader, scope->layers[LAYER_VARIANT],
                                               "variants.%s", scope->variant->name);
}

static bool read_variant(struct spec_reader *reader, struct variant *variant, int index) {
    const json_t *spec = reader->problem->document;
    const json_t *own = index < 0 ? NULL : reader_get(reader_get(spec, "variants"), variant->name);
    __attribute__((cleanup(scope_release))) struct scope scope = {
        reader, variant, index, {NULL, own, spec}};
    if (!scope_check_names(&scope, spec) || !read_rules(&scope, LAYER_SPEC) ||
        !read_preamble(&scope) || !read_args(&scope) || !read_metrics(&scope))
        return false;
    if (!scope_check_names(&scope, own) || !read_rules(&scope, LAYER_VARIANT) ||
        !read_flags(&scope, own) || !read_steps(&scope))
        return blame_variant(&scope);
    return read_verify(&scope) || reader_wrap(reader, reader_get(spec, "verify"), "verify");
}

static bool read_variants(struct spec_reader *reader) {
    struct problem *problem = reader->problem;
    struct problem_parts *parts = reader->parts;
    bool has_variants = problem_has_variants(problem);
    parts->variant_count = has_variants ? problem->params[0].total : 1;
    parts->variants = ARENA_NEW(reader->arena, struct variant, parts->variant_count);
    for (size_t i = 0; i < parts->variant_count; i++) {
        int index = has_variants ? parts->written_order[0][i] : -1;
        struct variant *variant = &parts->variants[MAX(index, 0)];
        variant->name = has_variants ? problem->params[0].texts[index] : NULL;
        if (!read_variant(reader, variant, index))
            return false;
        if (i == 0)
            problem->name = variant->steps.items[0].function;
    }
    const char *kernel = json_get_text(problem->document, "kernel", NULL);
    if (kernel)
        problem->name = phrase_trimmed(reader->arena, kernel, strcspn(kernel, "<"));
    return true;
}

static bool read_problem(struct problem *problem, bool from_user, const json_t **culprit,
                         struct error *err) {
    struct spec_reader reader = {problem, problem->parts, &problem->parts->arena,
                                 .from_user = from_user, .err = err};
    bool read = read_version(&reader) && check_keys(&reader) && read_language(&reader) &&
                read_objective_and_timing(&reader) && read_shapes(&reader) &&
                read_params(&reader) && read_variants(&reader);
    map_release(&reader.tokens);
    *culprit = reader.culprit;
    return read;
}

const struct kind spec_kind = {
    .has_spec = true,
    .has_plan = true,
    .executor = EXECUTOR_NATIVE,
    .read = read_problem,
    .identity = spec_identity,
    .space = spec_space_digest,
    .verdict = spec_verdict,
    .config_to_json = spec_config_to_json,
    .config_from_json = spec_config_from_json,
};
