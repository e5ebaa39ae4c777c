#include "model/plan/plan_args.h"

#include "base/map.h"
#include "base/text.h"
#include "model/expr/phrase.h"

#include <string.h>

#define MAX_BUFFER_BYTES (INT64_C(1) << 48)

struct planner {
    struct plan *plan;
    const struct problem *problem;
    const struct variant *variant;
    struct expr_env env;
    struct error *err;
};

static char *keep_text(struct planner *planner, const char *text) {
    return arena_text(&planner->plan->arena, text, strlen(text));
}

static bool expand(struct planner *planner, const struct text_pattern *pattern,
                   enum spelling spelling, char **out) {
    AUTO_BUF struct buf text = {0};
    if (!pattern_expand(&text, pattern, &planner->env, spelling, planner->problem->language,
                        planner->err))
        return false;
    *out = keep_text(planner, buf_text(&text));
    return true;
}

static bool make_fill(struct planner *planner, const struct parsed_fill *parsed,
                      struct fill **out) {
    struct fill *fill = *out = ARENA_NEW(&planner->plan->arena, struct fill, 1);
    *fill = (struct fill){parsed->kind, parsed->sorted, .expr = parsed->expr};
    if (parsed->kind == FILL_EXPR)
        fill->needs = parsed->expr->reads.buffers;
    if (parsed->kind == FILL_COPY)
        fill->needs = UINT64_C(1) << parsed->copied->buffer;
    return parsed->kind != FILL_FILE || expand(planner, &parsed->path, SPELL_PLAIN, &fill->path);
}

static bool size_buffer(struct planner *planner, const struct parsed_buffer *parsed,
                        struct plan_buffer *buffer) {
    if (!type_evaluate(&parsed->type, &planner->env, &buffer->type, planner->err))
        return false;
    int64_t bytes = (int64_t)dtype_bytes(buffer->type);
    for (size_t i = 0; i < parsed->extents.count; i++) {
        int64_t extent = 0;
        if (!expr_whole(parsed->extents.items[i], &planner->env, &extent, planner->err))
            return false;
        if (extent < 0)
            return error_set(planner->err, ERROR_SPEC, "its count is %lld, but cannot be negative",
                             (long long)extent);
        if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > MAX_BUFFER_BYTES)
            return error_set(planner->err, ERROR_SPEC, "it is larger than the limit of %s",
                             text_of_bytes(MAX_BUFFER_BYTES).text);
    }
    buffer->size_bytes = bytes;
    return true;
}

/* A constant that copies an argument takes its type and size from it. */
static bool size_copy(struct planner *planner, const struct parsed_arg *copied, struct fill *fill,
                      struct plan_buffer *buffer) {
    struct plan_arg arg;
    if (!plan_make_arg(planner->plan, copied, &planner->env, &arg, planner->err))
        return false;
    if (arg.kind == ARG_STRUCT && arg.pointer_count)
        return error_set(planner->err, ERROR_SPEC, "a constant cannot point to a buffer");
    fill->bytes = arg.bytes;
    buffer->type = arg.type;
    buffer->size_bytes =
        arg.kind == ARG_BUFFER ? planner->plan->buffers[copied->buffer].size_bytes : arg.size_bytes;
    return true;
}

static void describe_expr(struct planner *planner, const struct expr *expr, struct buf *into) {
    expr_format(into, expr);
    for (size_t i = 0; i < planner->problem->param_count; i++)
        if (expr->reads.params >> i & 1)
            buf_printf(into, " %s",
                       planner->problem->params[i].texts[planner->env.config.index[i]]);
    if (expr->reads.device)
        buf_printf(into, " %d %d %lld", planner->env.device.arch, planner->env.device.sm_count,
                   (long long)planner->env.device.max_shared);
}

static uint64_t content_key(struct planner *planner, const struct plan_buffer *buffer) {
    AUTO_BUF struct buf text = {0};
    const struct fill *fill = buffer->fill;
    buf_printf(&text, "%s %d %d %u %zu ", buffer->name, buffer->role, buffer->type.scalar,
               buffer->type.lanes, buffer->size_bytes);
    if (!fill)
        return map_hash(text.data, text.length);
    buf_printf(&text, "%d %d %s ", fill->kind, fill->sorted, fill->path ? fill->path : "");
    if (fill->kind == FILL_EXPR)
        describe_expr(planner, fill->expr, &text);
    if (fill->kind == FILL_BYTES)
        buf_append(&text, fill->bytes, buffer->size_bytes);
    for (size_t i = 0; i < planner->plan->buffer_count; i++)
        if (fill->needs >> i & 1)
            buf_append(&text, &planner->plan->buffers[i].content_key, sizeof(uint64_t));
    return map_hash(text.data, text.length);
}

