/* What the names in a spec's expressions stand for. A `let` is parsed once and then shared. */
#include "model/problem/problem_reader.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MAX_NESTED_NAMES = 32 };

static const char *const device_fields[] = {[DEVICE_ARCH] = "device.arch",
                                            [DEVICE_SM_COUNT] = "device.sm_count",
                                            [DEVICE_MAX_SHARED] = "device.max_shared"};
static const char *const naming_keys[] = {"let", "defines"};

void scope_release(struct scope *scope) {
    map_release(&scope->parsed);
}

uint64_t scope_foreign_params(const struct scope *scope) {
    const struct problem *problem = scope->reader->problem;
    uint64_t foreign = 0;
    for (size_t i = 0; i < problem->param_count; i++)
        if (problem->params[i].variant >= 0 && problem->params[i].variant != scope->variant_index)
            foreign |= UINT64_C(1) << i;
    return foreign;
}

static int find_shape_variable(const struct scope *scope, const char *name) {
    const struct problem_parts *parts = scope->reader->parts;
    for (size_t i = 0; i < parts->shape_name_count; i++)
        if (text_equal(parts->shape_names[i], name))
            return (int)i;
    return -1;
}

static const json_t *find_named(const struct scope *scope, const char *key, const char *name) {
    for (size_t layer = 0; layer < LAYERS; layer++) {
        const json_t *node = json_object_get(reader_get(scope->layers[layer], key), name);
        if (node)
            return node;
    }
    return NULL;
}

bool scope_knows(const struct scope *scope, const char *name) {
    return problem_find_param(scope->reader->problem, name, scope->variant_index) >= 0 ||
           find_shape_variable(scope, name) >= 0 || find_named(scope, "let", name) ||
           find_named(scope, "defines", name) || text_starts(name, "device.");
}

/* Whether a define is one word that means nothing here, such as `relu`, `1e-4` or `0.5f`. */
static bool is_literal(const struct scope *scope, const char *text) {
    struct dtype type;
    if (value_of_text(text).kind != VALUE_TOKEN || dtype_parse(text, &type))
        return !scope_knows(scope, text);
    const char *word = text + (*text == '-' && isdigit((unsigned char)text[1]));
    bool is_number = isdigit((unsigned char)word[*word == '.']);
    bool in_exponent = false;
    for (const char *at = word; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr(in_exponent ? "_.:+-" : "_.:", *at))
            return false;
        in_exponent = is_number && strchr("eEpP", *at);
    }
    return !scope_knows(scope, text);
}

static bool parse_definition(struct scope *scope, const json_t *node, bool is_define,
                             const struct expr **out) {
    const char *text = "1"; /* as with -DNAME */
    if (!(is_define && json_is_null(node)) && !reader_text(scope->reader, node, &text))
        return false;
    if (is_define && is_literal(scope, text)) {
        *out = expr_constant(scope->reader->arena, value_of_text(text));
        return true;
    }
    /* It means the same wherever it is used, so it sees nothing of the place that uses it. */
    struct scope user = *scope;
    scope->in_fill = scope->in_metric = scope->own_params_only = false;
    scope->nesting++;
    bool parsed = scope_parse(scope, text, out);
    scope->nesting--;
    scope->in_fill = user.in_fill;
    scope->in_metric = user.in_metric;
    scope->own_params_only = user.own_params_only;
    if (!parsed && is_define && !*scope->reader->err->hint)
        reader_hint(scope->reader, "to pass C text on as it is, quote it twice: '\"%s\"'", text);
    return parsed;
}

static bool parse_named(struct scope *scope, const char *name, const json_t *node, bool is_define,
                        const struct expr **out) {
    struct spec_reader *reader = scope->reader;
    const uintptr_t key[] = {(uintptr_t)node, is_define};
    size_t at = scope->named_count;
    if (map_get(&scope->parsed, key, sizeof key, &at)) {
        *out = scope->named[at];
        return *out || reader_fail(reader, node, "'%s' is defined in terms of itself", name);
    }
    if (scope->nesting == MAX_NESTED_NAMES)
        return reader_fail(reader, node,
                           "names used before they are defined nest deeper than "
                           "the limit of %d",
                           MAX_NESTED_NAMES);
    map_put(&scope->parsed, key, sizeof key, at);
    *READER_APPEND(reader, scope->named, scope->named_count) = NULL;
    if (!parse_definition(scope, node, is_define, out))
        return reader_wrap(reader, node, "%s.%s", naming_keys[is_define], name);
    scope->named[at] = *out;
    return true;
}

