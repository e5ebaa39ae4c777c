#include "spec/merge.h"

#include "base/fs.h"
#include "base/text.h"
#include "csource/ctext.h"

#include <ctype.h>
#include <string.h>

/* The layers of one spec. */
struct kernel_entry {
    char *kernel;      /* without template arguments */
    const char *label; /* a sidecar's NAME where that is not the kernel's, or NULL */
    const struct layer **layers;
    size_t layer_count;
    bool dropped;
};

struct merger {
    const struct kernel_file *file;
    const char *only;
    struct origins *origins;
    struct cfunction *functions;
    size_t function_count;
    struct kernel_entry *entries;
    size_t entry_count;
    struct error *err;
};

/* "ops::scale" for "ops::scale<T, 4>". */
static char *kernel_base_name(const char *kernel) {
    kernel += strspn(kernel, " :");
    return xstrndup(kernel, strcspn(kernel, "< "));
}

bool kernel_names_match(const char *a, const char *b) {
    if (strlen(a) < strlen(b))
        return kernel_names_match(b, a);
    size_t extra = strlen(a) - strlen(b);
    return text_ends(a, b) && (!extra || a[extra - 1] == ':');
}

static bool names_kernel(const json_t *node, const char *name) {
    if (!json_is_string(node))
        return false;
    AUTO_FREE char *base = kernel_base_name(json_string_value(node));
    return kernel_names_match(base, name);
}

static bool is_reference(const json_t *keys, const char *name) {
    const json_t *verify = json_object_get(keys, "verify");
    return (names_kernel(json_object_get(verify, "kernel"), name) &&
            !json_object_get(verify, "source")) ||
           names_kernel(json_object_get(verify, "host"), name);
}

/* The functions that the layer could be about, among those that start within [start, end). */
static void list_candidates(const struct merger *merger, const json_t *keys, size_t start,
                            size_t end, struct strings *names) {
    bool is_c = merger->file->language == LANGUAGE_C;
    /* In C, static functions are helpers unless there is nothing else. */
    for (int with_static = !is_c; with_static <= 1 && !names->count; with_static++) {
        for (size_t i = 0; i < merger->function_count; i++) {
            const struct cfunction *function = &merger->functions[i];
            bool fits = is_c ? !text_equal(function->name, "main") : function->is_kernel;
            if (fits && (with_static || !function->is_static) && function->start >= start &&
                function->start < end && !is_reference(keys, function->name))
                strings_add_once(names, function->name);
        }
    }
}

static const char *find_function(const struct merger *merger, const char *name) {
    for (size_t i = 0; name && i < merger->function_count; i++)
        if (kernel_names_match(merger->functions[i].name, name))
            return merger->functions[i].name;
    return NULL;
}

/* What the layer itself says, or NULL. */
static char *stated_kernel(const struct merger *merger, const struct layer *layer) {
    const char *kernel = json_get_text(layer->keys, "kernel", NULL);
    if (!kernel)
        kernel = find_function(merger, layer->name);
    return kernel ? kernel_base_name(kernel) : NULL;
}

static char *name_after_file(const char *path) {
    char *name = xstrndup(path_name(path), strcspn(path_name(path), "."));
    for (char *at = name; *at; at++)
        if (!isalpha((unsigned char)*at) && (at == name || !isdigit((unsigned char)*at)))
            *at = '_';
    return name;
}

static void explain_choice(struct merger *merger, const struct layer *layer,
                           const struct strings *candidates) {
    struct error *err = merger->err;
    AUTO_FREE char *names = strings_join(candidates, ", ");
    if (candidates->count) {
        error_set(err, ERROR_SPEC, "the spec names no kernel, and '%s' has several: %s",
                  merger->file->path, names);
        error_hint(err, "add a line such as `kernel: %s`, or pass --kernel", candidates->items[0]);
    } else {
        error_set(err, ERROR_SPEC, "the spec names no kernel, and '%s' defines no %s",
                  merger->file->path,
                  merger->file->language == LANGUAGE_C ? "function" : "__global__ function");
        error_hint(err, "if a macro or a header defines it, add `kernel: NAME`");
    }
    origins_put_place(merger->origins, layer->keys, layer->keys, err);
}

