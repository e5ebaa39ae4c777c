#include "spec/spec.h"

#include "base/fs.h"
#include "base/map.h"
#include "base/text.h"
#include "model/problem/identity.h"
#include "spec/bundle/bundle.h"
#include "spec/bundle/source_text.h"
#include "spec/checks/buffer_types.h"
#include "spec/checks/fit.h"
#include "spec/checks/param_use.h"
#include "spec/file_kind.h"
#include "spec/merge.h"
#include "spec/program_spec.h"
#include "spec/request.h"
#include "spec/t1/t1.h"

struct loader {
    const struct spec_request *request;
    struct origins origins;
    struct layer_stack stack;
    char *source_path;
    struct buf source_text;
    enum language language;
    struct strings notices;
    struct spec_search search;
};

static void loader_release(struct loader *loader) {
    layers_release(&loader->stack.comments);
    layers_release(&loader->stack.sidecars);
    layers_release(&loader->stack.chosen);
    origins_release(&loader->origins);
    free(loader->source_path);
    buf_release(&loader->source_text);
    strings_release(&loader->notices);
}

/* The file that a layer's `source` names, or NULL. */
static char *named_source(const struct loader *loader, const json_t *keys) {
    const char *source = json_get_text(keys, "source", NULL);
    const char *naming = origins_path(&loader->origins, json_object_get(keys, "source"));
    if (!source || !naming)
        return NULL;
    AUTO_FREE char *folder = xstrndup(naming, path_name(naming) - naming);
    return path_from(folder, source);
}

static bool open_sidecar(struct loader *loader, struct error *err) {
    const char *path = loader->request->path;
    if (!layers_read_file(&loader->stack.chosen, path, &loader->origins, err))
        return false;
    struct layer *layer = &loader->stack.chosen.items[0];
    AUTO_FREE char *beside = sidecar_find_source(path, &layer->name);
    loader->source_path = named_source(loader, layer->keys);
    if (!loader->source_path)
        loader->source_path = TAKE(beside);
    if (loader->source_path)
        return true;
    error_set(err, ERROR_SPEC, "%s: no .cu or .c file of the same name stands beside it", path);
    return error_hint(err, "add `source: FILE` to it, or run the kernel's file with --spec %s",
                      path);
}

static bool read_source(struct loader *loader, struct error *err) {
    const char *path = loader->source_path;
    if (!source_text_read(path, &loader->source_text, err)) {
        if (fs_exists(path) && !fs_is_dir(path))
            return false;
        const json_t *keys = loader->stack.chosen.count ? loader->stack.chosen.items[0].keys : NULL;
        if (keys)
            return origins_blame(&loader->origins, keys, json_object_get(keys, "source"), err);
        return error_hint(err, "name a kernel's source, its sidecar or a T1 problem");
    }
    if (spec_language_of(path, &loader->language))
        return source_text_check(buf_text(&loader->source_text), path, loader->language, err);
    error_set(err, ERROR_SPEC, "%s: cannot tell the language from the file's name", path);
    return error_hint(err, "tunectl takes CUDA (.cu), C (.c), Python (.py), sidecars (.tune.yml) "
                           "and T1 problems (.json)");
}

/* gemm.NAME.tune.yml, given as the file, means what it does when it is found beside the source. */
static bool restack_named_sidecar(struct loader *loader, struct error *err) {
    struct layer_stack *stack = &loader->stack;
    AUTO_FREE char *shared = sidecar_path_for(loader->source_path, NULL);
    if (fs_exists(shared) && !layers_read_file(&stack->sidecars, shared, &loader->origins, err))
        return false;
    *APPEND(stack->sidecars.items, stack->sidecars.count) =
        stack->chosen.items[--stack->chosen.count];
    stack->last_sidecar_only = true;
    return true;
}

static bool read_sidecars(struct loader *loader, struct error *err) {
    struct layer_stack *stack = &loader->stack;
    if (loader->request->spec_path)
        return layers_read_file(&stack->chosen, loader->request->spec_path, &loader->origins, err);
    if (!stack->chosen.count)
        return layers_read_sidecars(&stack->sidecars, loader->source_path, &loader->origins, err);
    return !stack->chosen.items[0].name || restack_named_sidecar(loader, err);
}

