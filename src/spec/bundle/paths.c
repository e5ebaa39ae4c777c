#include "spec/bundle/paths.h"

#include "base/text.h"
#include "model/problem/problem_files.h"

#include <string.h>

struct key_walk {
    path_use_visitor *visit;
    void *context;
    const char *key;
    const json_t *value;
    size_t paths;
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

static const struct path_flag *path_flag_of(const char *word) {
    for (size_t i = 0; i < ARRAY_LEN(path_flags); i++)
        if (text_starts(word, path_flags[i].name))
            return &path_flags[i];
    return NULL;
}

/* `*pending` is a flag whose path is the next word, which may be in the list's next item. */
static void visit_flags(const struct key_walk *walk, json_t *node,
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
        struct path_use use = {word + skip, flag ? flag->role : 0, walk->key, node};
        AUTO_FREE char *path = flag && word[skip] ? walk->visit(walk->context, &use) : NULL;
        buf_printf(&flags, "%.*s%s", (int)skip, word, path ? path : word + skip);
    }
    json_string_set_nocheck(node, buf_text(&flags));
}

static char *visit_path(void *context, const char *path, enum path_kind kind) {
    struct key_walk *walk = context;
    /* Each search reads all of the value, and the bundle refuses more paths than this anyway. */
    const json_t *node = ++walk->paths <= MAX_SPEC_PATHS ? spec_find_text(walk->value, path) : NULL;
    struct path_use use = {.path = path, .key = walk->key, .node = node ? node : walk->value};
    use.role = kind == PATH_SOURCE ? PATH_ROLE_SOURCE
               : kind == PATH_DATA ? PATH_ROLE_DATA
                                   : PATH_ROLE_FOLDER;
    return walk->visit(walk->context, &use);
}

static void visit_key(json_t *document, const char *key, path_use_visitor *visit, void *context) {
    json_t *value = json_object_get(document, key);
    if (!value)
        return;
    AUTO_JSON json_t *part = json_pack("{sO}", key, value), *flags = json_array();
    struct key_walk walk = {visit, context, key, value};
    problem_each_path(part, visit_path, &walk);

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
