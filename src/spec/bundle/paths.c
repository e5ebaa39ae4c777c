#include "spec/bundle/paths.h"

#include "base/map.h"
#include "base/text.h"
#include "model/expr/phrase.h"

#include <string.h>

/* Over one top-level key. */
struct path_walk {
    path_use_visitor *visit;
    void *context;
    const char *key;
    struct map seen; /* a YAML alias puts one node in several places */
};

static const struct path_flag {
    const char *name;
    enum path_role role;
} path_flags[] = {
    {"-I", PATH_ROLE_FLAG_FOLDER},
    {"-isystem", PATH_ROLE_FLAG_FOLDER},
    {"-iquote", PATH_ROLE_FLAG_FOLDER},
    {"--include-path", PATH_ROLE_FLAG_FOLDER},
    {"--system-include", PATH_ROLE_FLAG_FOLDER},
    {"--pre-include", PATH_ROLE_FLAG_HEADER},
    {"-include", PATH_ROLE_FLAG_HEADER},
};

void spec_gather(json_t *document, const char *key, json_t *nodes) {
    json_t *value = json_object_get(document, key), *member;
    if (json_is_array(value))
        json_array_extend(nodes, value);
    else if (value)
        json_array_append(nodes, value);
    const char *name;
    size_t index;
    json_object_foreach (json_object_get(document, "variants"), name, member)
        spec_gather(member, key, nodes);
    json_array_foreach (json_object_get(document, "steps"), index, member)
        spec_gather(member, key, nodes);
    if (json_object_get(document, "verify"))
        spec_gather(json_object_get(document, "verify"), key, nodes);
}

const json_t *spec_find_text(const json_t *node, const char *part) {
    const json_t *found =
        json_is_string(node) && strstr(json_string_value(node), part) ? node : NULL;
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)node, key, member)
        found = found ? found : spec_find_text(member, part);
    for (size_t i = 0; !found && i < json_array_size(node); i++)
        found = spec_find_text(json_array_get(node, i), part);
    return found;
}

static bool is_new(struct path_walk *walk, const json_t *node) {
    uintptr_t key = (uintptr_t)node;
    return json_is_string(node) && map_add(&walk->seen, &key, sizeof key);
}

static char *offer(const struct path_walk *walk, const char *path, enum path_role role,
                   const json_t *node) {
    return walk->visit(walk->context, &(struct path_use){path, role, walk->key, node});
}

static void visit_path(struct path_walk *walk, json_t *node, enum path_role role) {
    AUTO_FREE char *path =
        is_new(walk, node) ? offer(walk, json_string_value(node), role, node) : NULL;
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
    AUTO_FREE char *path = *written ? offer(walk, written, PATH_ROLE_DATA, node) : NULL;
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
            visit_path(walk, node, PATH_ROLE_DATA);
    }
}

static void visit_steps(struct path_walk *walk, json_t *holder) {
    size_t index;
    json_t *step;
    json_array_foreach (json_object_get(holder, "steps"), index, step)
        visit_path(walk, json_object_get(step, "source"), PATH_ROLE_SOURCE);
}

static void visit_plain_paths(struct path_walk *walk, json_t *spec) {
    json_t *include = json_object_get(spec, "include"), *verify = json_object_get(spec, "verify");
    json_t *node;
    size_t index;
    const char *name;
    visit_path(walk, include, PATH_ROLE_FOLDER);
    json_array_foreach (include, index, node)
        visit_path(walk, node, PATH_ROLE_FOLDER);
    visit_steps(walk, spec);
    json_object_foreach (json_object_get(spec, "variants"), name, node) {
        visit_path(walk, json_object_get(node, "source"), PATH_ROLE_SOURCE);
        visit_steps(walk, node);
    }
    visit_path(walk, json_object_get(verify, "source"), PATH_ROLE_SOURCE);
    visit_steps(walk, verify);
    visit_fills(walk, json_object_get(spec, "args"), false);
    visit_fills(walk, json_object_get(spec, "constants"), false);
    visit_fills(walk, json_object_get(verify, "values"), false);
    visit_fills(walk, json_object_get(verify, "files"), true);
}

static const struct path_flag *path_flag_of(const char *word) {
    for (size_t i = 0; i < ARRAY_LEN(path_flags); i++)
        if (text_starts(word, path_flags[i].name))
            return &path_flags[i];
    return NULL;
}

/* `*pending` is a flag whose path is the next word, which may be in the list's next item. */
static void visit_flags(const struct path_walk *walk, json_t *node,
                        const struct path_flag **pending) {
    AUTO_BUF struct buf flags = {0};
    for (const char *at = json_string_value(node); *at;) {
        size_t blanks = strspn(at, " \t\n"), length = strcspn(at + blanks, " \t\n");
        buf_append(&flags, at, blanks);
        AUTO_FREE char *word = xstrndup(at + blanks, length);
        at += blanks + length;
        const struct path_flag *flag = *pending ? *pending : path_flag_of(word);
        size_t skip = flag && !*pending ? strlen(flag->name) : 0;
        skip += skip && word[skip] == '=';
        *pending = word[skip] ? NULL : flag;
        AUTO_FREE char *path =
            flag && word[skip] ? offer(walk, word + skip, flag->role, node) : NULL;
        buf_printf(&flags, "%.*s%s", (int)skip, word, path ? path : word + skip);
    }
    json_string_set_nocheck(node, buf_text(&flags));
}

static void visit_key(json_t *document, const char *key, path_use_visitor *visit, void *context) {
    json_t *value = json_object_get(document, key);
    if (!value)
        return;
    AUTO_JSON json_t *part = json_pack("{sO}", key, value), *flags = json_array();
    struct path_walk walk = {visit, context, key};
    visit_plain_paths(&walk, part);
    map_release(&walk.seen);

    spec_gather(part, "flags", flags);
    const struct path_flag *pending = NULL;
    for (size_t i = 0; i < json_array_size(flags); i++)
        if (json_is_string(json_array_get(flags, i)))
            visit_flags(&walk, json_array_get(flags, i), &pending);
}

void paths_visit(json_t *document, path_use_visitor *visit, void *context) {
    /* `include` comes first on the include path, wherever it was written. */
    visit_key(document, "include", visit, context);
    const char *key;
    json_t *value;
    json_object_foreach (document, key, value) {
        if (!text_equal(key, "include") && !text_equal(key, "source"))
            visit_key(document, key, visit, context);
    }
}