/* A T1 problem stands alone: only --spec and a playbook add to it. */
static bool read_t1(struct loader *loader, struct error *err) {
    struct t1 t1;
    if (!t1_read(loader->request->path, &loader->origins, &loader->notices, &t1, err))
        return false;
    APPEND(loader->stack.chosen.items, loader->stack.chosen.count)->keys = t1.keys;
    loader->source_path = t1.source_path;
    loader->language = t1.language;
    loader->search = t1.search;
    return read_sidecars(loader, err);
}

static bool read_native(struct loader *loader, struct error *err) {
    if (!sidecar_is_named(loader->request->path))
        loader->source_path = xstrdup(loader->request->path);
    else if (!open_sidecar(loader, err))
        return false;
    return read_source(loader, err) &&
           layers_read_comments(&loader->stack.comments, buf_text(&loader->source_text),
                                loader->source_path, &loader->origins, err) &&
           read_sidecars(loader, err);
}

static bool read_layers(struct loader *loader, struct error *err) {
    const struct spec_request *request = loader->request;
    if (!(path_has_ending(request->path, ".json") ? read_t1 : read_native)(loader, err))
        return false;
    if (json_object_size(request->overrides)) {
        const char *path = request->overrides_path ? request->overrides_path : request->path;
        APPEND(loader->stack.chosen.items, loader->stack.chosen.count)->keys =
            origins_copy(&loader->origins, request->overrides, path, request->overrides_yaml);
    }
    return true;
}

/* The document has keys that only the loader may write. */
static bool check_own_keys(const struct loader *loader, const json_t *document, struct error *err) {
    for (const char *const *key = problem_added_keys; *key; key++) {
        const json_t *node = json_object_get(document, *key);
        if (!node)
            continue;
        error_format(err, ERROR_SPEC, "unknown key '%s'", *key);
        error_format_hint(err, "remove it: the language follows from the file's name, and files "
                               "are found from #includes, `file(...)` and `verify`");
        return origins_blame(&loader->origins, document, node, err);
    }
    AUTO_FREE char *named = named_source(loader, document);
    if (!named || files_are_same(named, loader->source_path))
        return true;
    error_format(err, ERROR_SPEC, "`source` is '%s', but the file to tune is '%s'", named,
                 loader->source_path);
    error_format_hint(err, "remove `source`, or give the spec's own file to tunectl");
    return origins_blame(&loader->origins, document, json_object_get(document, "source"), err);
}

static json_t *places_of(const struct origins *origins, json_t *document) {
    json_t *places = json_object(), *value;
    const char *key;
    json_object_foreach (document, key, value) {
        AUTO_FREE char *place = origins_place(origins, document, value);
        json_set_text(places, key, place);
    }
    return places;
}

static bool build_spec(struct loader *loader, json_t *document, struct spec *spec,
                       struct error *err) {
    const struct origins *origins = &loader->origins;
    *spec = (struct spec){.path = xstrdup(loader->request->path),
                          .local_paths = json_object(),
                          .places = places_of(origins, document),
                          .search = loader->search};
    strings_add_all(&spec->notices, &loader->notices);
    json_set_text(document, "language", loader->language == LANGUAGE_C ? "c" : "cuda");
    SCOPED(bundle) *bundle = NULL;
    if (!bundle_new(loader->source_path, &loader->request->allow_paths, document, origins, &bundle,
                    err))
        return false;
    fit_define_kernel_tuner(bundle, document);
    const json_t *culprit = NULL;
    if (!problem_new_from_user(document, &spec->problem, &culprit, err))
        return origins_blame(origins, document, culprit, err);
    fit_add_signatures(bundle, spec->problem);
    struct strings *tolerated = path_has_ending(spec->path, ".json") ? &spec->notices : NULL;
    return fit_check(bundle, spec->problem, origins, err) &&
           (!loader->request->to_run ||
            param_use_check(bundle_sources(bundle), spec->problem, origins, tolerated, err)) &&
           buffer_types_check(bundle_sources(bundle), spec->problem, origins, err) &&
           bundle_finish(bundle, spec->problem, spec->local_paths, err);
}

