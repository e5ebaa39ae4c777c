/* group_vars/ and host_vars/: a file, or a folder of files, for each name. */
#include "inventory/readers.h"

#include "base/fs.h"
#include "base/text.h"
#include "base/yaml.h"
#include "inventory/destination.h"

#include <string.h>

/* Of the files for one name, only that with the first of these is read. */
static const char *const extensions[] = {"", ".yml", ".yaml", ".json"};

static bool read_file(struct inventory *graph, const char *path, json_t *vars, struct error *err) {
    AUTO_BUF struct buf text = {0};
    SCOPED(yaml) *yaml = NULL;
    if (!inventory_file_read(path, &text, err))
        return false;
    if (text_starts(buf_text(&text), "$ANSIBLE_VAULT;")) {
        strings_adopt(&graph->warnings,
                      xprintf("%s is skipped: only Ansible can decrypt it", path));
        return true;
    }
    if (!document_read(path, &text, &yaml, err))
        return false;
    if (!json_is_object(yaml->root) && !json_is_null(yaml->root)) {
        error_set(err, ERROR_USAGE, "%s: expected a mapping of variables", path);
        return error_hint(err, "this file is YAML: write 'NAME: VALUE', not 'NAME=VALUE'");
    }
    graph_merge_vars(&vars, yaml->root);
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

static bool read_path(struct inventory *graph, const char *path, int depth, json_t *vars,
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

/* As in Ansible, this machine is a host without being listed. */
static bool is_wanted(const struct inventory *graph, const struct inventory_nodes *nodes,
                      const char *name) {
    return map_get_text(&nodes->by_name, name, NULL) ||
           (nodes == &graph->hosts && destination_is_loopback(name));
}

static bool read_folder(struct inventory *graph, const char *folder,
                        const struct inventory_nodes *nodes, json_t *by_name, struct error *err) {
    AUTO_STRINGS struct strings entries = {0};
    if (fs_is_dir(folder) && !fs_list(folder, &entries, err))
        return false;
    for (size_t e = 0; e < ARRAY_LEN(extensions); e++)
        for (size_t i = 0; i < entries.count; i++) {
            const char *entry = entries.items[i];
            if (!text_ends(entry, extensions[e]))
                continue;
            AUTO_FREE char *name = xstrndup(entry, strlen(entry) - strlen(extensions[e]));
            if (!is_wanted(graph, nodes, name) || json_object_get(by_name, name))
                continue;
            json_t *vars = json_object();
            json_object_set_new_nocheck(by_name, name, vars);
            AUTO_FREE char *path = path_join(folder, entry);
            if (!read_path(graph, path, 0, vars, err))
                return false;
        }
    return true;
}

bool vars_files_read(struct inventory *graph, const char *dir, struct error *err) {
    AUTO_FREE char *group_vars = path_join(dir, "group_vars");
    AUTO_FREE char *host_vars = path_join(dir, "host_vars");
    struct vars_files *files = APPEND(graph->files, graph->files_count);
    *files = (struct vars_files){json_object(), json_object()};
    return read_folder(graph, group_vars, &graph->groups, files->groups, err) &&
           read_folder(graph, host_vars, &graph->hosts, files->hosts, err);
}
