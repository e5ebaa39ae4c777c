/* group_vars/ and host_vars/: a file, or a folder of files, for each name. */
#include "inventory/readers.h"

#include "common/fs.h"
#include "common/text.h"
#include "common/yaml.h"

#include <string.h>

/* Of the files for one name, only that with the first of these is read. */
static const char *const extensions[] = {"", ".yml", ".yaml", ".json"};

static bool read_file(struct inventory *graph, const char *path, json_t **vars, struct error *err) {
    AUTO_BUF struct buf text = {0};
    SCOPED(yaml) *yaml = NULL;
    if (!inventory_text_read(path, &text, err))
        return false;
    if (text_starts(buf_text(&text), "$ANSIBLE_VAULT;")) {
        strings_adopt(&graph->warnings,
                      xprintf("%s is skipped: only Ansible can decrypt it", path));
        return true;
    }
    if (!document_read(path, buf_text(&text), &yaml, err))
        return false;
    if (!json_is_object(yaml->root) && !json_is_null(yaml->root)) {
        error_set(err, ERROR_USAGE, "%s: expected a mapping of variables", path);
        return error_hint(err, "this file is YAML: write 'NAME: VALUE', not 'NAME=VALUE'");
    }
    graph_merge_vars(vars, yaml->root);
    return true;
}

static bool holds_vars(const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    if (name[0] == '.' || text_ends(name, "~"))
        return false;
    for (size_t i = 0; dot && i < ARRAY_LEN(extensions); i++)
        if (text_equal(dot, extensions[i]))
            return !fs_is_dir(path);
    return !dot;
}

static bool read_path(struct inventory *graph, const char *path, int depth, json_t **vars,
                      struct error *err) {
    if (!fs_is_dir(path))
        return read_file(graph, path, vars, err);
    AUTO_STRINGS struct strings names = {0};
    if (!inventory_folder_list(path, depth, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *entry = path_join(path, names.items[i]);
        if (holds_vars(entry) && !read_path(graph, entry, depth + 1, vars, err))
            return false;
    }
    return true;
}

static bool read_folder(struct inventory *graph, const char *folder, struct nodes *nodes,
                        struct error *err) {
    AUTO_STRINGS struct strings names = {0};
    if (fs_is_dir(folder) && !fs_list(folder, &names, err))
        return false;
    AUTO_FREE bool *found = xcalloc(nodes->count + 1, sizeof *found);
    for (size_t e = 0; e < ARRAY_LEN(extensions); e++)
        for (size_t i = 0; i < names.count; i++) {
            const char *name = names.items[i];
            size_t node;
            if (!text_ends(name, extensions[e]) ||
                !map_get(&nodes->by_name, name, strlen(name) - strlen(extensions[e]), &node) ||
                found[node])
                continue;
            found[node] = true;
            AUTO_FREE char *path = path_join(folder, name);
            if (!read_path(graph, path, 0, &nodes->items[node].file_vars, err))
                return false;
        }
    return true;
}

bool vars_files_read(struct inventory *graph, const char *dir, struct error *err) {
    AUTO_FREE char *group_vars = path_join(dir, "group_vars");
    AUTO_FREE char *host_vars = path_join(dir, "host_vars");
    return read_folder(graph, group_vars, &graph->groups, err) &&
           read_folder(graph, host_vars, &graph->hosts, err);
}