static bool make_buffer(struct planner *planner, const struct parsed_buffer *parsed,
                        struct plan_buffer *buffer) {
    struct fill *fill = NULL, *expected = NULL;
    *buffer = (struct plan_buffer){parsed->name, parsed->role, .comparison = parsed->comparison,
                                   .tie_scores = parsed->tie_scores};
    if ((parsed->fill && !make_fill(planner, parsed->fill, &fill)) ||
        (parsed->expected && !make_fill(planner, parsed->expected, &expected)))
        return false;
    if (fill && parsed->fill->copied ? !size_copy(planner, parsed->fill->copied, fill, buffer)
                                     : !size_buffer(planner, parsed, buffer))
        return false;
    buffer->count = buffer->size_bytes / dtype_bytes(buffer->type);
    buffer->fill = fill;
    buffer->expected = expected;
    buffer->content_key = content_key(planner, buffer);
    return true;
}

static bool make_buffers(struct planner *planner) {
    struct plan *plan = planner->plan;
    plan->buffers = ARENA_NEW(&plan->arena, struct plan_buffer, planner->variant->buffer_count);
    for (; plan->buffer_count < planner->variant->buffer_count; plan->buffer_count++) {
        const struct parsed_buffer *parsed = &planner->variant->buffers[plan->buffer_count];
        if (!make_buffer(planner, parsed, &plan->buffers[plan->buffer_count]))
            return error_wrap(planner->err, "%s.%s",
                              parsed->role == ROLE_CONSTANT ? "constants" : "args", parsed->name);
    }
    return true;
}

static void add_symbol(struct planner *planner, struct plan_unit *unit, const char *name,
                       const char *text, bool as_constexpr) {
    unit->symbols[unit->symbol_count++] =
        (struct plan_symbol){keep_text(planner, name), keep_text(planner, text), as_constexpr};
}

/* Whether a parameter of another variant must give way to one of the same name. */
static bool is_shadowed(const struct planner *planner, size_t param) {
    const struct problem *problem = planner->problem;
    for (size_t i = 0; i < problem->param_count; i++)
        if (i != param && text_equal(problem->params[i].name, problem->params[param].name) &&
            (i < param || config_is_active(problem, &planner->env.config, i)))
            return true;
    return false;
}

/* The other variants' kernels are in the same file and must compile too, so their parameters get
 * their first values. */
static void add_params(struct planner *planner, struct plan_unit *unit) {
    const struct problem *problem = planner->problem;
    for (size_t i = 0; i < problem->param_count; i++) {
        const struct param *param = &problem->params[i];
        bool active = config_is_active(problem, &planner->env.config, i);
        if ((param->use != USE_MACRO && param->use != USE_CONSTEXPR) ||
            (!active && is_shadowed(planner, i)))
            continue;
        size_t index = active ? planner->env.config.index[i] : problem->parts->written_order[i][0];
        add_symbol(planner, unit, param->name, param->texts[index], param->use == USE_CONSTEXPR);
    }
}

static bool add_define(struct planner *planner, const struct parsed_define *define,
                       struct plan_unit *unit) {
    AUTO_BUF struct buf text = {0};
    struct value value;
    if (!expr_settle(define->expr, &planner->env, &value, planner->err))
        return error_wrap(planner->err, "defines.%s", define->name);
    value_spell(&text, value, SPELL_CODE, planner->problem->language);
    add_symbol(planner, unit, define->name, define->verbatim ? define->verbatim : buf_text(&text),
               false);
    return true;
}

static bool add_flags(struct planner *planner, const struct text_pattern *pattern,
                      struct strings *into) {
    char *text = NULL;
    if (!expand(planner, pattern, SPELL_FLAG, &text))
        return error_wrap(planner->err, "flags");
    phrase_add_words(text, into);
    return true;
}

