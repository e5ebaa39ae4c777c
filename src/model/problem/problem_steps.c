/* What is launched. A step takes the keys that it lacks from its variant, and then from the spec.
 */
#include "model/problem/problem_reader.h"

enum { MAX_STEPS = 256 };

static const json_t *inherited(const struct scope *scope, const char *key, size_t layers) {
    for (size_t layer = 0; layer < layers; layer++) {
        const json_t *node = reader_get(scope->layers[layer], key);
        if (node)
            return node;
    }
    return NULL;
}

static bool read_sizes(struct scope *scope, const json_t *node, size_t most,
                       struct expr_list *out) {
    struct spec_reader *reader = scope->reader;
    struct items items;
    if (!reader_list(reader, node, &items))
        return false;
    if (items.count < 1 || items.count > most)
        return reader_fail(reader, node, "expected %s, not %zu",
                           most == 1 ? "one size" : "one to three sizes", items.count);
    for (size_t i = 0; i < items.count; i++)
        if (!scope_parse(scope, items.items[i].text, READER_APPEND(reader, out->items, out->count)))
            return reader_blame(reader, items.items[i].node);
    return true;
}

static bool read_launch(struct scope *scope, bool is_reference, struct parsed_step *step) {
    struct spec_reader *reader = scope->reader;
    const struct {
        const char *key;
        struct expr_list *sizes;
        size_t most;
        const char *example; /* of one that is required */
    } parts[] = {{"block", &step->block, 3, "256"},
                 {"grid", &step->grid, 3, "cdiv(N, 256)"},
                 {"cluster", &step->cluster, 3},
                 {"shared", &step->shared, 1}};
    bool on_gpu = reader->problem->language == LANGUAGE_CUDA && !step->on_host;
    bool launches_itself = is_reference && (inherited(scope, "block", LAYER_SPEC) ||
                                            inherited(scope, "grid", LAYER_SPEC));
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        bool inherits = !step->on_host && (parts[i].example || !launches_itself);
        const json_t *node = inherited(scope, parts[i].key, inherits ? LAYERS : LAYER_SPEC);
        if (node && !on_gpu) {
            reader_fail(reader, node, "%s: a function on the CPU has no launch sizes",
                        parts[i].key);
            return reader_hint(reader, "remove '%s'", parts[i].key);
        }
        if (!node && on_gpu && parts[i].example) {
            reader_fail(reader, NULL, "'%s' is missing", parts[i].key);
            return reader_hint(reader, "add a line such as '%s: %s'", parts[i].key,
                               parts[i].example);
        }
        if (node && !read_sizes(scope, node, parts[i].most, parts[i].sizes))
            return reader_wrap(reader, node, "%s", parts[i].key);
    }
    return true;
}

static bool read_kernel(struct scope *scope, bool is_reference, struct parsed_step *step) {
    struct spec_reader *reader = scope->reader;
    const char *key = step->on_host ? "host" : "kernel", *text = NULL;
    const json_t *node = inherited(scope, key, LAYERS);
    uint64_t named = 0;
    if (!node) {
        reader_fail(reader, NULL, "'kernel' is missing");
        return reader_hint(reader, "name the function to tune: 'kernel: NAME'");
    }
    if (!reader_text(reader, node, &text) || !scope_kernel(scope, text, &step->kernel, &named))
        return reader_wrap(reader, node, "%s", key);
    step->function = step->kernel.pieces[0].text;
    for (size_t i = 0; !is_reference && i < reader->problem->param_count; i++) {
        struct param *param = &reader->problem->params[i];
        bool keeps_use =
            reader->explicit_uses >> i & 1 ? param->use != USE_LAUNCH : param->use == USE_VARIANT;
        if (named >> i & 1 && !keeps_use)
            param->use = USE_TEMPLATE;
    }
    return true;
}

