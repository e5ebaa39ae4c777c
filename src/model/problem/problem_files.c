#include "model/problem/problem_files.h"

#include "base/map.h"
#include "model/expr/phrase.h"
#include "model/problem/variant.h"

#include <string.h>

enum { MAX_NAMES_OF_A_FILE = 4096 };

struct path_walk {
    path_visitor *visit;
    void *context;
    struct map seen; /* a YAML alias puts one node in several places */
};

static bool is_new(struct path_walk *walk, const json_t *node) {
    uintptr_t key = (uintptr_t)node;
    return json_is_string(node) && map_add(&walk->seen, &key, sizeof key);
}

static void visit_path(struct path_walk *walk, json_t *node, enum path_kind kind) {
    AUTO_FREE char *path =
        is_new(walk, node) ? walk->visit(walk->context, json_string_value(node), kind) : NULL;
    if (path)
        json_string_set_nocheck(node, path);
}

/* The bracket of the `file(` in a declaration or a fill, or NULL. */
static const char *find_file_call(const char *text) {
    for (const char *at = text; (at = strstr(at, "file")); at++) {
        const char *open = at + strlen("file") + strspn(at + strlen("file"), " ");
        if (*open == '(' && (at == text || strchr(" =(", at[-1])))
            return open;
    }
    return NULL;
}

static void visit_fill(struct path_walk *walk, json_t *node) {
    AUTO_ARENA struct arena arena = {0};
    const char *text = json_string_value(node), *open = text ? find_file_call(text) : NULL;
    const char *close = open ? phrase_find(open + 1, ")") : NULL;
    if (!close || !is_new(walk, node))
        return;
    const char *written =
        phrase_unquoted(&arena, phrase_trimmed(&arena, open + 1, close - open - 1));
    AUTO_FREE char *path = *written ? walk->visit(walk->context, written, PATH_DATA) : NULL;
    if (!path)
        return;
    char quote = strchr(path, '"') ? '\'' : '"';
    AUTO_FREE char *changed =
        xprintf("%.*s%c%s%c%s", (int)(open + 1 - text), text, quote, path, quote, close);
    json_string_set_nocheck(node, changed);
}

static void visit_fills(struct path_walk *walk, json_t *mapping, bool bare_paths) {
    const char *name;
    json_t *node;
    json_object_foreach (mapping, name, node) {
        visit_fill(walk, node);
        if (bare_paths)
            visit_path(walk, node, PATH_DATA);
    }
}

static void visit_steps(struct path_walk *walk, json_t *holder) {
    size_t index;
    json_t *step;
    json_array_foreach (json_object_get(holder, "steps"), index, step) {
        visit_path(walk, json_object_get(step, "source"), PATH_SOURCE);
    }
}

void problem_each_path(json_t *spec, path_visitor *visit, void *context) {
    struct path_walk walk = {visit, context};
    json_t *include = json_object_get(spec, "include"), *verify = json_object_get(spec, "verify");
    json_t *node;
    size_t index;
    const char *name;
    visit_path(&walk, include, PATH_INCLUDE_DIR);
    json_array_foreach (include, index, node) {
        visit_path(&walk, node, PATH_INCLUDE_DIR);
    }
    visit_steps(&walk, spec);
    json_object_foreach (json_object_get(spec, "variants"), name, node) {
        visit_path(&walk, json_object_get(node, "source"), PATH_SOURCE);
        visit_steps(&walk, node);
    }
    visit_path(&walk, json_object_get(verify, "source"), PATH_SOURCE);
    visit_steps(&walk, verify);
    visit_fills(&walk, json_object_get(spec, "args"), false);
    visit_fills(&walk, json_object_get(spec, "constants"), false);
    visit_fills(&walk, json_object_get(verify, "values"), false);
    visit_fills(&walk, json_object_get(verify, "files"), true);
    map_release(&walk.seen);
}

void problem_kernels(const struct problem *problem, struct strings *into) {
    const struct parsed_step *step;
    for (size_t i = 0; i < problem->parts->recipe_count; i++)
        for (size_t k = 0; (step = variant_step(&problem->parts->recipes[i], k)); k++)
            strings_add_once(into, step->function);
}

bool config_advance(const struct problem *problem, uint64_t mask, struct config *config) {
    for (size_t i = 0; i < problem->param_count; i++) {
        if (!(mask >> i & 1))
            continue;
        if (++config->index[i] < problem->params[i].total)
            return true;
        config->index[i] = 0;
    }
    return false;
}

static bool add_names(const struct point *point, const struct parsed_fill *fill,
                      struct strings *into, struct error *err) {
    if (!fill || fill->kind != FILL_FILE)
        return true;
    struct expr_env env;
    point_env(point, &env);
    size_t count = 0;
    do {
        AUTO_BUF struct buf path = {0};
        if (++count > MAX_NAMES_OF_A_FILE)
            return error_set(err, ERROR_SPEC,
                             "its parameters select more than the limit of %d files",
                             MAX_NAMES_OF_A_FILE);
        if (!pattern_expand(&path, &fill->path, &env, SPELL_PLAIN, point->problem->language, err))
            return false;
        strings_add_once(into, buf_text(&path));
    } while (config_advance(point->problem, fill->path.reads.params, &env.config));
    return true;
}

bool problem_shape_files(const struct problem *problem, const json_t *shape, struct strings *into,
                         struct error *err) {
    const struct point point = {problem, shape};
    for (size_t i = 0; i < problem->parts->recipe_count; i++) {
        const struct recipe *variant = &problem->parts->recipes[i];
        for (size_t k = 0; k < variant->buffer_count; k++)
            if (!add_names(&point, variant->buffers[k].fill, into, err) ||
                !add_names(&point, variant->buffers[k].expected, into, err))
                return error_wrap(err, "the file of '%s'", variant->buffers[k].name);
    }
    return true;
}

bool problem_data_files(const struct problem *problem, struct strings *into, struct error *err) {
    size_t index;
    const json_t *shape;
    json_array_foreach (problem->shapes, index, shape) {
        if (!problem_shape_files(problem, shape, into, err))
            return false;
    }
    return true;
}