/* Whether there are steps or variants, and none of them would inherit the spec's `kernel`. */
static bool parts_name_their_kernels(const json_t *keys) {
    json_t *steps = json_object_get(keys, "steps"), *variants = json_object_get(keys, "variants"),
           *part;
    bool named = json_array_size(steps) || json_object_size(variants);
    for (size_t i = 0; i < json_array_size(steps); i++)
        named = named && json_object_get(json_array_get(steps, i), "kernel");
    const char *name;
    json_object_foreach (variants, name, part)
        named = named && (json_object_get(part, "kernel") || parts_name_their_kernels(part));
    return named;
}

static bool guess_kernel(struct merger *merger, const struct layer *layer, char **out) {
    AUTO_STRINGS struct strings all = {0}, following = {0};
    list_candidates(merger, layer->keys, 0, SIZE_MAX, &all);
    list_candidates(merger, layer->keys, layer->start, layer->end, &following);
    if (all.count == 1)
        *out = xstrdup(all.items[0]);
    else if (parts_name_their_kernels(layer->keys))
        *out = layer->name ? xstrdup(layer->name) : name_after_file(merger->file->path);
    else if (following.count == 1)
        *out = xstrdup(following.items[0]);
    else if (find_function(merger, merger->only))
        *out = xstrdup(find_function(merger, merger->only));
    else
        explain_choice(merger, layer, &all);
    return *out;
}

static void push_layer(struct kernel_entry *entry, const struct layer *layer) {
    *APPEND(entry->layers, entry->layer_count) = layer;
}

static struct kernel_entry *add_entry(struct merger *merger, const char *kernel) {
    struct kernel_entry *entry = APPEND(merger->entries, merger->entry_count);
    entry->kernel = xstrdup(kernel);
    return entry;
}

static struct kernel_entry *find_entry(const struct merger *merger, const char *kernel) {
    for (size_t i = 0; i < merger->entry_count; i++)
        if (!merger->entries[i].label && kernel_names_match(merger->entries[i].kernel, kernel))
            return &merger->entries[i];
    return NULL;
}

static bool place_comment(struct merger *merger, const struct layer *layer) {
    AUTO_FREE char *kernel = stated_kernel(merger, layer);
    if (!kernel && !guess_kernel(merger, layer, &kernel))
        return false;
    if (find_entry(merger, kernel)) {
        error_set(merger->err, ERROR_SPEC, "a second spec comment for the kernel '%s'", kernel);
        error_hint(merger->err, "keep one comment for each kernel, and name it with `kernel:`");
        return origins_blame(merger->origins, layer->keys, layer->keys, merger->err);
    }
    push_layer(add_entry(merger, kernel), layer);
    return true;
}

/* gemm.NAME.tune.yml joins the kernel NAME. Any other NAME makes a further spec of its kernel. */
static bool place_named(struct merger *merger, const struct layer *layer,
                        const struct layer *shared) {
    AUTO_FREE char *kernel = stated_kernel(merger, layer);
    if (!kernel && merger->entry_count && !merger->entries[0].label &&
        (merger->entry_count == 1 || merger->entries[1].label))
        kernel = xstrdup(merger->entries[0].kernel);
    if (!kernel && !guess_kernel(merger, layer, &kernel))
        return false;
    bool own = kernel_names_match(kernel, layer->name);
    struct kernel_entry *entry = own ? find_entry(merger, kernel) : NULL;
    if (!entry) {
        const struct kernel_entry *found = find_entry(merger, kernel);
        struct kernel_entry base = found ? *found : (struct kernel_entry){0};
        entry = add_entry(merger, kernel);
        entry->label = own ? NULL : layer->name;
        for (size_t i = 0; i < base.layer_count; i++)
            push_layer(entry, base.layers[i]);
        if (!base.layer_count && shared)
            push_layer(entry, shared);
    }
    push_layer(entry, layer);
    return true;
}

/* A layer that names no kernel joins every spec so far. */
static bool place_general(struct merger *merger, const struct layer *layer, bool drop_others) {
    AUTO_FREE char *kernel = stated_kernel(merger, layer);
    bool placed = false;
    for (size_t i = 0; i < merger->entry_count; i++) {
        struct kernel_entry *entry = &merger->entries[i];
        if (!entry->dropped && (!kernel || kernel_names_match(entry->kernel, kernel))) {
            push_layer(entry, layer);
            placed = true;
        } else {
            entry->dropped |= drop_others;
        }
    }
    if (placed)
        return true;
    if (!kernel && !guess_kernel(merger, layer, &kernel))
        return false;
    push_layer(add_entry(merger, kernel), layer);
    return true;
}

