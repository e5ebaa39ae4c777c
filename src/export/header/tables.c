#include "export/header/tables.h"

#include "cache/history/assurance.h"
#include "model/problem/variant.h"

enum { MOST_BLOCKS_YZ = 65535, MOST_THREADS = 1024 };

/* `assignments` is a config or a shape. */
static void append_initialiser(struct buf *into, const struct c_field *fields, size_t count,
                               const json_t *assignments) {
    buf_puts(into, count ? "{" : "{0");
    for (size_t i = 0; i < count; i++) {
        struct value value;
        bool given = value_from_json(json_object_get(assignments, fields[i].name), &value);
        buf_puts(into, i ? ", " : "");
        c_field_value(into, &fields[i], given ? &value : NULL);
    }
    buf_putc(into, '}');
}

static void append_configs(struct buf *into, const struct tuned_kernel *tuned, const char *prefix) {
    buf_printf(into, "static const %s_config %s_configs_[] = {\n", prefix, prefix);
    for (size_t i = 0; i < tuned->build_count; i++) {
        AUTO_JSON json_t *config = config_to_json(tuned->problem, &tuned->builds[i]->point.config);
        buf_puts(into, "    ");
        append_initialiser(into, tuned->params, tuned->param_count, config);
        buf_puts(into, ",\n");
    }
    buf_printf(into, "};\n\nstatic const int %s_defaults_[] = {", prefix);
    for (size_t i = 0; i < tuned->default_count; i++)
        buf_printf(into, "%zu, ", tuned->defaults[i]);
    buf_puts(into, "-1};\n\n");
}

static void append_devices(struct buf *into, const struct tuned_kernel *tuned, const char *prefix) {
    buf_printf(into, "static const tunectl_device %s_devices_[] = {\n", prefix);
    for (size_t i = 0; i < tuned->device_count; i++) {
        struct device_traits traits = tuned->devices[i]->traits;
        buf_puts(into, "    {");
        c_string(into, tuned->devices[i]->name);
        buf_printf(into, ", %d, %d, %lld},\n", traits.arch, traits.sm_count,
                   (long long)traits.max_shared);
    }
    buf_puts(into, "};\n\n");
}

static void append_assurance(struct buf *into, const struct pick *pick) {
    AUTO_JSON json_t *event = pick_event(pick);
    AUTO_FREE char *verified = assurance_verified(event), *audit = assurance_audit(event);
    AUTO_FREE char *deviation = assurance_deviation(event);
    buf_printf(into, " /* verified: %s%s%s%s%s */\n", verified, *deviation ? "; deviation " : "",
               deviation, *audit ? "; " : "", audit);
}

static void append_winners(struct buf *into, const struct tuned_kernel *tuned, const char *prefix) {
    buf_printf(into,
               "typedef struct {\n    int device;\n    %s_shape shape;\n    int id;\n"
               "    int other_id; /* for shapes that were not tuned; -1 if none is fit */\n"
               "    tunectl_match match;\n} %s_winner_;\n\n"
               "static const %s_winner_ %s_winners_[] = {\n",
               prefix, prefix, prefix, prefix);
    for (size_t i = 0; i < tuned->winner_count; i++) {
        const struct tuned_winner *winner = &tuned->winners[i];
        bool own = json_equal(winner->pick->shape, winner->pick->ranked->shape);
        buf_printf(into, "    {%zu, ", winner->device);
        append_initialiser(into, tuned->shape, tuned->shape_count, winner->pick->shape);
        buf_printf(into, ", %zu, %d, TUNECTL_MATCH_%s},", winner->build, winner->other_build,
                   own ? "EXACT" : "NEAREST");
        append_assurance(into, winner->pick);
    }
    buf_puts(into, "};\n\n");
}

static void add_type(struct strings *names, const char *name) {
    struct dtype type;
    if (name && dtype_parse(name, &type))
        strings_add_once(names, name);
}

/* Every scalar type, and the vectors and C spellings that the shapes use. */
static void append_types(struct buf *into, const struct tuned_kernel *tuned, const char *prefix) {
    AUTO_STRINGS struct strings names = {0};
    for (enum scalar_type scalar = TYPE_I8; scalar <= TYPE_E5M2; scalar++)
        add_type(&names, scalar_name(scalar));
    for (size_t i = 0; i < tuned->winner_count; i++)
        for (size_t k = 0; k < tuned->shape_count; k++)
            add_type(&names,
                     json_get_text(tuned->winners[i].pick->shape, tuned->shape[k].name, NULL));
    buf_printf(into, "static const tunectl1_type %s_types_[] = {\n", prefix);
    for (size_t i = 0; i < names.count; i++) {
        struct dtype type;
        if (!dtype_parse(names.items[i], &type))
            continue;
        buf_puts(into, "    {");
        c_string(into, names.items[i]);
        buf_printf(into, ", %zu},\n", dtype_bytes(type));
    }
    buf_puts(into, "    {NULL, 0},\n};\n\n");
}

static void append_distance(struct buf *into, const struct tuned_kernel *tuned,
                            const char *prefix) {
    buf_printf(into,
               "static inline tunectl1_distance %s_distance_(const %s_shape *a, const %s_shape *b) "
               "{\n    tunectl1_distance distance = {0, 0, 1};\n",
               prefix, prefix, prefix);
    for (size_t i = 0; i < tuned->shape_count; i++) {
        buf_puts(into, "    tunectl1_measure(&distance, ");
        c_field_read(into, &tuned->shape[i], "a");
        buf_puts(into, ", ");
        c_field_read(into, &tuned->shape[i], "b");
        buf_puts(into, ");\n");
    }
    buf_puts(into, tuned->shape_count ? "" : "    (void)a, (void)b;\n");
    buf_puts(into, "    return distance;\n}\n\n");
}