static bool read_defines(struct scope *scope, struct parsed_step *step) {
    for (size_t layer = LAYERS; layer-- > 0;) {
        const char *name;
        const json_t *node;
        reader_foreach(reader_get(scope->layers[layer], "defines"), name, node) {
            size_t at = 0;
            while (at < step->define_count && !text_equal(step->defines[at].name, name))
                at++;
            struct parsed_define *define =
                at < step->define_count
                    ? &step->defines[at]
                    : READER_APPEND(scope->reader, step->defines, step->define_count);
            if (!scope_define(scope, name, node, define))
                return false;
        }
    }
    return true;
}

static bool read_timed(struct scope *scope, struct parsed_step *step) {
    static const char *const truths[] = {"false", "true",  "no",   "yes", "off",
                                         "on",    "False", "True", NULL};
    const json_t *node = reader_get(scope->layers[LAYER_STEP], "timed");
    const char *text = "true";
    size_t index = 0;
    if ((node && !reader_text(scope->reader, node, &text)) ||
        !reader_choice(scope->reader, "value", text, truths, &index))
        return reader_wrap(scope->reader, node, "timed") ||
               reader_hint(scope->reader, "use true or false");
    step->timed = index % 2;
    return true;
}

static bool read_step(struct scope *scope, bool is_reference, struct parsed_step *step) {
    struct spec_reader *reader = scope->reader;
    const json_t *source = inherited(scope, "source", LAYERS);
    const json_t *args = inherited(scope, "args", LAYER_SPEC);
    step->on_host = is_reference && inherited(scope, "host", LAYER_SPEC);
    if (!reader_text(reader, source, &step->source))
        return reader_wrap(reader, source, "source");
    if (!scope_check_names(scope, scope->layers[LAYER_STEP]) || !read_defines(scope, step) ||
        !read_kernel(scope, is_reference, step) || !read_launch(scope, is_reference, step) ||
        !read_timed(scope, step))
        return false;
    return read_call_args(scope, args, step) || reader_wrap(reader, args, "args");
}

/* Without a list, the variant or the spec is itself the one step. */
static bool read_step_list(struct scope *scope, const json_t *list, bool is_reference,
                           struct step_list *out) {
    static const char *const keys[] = {"kernel",  "source", "defines", "block", "grid",
                                       "cluster", "shared", "args",    "timed", NULL};
    struct spec_reader *reader = scope->reader;
    out->count = list ? json_array_size(list) : 1;
    if (!reader_within(reader, list, out->count, MAX_STEPS, "steps"))
        return false;
    if (!out->count) {
        reader_fail(reader, list, "steps: expected a list of 1 to %d steps", MAX_STEPS);
        return reader_hint(reader, "write each as '- {kernel: NAME, args: [y, x]}'");
    }
    out->items = ARENA_NEW(reader->arena, struct parsed_step, out->count);
    bool any_timed = false;
    for (size_t i = 0; i < out->count; i++) {
        const json_t *node = scope->layers[LAYER_STEP] = json_array_get(list, i);
        if (!reader_mapping(reader, node, keys) || !read_step(scope, is_reference, &out->items[i]))
            return list && reader_wrap(reader, node, "step %zu", i + 1);
        any_timed |= out->items[i].timed;
    }
    scope->layers[LAYER_STEP] = NULL;
    return any_timed || is_reference || reader_fail(reader, list, "steps: none of them is timed");
}

bool read_steps(struct scope *scope) {
    const json_t *variant = scope->layers[LAYER_VARIANT];
    const json_t *list =
        inherited(scope, "steps", reader_get(variant, "kernel") ? LAYER_SPEC : LAYERS);
    scope->own_params_only = true;
    bool read = read_step_list(scope, list, false, &scope->variant->steps);
    scope->own_params_only = false;
    return read;
}

bool read_reference_steps(struct scope *scope, const json_t *verify) {
    __attribute__((cleanup(scope_release))) struct scope own = {
        scope->reader,
        scope->variant,
        scope->variant_index,
        {NULL, verify, scope->layers[LAYER_SPEC]}};
    return scope_check_names(&own, verify) &&
           read_step_list(&own, reader_get(verify, "steps"), true, &scope->variant->reference);
}