static bool place_sidecars(struct merger *merger, const struct layers *sidecars) {
    const struct layer *shared = NULL;
    bool some_name_a_kernel = false;
    for (size_t i = 0; i < sidecars->count; i++) {
        AUTO_FREE char *kernel = stated_kernel(merger, &sidecars->items[i]);
        some_name_a_kernel |= kernel && sidecars->items[i].name;
    }
    for (size_t i = 0; i < sidecars->count; i++) {
        const struct layer *layer = &sidecars->items[i];
        AUTO_STRINGS struct strings candidates = {0};
        list_candidates(merger, layer->keys, 0, SIZE_MAX, &candidates);
        bool only_shared = some_name_a_kernel && !merger->entry_count && candidates.count != 1;
        if (layer->name) {
            if (!place_named(merger, layer, shared))
                return false;
            continue;
        }
        bool whole =
            json_object_get(layer->keys, "kernel") || parts_name_their_kernels(layer->keys);
        shared = whole ? NULL : layer;
        if ((whole || !only_shared) && !place_general(merger, layer, false))
            return false;
    }
    return true;
}

static bool explain_no_spec(const struct merger *merger, const char *kernel) {
    const char *path = merger->file->path;
    if (kernel) {
        error_set(merger->err, ERROR_SPEC, "%s: the kernel '%s' has no spec", path, kernel);
        return error_hint(merger->err, "draft one with `tunectl init %s --kernel %s`", path,
                          kernel);
    }
    AUTO_FREE char *sidecar = sidecar_path_for(path, NULL);
    error_set(merger->err, ERROR_SPEC, "%s: no spec: no `/* tunectl:` comment, and no '%s'", path,
              sidecar);
    return error_hint(merger->err, "draft one with `tunectl init %s`", path);
}

static bool place_layers(struct merger *merger, const struct layer_stack *stack) {
    for (size_t i = 0; i < stack->comments.count; i++)
        if (!place_comment(merger, &stack->comments.items[i]))
            return false;
    if (!place_sidecars(merger, &stack->sidecars))
        return false;
    for (size_t i = 0; stack->last_sidecar_only && i < merger->entry_count; i++) {
        struct kernel_entry *entry = &merger->entries[i];
        entry->dropped = entry->layers[entry->layer_count - 1] !=
                         &stack->sidecars.items[stack->sidecars.count - 1];
    }
    for (size_t i = 0; i < stack->chosen.count; i++) {
        const struct layer *layer = &stack->chosen.items[i];
        bool stands_alone = json_object_get(layer->keys, "args") ||
                            json_object_get(layer->keys, "params") ||
                            json_object_get(layer->keys, "variants");
        if ((merger->entry_count || stands_alone) && !place_general(merger, layer, true))
            return false;
    }
    if (merger->entry_count)
        return true;
    explain_no_spec(merger, NULL);
    return stack->chosen.count &&
           error_hint(merger->err, "%s; other keys make no spec without `params` or `args`",
                      merger->err->hint);
}

static bool gives_value(const json_t *document, const char *name) {
    const json_t *shapes = json_object_get(document, "shapes");
    return json_object_get(json_object_get(document, "params"), name) ||
           json_object_get(json_object_get(document, "let"), name) ||
           json_object_get(json_is_array(shapes) ? json_array_get(shapes, 0) : shapes, name);
}

/* The spec's '/' is exact. `1L` is no number of the spec's, so it leaves the whole argument to the
 * compiler; unlike a cast, it suits reals, enums and the arguments of a type too. */
char *kernel_next_default(const struct cfunction *function, const struct strings *arguments) {
    static const char AS_IN_C[] = "* 1L ";
    AUTO_FREE char *preset = cfunction_next_preset(function, arguments);
    if (!preset)
        return NULL;
    struct buf text = {0};
    const char *copied = preset;
    struct clexer lexer = clexer_of(preset);
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;
         copied = token.start) {
        buf_append(&text, copied, token.start - copied);
        if (ctoken_is(token, "/") && !text_ends(buf_text(&text), AS_IN_C))
            buf_puts(&text, AS_IN_C);
    }
    buf_puts(&text, copied);
    return buf_take(&text);
}

/* A template that is named without arguments gets the spec's values of the same names, and its own
 * defaults for the rest. NULL where that cannot be done, or there is no need. */