static void append_rules(struct buf *into, const struct point *point, struct c_scope *scope) {
    const struct problem_parts *parts = point->problem->parts;
    for (size_t i = 0; i < parts->rule_count; i++) {
        const struct rule *rule = &parts->rules[i];
        if (!c_expr_varies(rule->expr) ||
            (rule->variant >= 0 && rule->variant != point->config.index[0]))
            continue;
        buf_puts(into, "        tunectl1_require(&fit, ");
        c_expr(into, rule->expr, scope);
        buf_puts(into, ");\n");
    }
}

/* The compiler saw this expression, so the build serves only shapes that give the same value. */
static void append_built_for(struct buf *into, const struct expr *expr, struct c_scope *scope) {
    if (!expr || !c_expr_varies(expr))
        return;
    buf_puts(into, "        tunectl1_built_for(&fit, ");
    c_expr(into, expr, scope);
    buf_puts(into, ", ");
    c_expr_folded(into, expr, scope);
    buf_puts(into, ");\n");
}

static void append_pattern(struct buf *into, const struct text_pattern *pattern,
                           struct c_scope *scope) {
    for (size_t i = 0; i < pattern->count; i++)
        append_built_for(into, pattern->pieces[i].expr, scope);
}

struct launch_size {
    const char *field;
    struct expr_list exprs;
    const uint32_t *planned;
    long long most[3];
};

static void append_sizes(struct buf *into, size_t step, const struct launch_size *size,
                         struct c_scope *scope) {
    for (size_t i = 0; i < 3 && size->planned[0]; i++) {
        buf_printf(into, "        choice->steps[%zu].%s[%zu] = ", step, size->field, i);
        if (i >= size->exprs.count || !c_expr_varies(size->exprs.items[i])) {
            buf_printf(into, "%u;\n", size->planned[i]);
            continue;
        }
        buf_puts(into, "tunectl1_size(&fit, ");
        c_expr(into, size->exprs.items[i], scope);
        buf_printf(into, ", 1, %lld);\n", size->most[i]);
    }
}

static void append_launch(struct buf *into, size_t index, const struct parsed_step *parsed,
                          const struct plan_step *step, struct c_scope *scope) {
    const struct launch_size sizes[] = {
        {"grid", parsed->grid, step->grid, {INT32_MAX, MOST_BLOCKS_YZ, MOST_BLOCKS_YZ}},
        {"block", parsed->block, step->block, {MOST_THREADS, MOST_THREADS, MOST_THREADS}},
        {"cluster", parsed->cluster, step->cluster, {INT32_MAX, INT32_MAX, INT32_MAX}},
    };
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
        append_sizes(into, index, &sizes[i], scope);
    if (!parsed->shared.count)
        return;
    buf_printf(into, "        choice->steps[%zu].shared_bytes = tunectl1_size(&fit, ", index);
    c_expr(into, parsed->shared.items[0], scope);
    buf_puts(into, ", 0, device->max_shared);\n");
}

static void append_case(struct buf *into, const struct tuned_kernel *tuned, const struct plan *plan,
                        struct c_scope *scope) {
    const struct variant *variant = variant_of(tuned->problem, &plan->point.config);
    append_rules(into, &plan->point, scope);
    for (size_t i = 0; i < variant->flag_count; i++)
        append_pattern(into, &variant->flags[i], scope);
    buf_printf(into, "        choice->step_count = %zu;\n", plan->step_count);
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct parsed_step *step = &variant->steps.items[i];
        append_pattern(into, &step->kernel, scope);
        for (size_t k = 0; k < step->define_count; k++)
            append_built_for(into, step->defines[k].expr, scope);
        buf_printf(into, "        choice->steps[%zu].kernel = %zu;\n", i,
                   tuned_kernel_index(tuned, plan->steps[i].kernel));
        if (tuned->problem->language == LANGUAGE_CUDA)
            append_launch(into, i, step, &plan->steps[i], scope);
    }
}

static void append_fit(struct buf *into, const struct tuned_kernel *tuned, struct c_scope *scope) {
    buf_printf(into,
               "static inline tunectl1_fit %s_fit_(int id, const tunectl_device *device,\n"
               "    const %s_shape *shape, %s_choice *choice) {\n"
               "    tunectl1_fit fit = {1, 1};\n    (void)device, (void)shape;\n"
               "    switch (id) {\n",
               scope->prefix, scope->prefix, scope->prefix);
    for (size_t i = 0; i < tuned->build_count; i++) {
        struct expr_env env;
        point_env(&tuned->builds[i]->point, &env);
        scope->env = &env;
        buf_printf(into, "    case %zu:\n", i);
        append_case(into, tuned, tuned->builds[i], scope);
        buf_puts(into, "        break;\n");
        scope->env = NULL;
    }
    buf_puts(into, "    default:\n        break;\n    }\n    return fit;\n}\n\n");
}

bool header_append_tables(struct buf *into, const struct tuned_kernel *tuned, const char *prefix) {
    struct c_scope scope = {.shape = tuned->shape, .prefix = prefix};
    AUTO_BUF struct buf fit = {0};
    append_fit(&fit, tuned, &scope);
    append_devices(into, tuned, prefix);
    append_configs(into, tuned, prefix);
    append_winners(into, tuned, prefix);
    if (scope.needs_types)
        append_types(into, tuned, prefix);
    append_distance(into, tuned, prefix);
    buf_puts(into, buf_text(&fit));
    return scope.needs_maths;
}