static bool check_every_shape_gives(struct spec_reader *reader, const char *name) {
    size_t index;
    const json_t *shape;
    json_array_foreach (reader->problem->shapes, index, shape) {
        if (json_object_get(shape, name))
            continue;
        AUTO_BUF struct buf text = {0};
        assignments_format(&text, shape);
        reader_fail(reader, NULL, "the shape '%s' gives no '%s'", buf_text(&text), name);
        return reader_hint(reader, "give '%s' in every shape", name);
    }
    return true;
}

static bool resolve_shape_variable(struct scope *scope, const char *name, int slot,
                                   const struct expr **out) {
    struct spec_reader *reader = scope->reader;
    if (!(reader->shapes_give >> slot & 1) && !check_every_shape_gives(reader, name))
        return false;
    reader->shapes_give |= UINT64_C(1) << slot;
    *out = expr_leaf(reader->arena, EXPR_SHAPE, slot, name);
    return true;
}

bool scope_buffer(struct scope *scope, const char *name, size_t *out) {
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < scope->variant->buffer_count; i++) {
        if (text_equal(scope->variant->buffers[i].name, name)) {
            *out = i;
            return true;
        }
        if (name[0] && name[1])
            nearest_offer(&nearest, scope->variant->buffers[i].name);
    }
    return reader_unknown(scope->reader, "buffer", nearest);
}

static bool resolve_element(struct scope *scope, const char *name, const struct expr **out) {
    size_t buffer = 0;
    if (!scope->in_fill)
        return reader_fail(scope->reader, NULL, "only a fill can index a buffer such as '%s'",
                           name);
    if (!scope_buffer(scope, name, &buffer))
        return *scope->reader->err->hint
                   ? false
                   : reader_hint(scope->reader, "a fill can read only the buffers before it");
    if (!scope->variant->buffers[buffer].fill)
        return reader_fail(scope->reader, NULL, "'%s' has no content to read", name);
    *out = expr_leaf(scope->reader->arena, EXPR_ELEMENT, (unsigned)buffer, name);
    return true;
}

static const struct expr *find_builtin(const struct scope *scope, const char *name) {
    static const struct {
        const char *name;
        double real;
    } reals[] = {{"inf", INFINITY}, {"nan", NAN}, {"pi", M_PI}};
    struct arena *arena = scope->reader->arena;
    for (unsigned i = 0; i < ARRAY_LEN(device_fields); i++)
        if (text_equal(name, device_fields[i]))
            return expr_leaf(arena, EXPR_DEVICE, i, name);
    if (scope->in_metric && text_equal(name, "time_ms"))
        return expr_leaf(arena, EXPR_TIME, 0, name);
    for (size_t i = 0; scope->in_metric && i < scope->variant->metric_count; i++)
        if (text_equal(name, scope->variant->metrics[i].name))
            return scope->variant->metrics[i].expr;
    struct dtype type;
    if (map_get_text(&scope->reader->tokens, name, NULL) || dtype_parse(name, &type))
        return expr_constant(arena, value_of_token(name));
    for (size_t i = 0; i < ARRAY_LEN(reals); i++)
        if (text_equal(name, reals[i].name))
            return expr_constant(arena, value_of_real(reals[i].real));
    return NULL;
}

static bool refuse_name(const struct scope *scope, const char *name) {
    struct spec_reader *reader = scope->reader;
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < reader->problem->param_count; i++)
        nearest_offer(&nearest, reader->problem->params[i].name);
    for (size_t i = 0; i < reader->parts->shape_name_count; i++)
        nearest_offer(&nearest, reader->parts->shape_names[i]);
    for (size_t i = 0; i < ARRAY_LEN(device_fields); i++)
        nearest_offer(&nearest, device_fields[i]);
    for (size_t layer = 0; layer < LAYERS; layer++)
        for (size_t key = 0; key < ARRAY_LEN(naming_keys); key++)
            reader_offer_keys(&nearest, reader_get(scope->layers[layer], naming_keys[key]));
    if (scope->in_metric)
        nearest_offer(&nearest, "time_ms");
    const json_t *args = reader_get(scope->layers[LAYER_SPEC], "args");
    if (scope->own_params_only)
        reader_offer_keys(&nearest, args);
    /* One letter is a single edit away from every other. */
    if (nearest.best && !name[1] && strcasecmp(name, nearest.best) != 0)
        nearest.best = NULL;
    reader_describe_unknown(reader, "name", nearest);
    if (text_equal(name, "time_ms"))
        return reader_hint(reader, "only metrics see time_ms");
    if (json_object_get(args, name))
        return reader_hint(reader, "expressions cannot see arguments; name the value under 'let'");
    if (nearest.best)
        return false;
    if (text_starts(name, "device."))
        return reader_hint(reader, "use device.arch, device.sm_count or device.max_shared");
    return reader_hint(reader,
                       "give '%s' under 'params' or 'let', or in each shape (--shape "
                       "replaces whole shapes)",
                       name);
}

