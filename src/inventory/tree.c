/* YAML and JSON inventories. */
#include "inventory/readers.h"

#include "base/text.h"
#include "base/yaml.h"

struct tree_reader {
    struct inventory *graph;
    const struct yaml *yaml;
    struct error *err;
};

static bool blame(const struct tree_reader *reader, const json_t *node) {
    int line = yaml_line(reader->yaml, node);
    return line ? error_wrap(reader->err, "%s:%d", reader->yaml->path, line)
                : error_wrap(reader->err, "%s", reader->yaml->path);
}

static bool expect_mapping(const struct tree_reader *reader, const json_t *node, const char *what,
                           const char *owner) {
    if (json_is_object(node) || json_is_null(node))
        return true;
    error_set(reader->err, ERROR_USAGE, "the %s of '%s' must be a mapping, not %s", what, owner,
              json_is_array(node) ? "a list" : "a single value");
    error_hint(reader->err, "end each name with ':', and put no '-' before it");
    return blame(reader, node);
}

static bool read_group(const struct tree_reader *reader, const char *name, json_t *body,
                       size_t *out);

static bool read_members(const struct tree_reader *reader, size_t group, bool are_hosts,
                         json_t *members) {
    const char *name;
    json_t *body;
    json_object_foreach (members, name, body) {
        size_t child;
        if (!are_hosts) {
            if (!read_group(reader, name, body, &child))
                return false;
            graph_add_child(reader->graph, group, child);
        } else if (!text_equal(json_string_value(body), "") &&
                   !expect_mapping(reader, body, "variables", name)) {
            return false;
        } else if (!graph_add_hosts(reader->graph, group, name, body, reader->err)) {
            return blame(reader, json_is_null(body) ? members : body);
        }
    }
    return true;
}

static bool read_section(const struct tree_reader *reader, size_t group, const char *key,
                         json_t *section) {
    const char *name = reader->graph->groups.items[group].name;
    bool is_vars = text_equal(key, "vars"), is_hosts = text_equal(key, "hosts");
    if (!is_vars && !is_hosts && !text_equal(key, "children")) {
        strings_adopt(&reader->graph->warnings,
                      xprintf("%s: '%s' in the group '%s' is ignored: a group has only hosts, vars "
                              "and children",
                              reader->yaml->path, key, name));
        return true;
    }
    AUTO_JSON json_t *single =
        json_is_string(section) ? json_pack("{s:n}", json_string_value(section)) : NULL;
    section = single ? single : section;
    if (!expect_mapping(reader, section, key, name))
        return false;
    if (is_vars)
        return graph_set_group_vars(reader->graph, group, section, reader->err) ||
               blame(reader, section);
    return read_members(reader, group, is_hosts, section);
}

static bool read_group(const struct tree_reader *reader, const char *name, json_t *body,
                       size_t *out) {
    if (!expect_mapping(reader, body, "contents", name))
        return false;
    *out = graph_add_group(reader->graph, name);
    const char *key;
    json_t *section;
    json_object_foreach (body, key, section) {
        if (!read_section(reader, *out, key, section))
            return false;
    }
    return true;
}

bool tree_read(struct inventory *graph, const char *path, const struct buf *bytes,
               struct error *err) {
    SCOPED(yaml) *yaml = NULL;
    if (!document_read(path, bytes, &yaml, err))
        return false;
    const struct tree_reader reader = {graph, yaml, err};
    const char *plugin = json_get_text(yaml->root, "plugin", NULL), *name;
    if (plugin) {
        error_set(err, ERROR_USAGE, "%s: only Ansible can run the plugin '%s'", path, plugin);
        return error_hint(err, "use a script that runs `ansible-inventory -i %s --list`", path);
    }
    if (json_object_get(json_object_get(yaml->root, "_meta"), "hostvars"))
        return listing_read(graph, yaml->root, NULL, err) || error_wrap(err, "%s", path);
    if (!expect_mapping(&reader, yaml->root, "groups", path))
        return false;
    json_t *body;
    json_object_foreach (yaml->root, name, body) {
        if (!read_group(&reader, name, body, &(size_t){0}))
            return false;
    }
    return true;
}