static bool merge_documents(struct loader *loader, json_t *documents, struct error *err) {
    struct kernel_file file = {loader->source_path, buf_text(&loader->source_text),
                               loader->language};
    if (!merge_layers(&loader->stack, &file, loader->request->kernel, &loader->origins, documents,
                      err))
        return false;
    for (size_t i = 0; i < json_array_size(documents); i++)
        if (!check_own_keys(loader, json_array_get(documents, i), err))
            return false;
    return request_apply(loader->request, documents, &loader->origins, err);
}

static bool has_values_of(const struct problem *whole, const struct param *param) {
    AUTO_MAP struct map values = {0};
    for (const struct param *own = whole->params; own < whole->params + whole->param_count; own++)
        for (size_t i = 0; text_equal(own->name, param->name) && i < own->count; i++)
            map_put_text(&values, own->texts[i], 0);
    size_t found = 0;
    while (found < param->count && map_get_text(&values, param->texts[found], NULL))
        found++;
    return found == param->count;
}

/* Whether the two share their records, and `part` searches otherwise with no value of its own. */
static bool narrows(const struct problem *part, const struct problem *whole) {
    AUTO_JSON json_t *first = identity_problem(part), *second = identity_problem(whole);
    bool is_part = json_equal(first, second) &&
                   !text_equal(identity_space(part).hex, identity_space(whole).hex);
    for (size_t i = 0; is_part && i < part->param_count; i++)
        is_part = has_values_of(whole, &part->params[i]);
    return is_part;
}

static bool chosen_layers_set_space(const struct loader *loader) {
    const struct layers *chosen = &loader->stack.chosen;
    for (const struct layer *layer = chosen->items; layer < chosen->items + chosen->count; layer++)
        if (json_object_get(layer->keys, "params") || json_object_get(layer->keys, "require") ||
            json_object_get(layer->keys, "variants"))
            return loader->request->spec_path || json_object_size(loader->request->overrides);
    return false;
}

/* Holds the specs against those that the file has without --spec and a playbook's keys, if any. */
static void mark_narrowed(const struct spec_request *request, struct spec_list *specs) {
    struct spec_request plain = {.path = request->path, .allow_paths = request->allow_paths};
    AUTO_SPECS struct spec_list own = {0};
    struct error ignored;
    if (!spec_load(&plain, &own, &ignored))
        return;
    for (size_t i = 0; i < specs->count; i++) {
        struct problem *problem = specs->items[i].problem;
        for (size_t k = 0; k < own.count; k++)
            problem->narrowed |= narrows(problem, own.items[k].problem);
        if (problem->narrowed)
            json_set_bool(problem->document, "narrowed", true);
    }
}

bool spec_load(const struct spec_request *request, struct spec_list *into, struct error *err) {
    if (!kind_of_file(request->path)->has_spec)
        return program_load(request, into, err);
    __attribute__((cleanup(loader_release))) struct loader loader = {.request = request};
    AUTO_JSON json_t *documents = json_array();
    if (!read_layers(&loader, err) || !merge_documents(&loader, documents, err))
        return false;
    AUTO_SPECS struct spec_list specs = {0};
    for (size_t i = 0; i < json_array_size(documents); i++)
        if (!build_spec(&loader, json_array_get(documents, i), APPEND(specs.items, specs.count),
                        err))
            return false;
    if (chosen_layers_set_space(&loader))
        mark_narrowed(request, &specs);
    for (size_t i = 0; i < specs.count; i++)
        *APPEND(into->items, into->count) = specs.items[i];
    specs.count = 0;
    return true;
}

void spec_list_release(struct spec_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        struct spec *spec = &list->items[i];
        problem_free(spec->problem);
        free(spec->path);
        json_decref(spec->local_paths);
        json_decref(spec->places);
        strings_release(&spec->notices);
    }
    free(list->items);
    *list = (struct spec_list){0};
}

bool spec_blame(const struct spec *spec, const char *key, struct error *err) {
    const char *fallback = json_get_text(spec->places, "kernel", spec->path);
    return error_wrap(err, "%s", json_get_text(spec->places, key, fallback));
}