static bool resolve(void *context, const char *name, bool subscripted, const struct expr **out,
                    struct error *err) {
    (void)err; /* the reader's own */
    struct scope *scope = context;
    struct arena *arena = scope->reader->arena;
    if (subscripted)
        return resolve_element(scope, name, out);
    if (scope->in_fill && text_equal(name, "i"))
        return (*out = expr_leaf(arena, EXPR_INDEX, 0, name));
    int slot = problem_find_param(scope->reader->problem, name, scope->variant_index);
    if (slot >= 0)
        return (*out = expr_leaf(arena, EXPR_PARAM, slot, name));
    if ((slot = find_shape_variable(scope, name)) >= 0)
        return resolve_shape_variable(scope, name, slot, out);
    for (size_t key = 0; key < ARRAY_LEN(naming_keys); key++) {
        const json_t *node = find_named(scope, naming_keys[key], name);
        if (node)
            return parse_named(scope, name, node, key == 1, out);
    }
    return (*out = find_builtin(scope, name)) || refuse_name(scope, name);
}

bool scope_parse(struct scope *scope, const char *text, const struct expr **out) {
    struct spec_reader *reader = scope->reader;
    struct expr_scope names = {reader->arena,
                               resolve,
                               scope,
                               scope->in_fill,
                               &scope->draws,
                               &scope->depth,
                               reader_constant_scope(reader).misread};
    if (!expr_parse(text, &names, out, reader->err) || !reader_spend(reader, (*out)->nodes))
        return false;
    reader->parts->params_read |= (*out)->reads.params;
    uint64_t foreign =
        scope->own_params_only ? (*out)->reads.params & scope_foreign_params(scope) : 0;
    if (!foreign)
        return true;
    const struct param *param = &reader->problem->params[__builtin_ctzll(foreign)];
    reader_fail(reader, NULL, "in '%s': '%s' is a parameter of the variant '%s' only", text,
                param->name, reader->problem->params[0].texts[param->variant]);
    return reader_hint(reader, "to share it, move it to the top-level 'params'");
}

bool scope_parse_list(struct scope *scope, struct phrases texts, struct expr_list *out) {
    *out = (struct expr_list){ARENA_NEW(scope->reader->arena, const struct expr *, texts.count),
                              texts.count};
    for (size_t i = 0; i < texts.count; i++)
        if (!scope_parse(scope, texts.items[i], &out->items[i]))
            return false;
    return true;
}

bool scope_define(struct scope *scope, const char *name, const json_t *node,
                  struct parsed_define *out) {
    *out = (struct parsed_define){name};
    if (!parse_named(scope, name, node, true, &out->expr) ||
        !reader_spend(scope->reader, out->expr->nodes))
        return false;
    const char *text = json_string_value(node);
    enum value_kind kind = text ? value_of_text(text).kind : VALUE_TOKEN;
    if (kind == VALUE_INT || kind == VALUE_REAL)
        out->verbatim = text;
    return true;
}

/* A define may pass on a shape variable or a launch parameter under the same name. */
static bool check_unique(struct scope *scope, const char *name, bool is_define) {
    const struct problem *problem = scope->reader->problem;
    int param = problem_find_param(problem, name, scope->variant_index);
    bool is_param = param >= 0 && !(is_define && problem->params[param].use == USE_LAUNCH);
    if (!is_param && (is_define || find_shape_variable(scope, name) < 0))
        return reader_name(scope->reader, name);
    reader_fail(scope->reader, NULL, "'%s' is also a %s", name,
                is_param ? "parameter" : "shape variable");
    return reader_hint(scope->reader, "rename one of the two");
}

bool scope_check_names(struct scope *scope, const json_t *layer) {
    struct spec_reader *reader = scope->reader;
    for (size_t key = 0; key < ARRAY_LEN(naming_keys); key++) {
        const json_t *names = reader_get(layer, naming_keys[key]), *node;
        if (!reader_mapping(reader, names, NULL) ||
            !reader_within(reader, names, json_object_size(names), MAX_NAMES, "names"))
            return reader_wrap(reader, names, "%s", naming_keys[key]);
        const char *name;
        const struct expr *expr = NULL;
        reader_foreach(names, name, node) {
            if (!check_unique(scope, name, key == 1))
                return reader_wrap(reader, node, "%s", naming_keys[key]) ||
                       reader_blame(reader, names);
            if (!parse_named(scope, name, node, key == 1, &expr))
                return reader_blame(reader, names);
        }
    }
    return true;
}