static bool make_unit(struct planner *planner, const struct parsed_step *step,
                      struct plan_unit *unit) {
    const struct variant *variant = planner->variant;
    *unit = (struct plan_unit){step->source, variant->prelude};
    unit->symbols = ARENA_NEW(&planner->plan->arena, struct plan_symbol,
                              1 + planner->problem->param_count + step->define_count);
    add_symbol(planner, unit, "TUNECTL", "1", false);
    add_params(planner, unit);
    for (size_t i = 0; i < step->define_count; i++)
        if (!add_define(planner, &step->defines[i], unit))
            return false;
    for (size_t i = 0; i < variant->include_count; i++)
        strings_add(&unit->include_dirs, variant->include_dirs[i]);
    for (size_t i = 0; i < variant->flag_count; i++)
        if (!add_flags(planner, &variant->flags[i], &unit->flags))
            return false;
    int arch = planner->problem->language == LANGUAGE_CUDA ? planner->env.device.arch : 0;
    return !arch || cuda_target_choose(&unit->flags, arch, &unit->target, planner->err) ||
           error_wrap(planner->err, "flags");
}

/* The units of one plan can differ only in their sources and defines. */
static bool units_match(const struct plan_unit *a, const struct plan_unit *b) {
    bool same = text_equal(a->source, b->source) && a->symbol_count == b->symbol_count;
    for (size_t i = 0; same && i < a->symbol_count; i++)
        same = text_equal(a->symbols[i].name, b->symbols[i].name) &&
               text_equal(a->symbols[i].text, b->symbols[i].text);
    return same;
}

static void unit_release(struct plan_unit *unit) {
    strings_release(&unit->flags);
    strings_release(&unit->include_dirs);
}

static bool choose_unit(struct planner *planner, const struct parsed_step *step, size_t *index) {
    struct plan *plan = planner->plan;
    struct plan_unit *unit = &plan->units[plan->unit_count++];
    if (!make_unit(planner, step, unit))
        return false;
    *index = 0;
    while (!units_match(&plan->units[*index], unit))
        ++*index;
    if (*index < plan->unit_count - 1)
        unit_release(&plan->units[--plan->unit_count]);
    return true;
}

static bool make_sizes(struct planner *planner, const char *key, struct expr_list exprs,
                       int64_t least, uint32_t *sizes) {
    for (size_t i = 0; i < exprs.count; i++) {
        int64_t size = 0;
        if (!expr_whole(exprs.items[i], &planner->env, &size, planner->err))
            return error_wrap(planner->err, "%s", key);
        if (size < least || size > INT32_MAX)
            return error_set(planner->err, ERROR_SPEC, "%s: %lld is not a size from %lld to %d",
                             key, (long long)size, (long long)least, INT32_MAX);
        sizes[i] = (uint32_t)size;
    }
    return true;
}

static bool make_args(struct planner *planner, const struct parsed_step *parsed,
                      struct plan_step *step) {
    const json_t *signature = json_object_get(
        json_object_get(planner->problem->document, "signatures"), parsed->function);
    step->args = ARENA_NEW(&planner->plan->arena, struct plan_arg, parsed->arg_count);
    step->arg_count = parsed->arg_count;
    if (json_array_size(signature) != parsed->arg_count)
        signature = NULL; /* plan_check_args() has the better words for that */
    for (size_t i = 0; i < parsed->arg_count; i++) {
        const char *declaration = json_string_value(json_array_get(signature, i));
        struct plan_arg *arg = &step->args[i];
        if (!plan_make_arg(planner->plan, parsed->args[i], &planner->env, arg, planner->err) ||
            (declaration && !plan_type_arg(arg, declaration, planner->err)))
            return error_wrap(planner->err, "args.%s", parsed->args[i]->name);
    }
    return true;
}

static bool make_step(struct planner *planner, const struct parsed_step *parsed,
                      struct plan_step *step) {
    *step = (struct plan_step){
        .grid = {1, 1, 1}, .block = {1, 1, 1}, .timed = parsed->timed, .on_host = parsed->on_host};
    for (size_t i = 0; parsed->cluster.count && i < ARRAY_LEN(step->cluster); i++)
        step->cluster[i] = 1;
    if (!expand(planner, &parsed->kernel, SPELL_CODE, &step->kernel))
        return error_wrap(planner->err, "kernel");
    return choose_unit(planner, parsed, &step->unit) &&
           make_sizes(planner, "block", parsed->block, 1, step->block) &&
           make_sizes(planner, "grid", parsed->grid, 1, step->grid) &&
           make_sizes(planner, "cluster", parsed->cluster, 1, step->cluster) &&
           make_sizes(planner, "shared", parsed->shared, 0, &step->shared_bytes) &&
           make_args(planner, parsed, step);
}

