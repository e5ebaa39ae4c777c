#include "spec/origins.h"

struct origin {
    json_t *node;
    char *path;
    int line;
};

void origins_release(struct origins *origins) {
    for (size_t i = 0; i < origins->count; i++) {
        json_decref(origins->items[i].node);
        free(origins->items[i].path);
    }
    free(origins->items);
    map_release(&origins->index);
    *origins = (struct origins){0};
}

static const struct origin *origin_of(const struct origins *origins, const json_t *node) {
    size_t index;
    return map_get(&origins->index, &node, sizeof node, &index) ? &origins->items[index] : NULL;
}

json_t *origins_note(struct origins *origins, json_t *node, const char *path, int line) {
    if (json_is_null(node) || json_is_boolean(node)) /* jansson has only one of each */
        return node;
    map_put(&origins->index, &node, sizeof node, origins->count);
    *APPEND(origins->items, origins->count) =
        (struct origin){json_incref(node), xstrdup(path), line};
    return node;
}

json_t *origins_copy(struct origins *origins, const json_t *node, const char *path,
                     const struct yaml *yaml) {
    json_t *copy = json_copy((json_t *)node), *member;
    const char *key;
    json_object_foreach ((json_t *)node, key, member)
        json_object_set_new(copy, key, origins_copy(origins, member, path, yaml));
    for (size_t i = 0; i < json_array_size(node); i++)
        json_array_set_new(copy, i, origins_copy(origins, json_array_get(node, i), path, yaml));
    if (path)
        return origins_note(origins, copy, path, yaml ? yaml_line(yaml, node) : 0);
    const struct origin *known = origin_of(origins, node);
    return known ? origins_note(origins, copy, known->path, known->line) : copy;
}

json_t *origins_duplicate(struct origins *origins, const json_t *node) {
    return origins_copy(origins, node, NULL, NULL);
}

json_t *origins_inherit(struct origins *origins, json_t *node, const json_t *model) {
    const struct origin *origin = origin_of(origins, model);
    if (origin && !origin_of(origins, node))
        origins_note(origins, node, origin->path, origin->line);
    const char *key;
    json_t *member;
    json_object_foreach (node, key, member)
        origins_inherit(origins, member, model);
    for (size_t i = 0; i < json_array_size(node); i++)
        origins_inherit(origins, json_array_get(node, i), model);
    return node;
}

const char *origins_path(const struct origins *origins, const json_t *node) {
    const struct origin *origin = origin_of(origins, node);
    return origin ? origin->path : NULL;
}

/* Whether `within` holds `node`; if so, `*found` is the innermost origin on the way down to it. */
static bool find_around(const struct origins *origins, const json_t *within, const json_t *node,
                        const struct origin **found) {
    bool holds = within == node;
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)within, key, member)
        holds = holds || find_around(origins, member, node, found);
    for (size_t i = 0; i < json_array_size(within); i++)
        holds = holds || find_around(origins, json_array_get(within, i), node, found);
    if (holds && !*found)
        *found = origin_of(origins, within);
    return holds;
}

char *origins_place(const struct origins *origins, const json_t *document, const json_t *node) {
    const struct origin *origin = origin_of(origins, node);
    if (!origin && !find_around(origins, document, node, &origin))
        origin = origin_of(origins, document);
    if (!origin)
        return xstrdup("the spec");
    return origin->line ? xprintf("%s:%d", origin->path, origin->line) : xstrdup(origin->path);
}

void origins_put_place(const struct origins *origins, const json_t *document, const json_t *node,
                       struct error *err) {
    AUTO_FREE char *place = origins_place(origins, document, node);
    err->kind = ERROR_SPEC;
    error_format_context(err, "%s", place);
}