static char *with_template_arguments(const struct merger *merger, const json_t *document,
                                     const char *kernel) {
    const struct cfunction *function = NULL;
    for (size_t i = 0; i < merger->function_count; i++) {
        if (!kernel_names_match(merger->functions[i].name, kernel))
            continue;
        if (function)
            return NULL;
        function = &merger->functions[i];
    }
    AUTO_STRINGS struct strings arguments = {0};
    for (size_t i = 0; function && i < function->template_count; i++) {
        const struct cparam *param = &function->template_params[i];
        char *argument = param->name && gives_value(document, param->name)
                             ? xstrdup(param->name)
                             : kernel_next_default(function, &arguments);
        if (!argument)
            return NULL;
        strings_adopt(&arguments, argument);
    }
    AUTO_FREE char *list = strings_join(&arguments, ", ");
    return arguments.count ? xprintf("%s<%s>", kernel, list) : NULL;
}

static json_t *merge_entry(const struct merger *merger, const struct kernel_entry *entry) {
    json_t *document = json_object();
    origins_inherit(merger->origins, document, entry->layers[0]->keys);
    for (size_t i = 0; i < entry->layer_count; i++) {
        const char *key;
        json_t *value;
        json_object_foreach (entry->layers[i]->keys, key, value) {
            json_t *copy = origins_duplicate(merger->origins, value);
            json_t *earlier = json_object_get(document, key);
            if (text_equal(key, "params") && json_is_object(earlier) && json_is_object(copy))
                json_object_update_new(earlier, copy);
            else
                json_object_set_new(document, key, copy);
        }
    }
    const json_t *kernel = json_object_get(document, "kernel");
    if (!kernel || json_is_null(kernel))
        json_set_text(document, "kernel", entry->kernel);
    AUTO_FREE char *instance =
        with_template_arguments(merger, document, json_get_text(document, "kernel", ""));
    if (instance && !parts_name_their_kernels(document))
        json_string_set_nocheck(json_object_get(document, "kernel"), instance);
    return document;
}

/* Whether the kernel is the spec's own, or one of its steps or variants. */
static bool launches(const json_t *keys, const char *name) {
    bool found = names_kernel(json_object_get(keys, "kernel"), name);
    const json_t *steps = json_object_get(keys, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++)
        found |= launches(json_array_get(steps, i), name);
    const char *key;
    json_t *variant;
    json_object_foreach (json_object_get(keys, "variants"), key, variant)
        found |= launches(variant, name);
    return found;
}

static bool explain_unknown(const struct merger *merger) {
    AUTO_STRINGS struct strings names = {0};
    if (find_function(merger, merger->only))
        return explain_no_spec(merger, merger->only);
    for (size_t i = 0; i < merger->entry_count; i++) {
        const struct kernel_entry *entry = &merger->entries[i];
        strings_add(&names, entry->label ? entry->label : entry->kernel);
    }
    AUTO_FREE char *known = strings_join(&names, ", ");
    error_set(merger->err, ERROR_SPEC, "%s: there is no kernel '%s'", merger->file->path,
              merger->only);
    return error_hint(merger->err, "--kernel takes one of: %s", known);
}

static bool select_entries(const struct merger *merger, json_t *documents) {
    AUTO_JSON json_t *by_name = json_array(), *by_step = json_array();
    for (size_t i = 0; i < merger->entry_count; i++) {
        const struct kernel_entry *entry = &merger->entries[i];
        AUTO_JSON json_t *document = entry->dropped ? NULL : merge_entry(merger, entry);
        if (document && (!merger->only || kernel_names_match(entry->kernel, merger->only) ||
                         text_equal(entry->label, merger->only)))
            json_array_append(by_name, document);
        else if (document && launches(document, merger->only))
            json_array_append(by_step, document);
    }
    json_t *selected = json_array_size(by_name) ? by_name : by_step;
    json_array_extend(documents, selected);
    return json_array_size(selected) || explain_unknown(merger);
}

bool merge_layers(const struct layer_stack *stack, const struct kernel_file *file, const char *only,
                  struct origins *origins, json_t *documents, struct error *err) {
    AUTO_FREE char *only_name = only ? kernel_base_name(only) : NULL;
    struct merger merger = {.file = file, .only = only_name, .origins = origins, .err = err};
    merger.functions = ctext_functions(file->text, &merger.function_count);
    bool ok = place_layers(&merger, stack) && select_entries(&merger, documents);
    for (size_t i = 0; i < merger.entry_count; i++) {
        free(merger.entries[i].kernel);
        free(merger.entries[i].layers);
    }
    free(merger.entries);
    cfunctions_free(merger.functions, merger.function_count);
    return ok;
}