static bool make_steps(struct planner *planner, enum plan_kind kind) {
    struct plan *plan = planner->plan;
    bool is_reference = kind == PLAN_REFERENCE && !problem_default_is_reference(planner->problem);
    struct step_list steps = is_reference ? planner->variant->reference : planner->variant->steps;
    plan->units = ARENA_NEW(&plan->arena, struct plan_unit, steps.count);
    plan->steps = ARENA_NEW(&plan->arena, struct plan_step, steps.count);
    plan->step_count = steps.count;
    for (size_t i = 0; i < steps.count; i++) {
        if (make_step(planner, &steps.items[i], &plan->steps[i]))
            continue;
        if (steps.count > 1)
            error_wrap(planner->err, "step %zu", i + 1);
        return is_reference && error_wrap(planner->err, "verify");
    }
    return true;
}

static bool name_point(const struct point *point, struct error *err) {
    AUTO_JSON json_t *all = config_to_json(point->problem, &point->config);
    AUTO_BUF struct buf text = {0};
    json_object_update(all, (json_t *)point->shape);
    assignments_format(&text, all);
    struct error cause = *err;
    if (text.length)
        error_set(err, cause.kind, "%s (with %s)", cause.message, buf_text(&text));
    return error_hint(err, "%s", cause.hint);
}

bool plan_new(const struct point *point, enum plan_kind kind, struct plan **out,
              struct error *err) {
    if (!point->problem->kind->has_plan)
        return error_set(err, ERROR_SPEC, "this kernel is launched by its own program");
    SCOPED(plan) *plan = xcalloc(1, sizeof *plan);
    plan->point = *point;
    struct planner planner = {plan, point->problem, variant_of(point->problem, &point->config),
                              .err = err};
    point_env(point, &planner.env);
    if (!make_buffers(&planner) || !make_steps(&planner, kind))
        return name_point(point, err);
    *out = TAKE(plan);
    return true;
}

void plan_free(struct plan *plan) {
    if (!plan)
        return;
    for (size_t i = 0; i < plan->unit_count; i++)
        unit_release(&plan->units[i]);
    arena_release(&plan->arena);
    free(plan);
}

struct config plan_reference_config(const struct problem *problem,
                                    const struct config *default_config,
                                    const struct config *config) {
    uint64_t taken = 0;
    for (size_t i = 0; i < problem->param_count; i++) {
        if (!(problem->verify.per >> i & 1) || !config_is_active(problem, config, i))
            continue;
        /* A variant's own parameter means nothing without that variant. */
        taken |= UINT64_C(1) << i | (problem->params[i].variant >= 0);
    }
    struct config reference = *default_config;
    for (size_t i = 0; i < problem->param_count; i++) {
        if (taken >> i & 1)
            reference.index[i] = config->index[i];
        else if (!config_is_active(problem, &reference, i))
            reference.index[i] = 0;
        else if (!config_is_active(problem, default_config, i))
            reference.index[i] = problem->parts->written_order[i][0];
    }
    return reference;
}

#define HASH_FIELD(hash, field) sha256_add(hash, &(field), sizeof(field))

static void hash_arg(struct sha256 *hash, const struct plan_arg *arg) {
    HASH_FIELD(hash, arg->size_bytes);
    sha256_add(hash, arg->bytes, arg->size_bytes);
    HASH_FIELD(hash, arg->pointer_count);
    sha256_add(hash, arg->pointers, arg->pointer_count * sizeof *arg->pointers);
    if (arg->kind != ARG_TENSORMAP)
        return;
    const struct plan_tensormap *map = &arg->tensormap;
    const int modes[] = {map->interleave, map->swizzle, map->l2_promotion, map->oob_fill};
    HASH_FIELD(hash, map->dims);
    HASH_FIELD(hash, map->strides_bytes);
    HASH_FIELD(hash, map->box);
    HASH_FIELD(hash, map->element_strides);
    HASH_FIELD(hash, modes);
}

struct digest plan_launch_digest(const struct plan *plan) {
    struct sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < plan->buffer_count; i++)
        HASH_FIELD(&hash, plan->buffers[i].content_key);
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        HASH_FIELD(&hash, step->grid);
        HASH_FIELD(&hash, step->block);
        HASH_FIELD(&hash, step->cluster);
        HASH_FIELD(&hash, step->shared_bytes);
        HASH_FIELD(&hash, step->timed);
        HASH_FIELD(&hash, step->arg_count);
        for (size_t i = 0; i < step->arg_count; i++)
            hash_arg(&hash, &step->args[i]);
    }
    return sha256_finish(&hash);
}
