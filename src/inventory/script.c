/* Dynamic inventories: programs that answer --list, and --host NAME. */
#include "inventory/readers.h"

#include "base/process/process.h"
#include "base/yaml.h"

#include <string.h>

enum { SCRIPT_TIMEOUT_S = 300, SHOWN_ERROR_BYTES = 1000 };

/* `host` is NULL for --list. */
static bool ask(const char *script, const char *host, struct yaml **out, struct error *err) {
    AUTO_FREE char *program = xprintf("%s%s", strchr(script, '/') ? "" : "./", script);
    const char *argv[] = {program, host ? "--host" : "--list", host, NULL};
    AUTO_PROCESS struct process process = {.argv = argv, .timeout_s = SCRIPT_TIMEOUT_S};
    if (!process_run(&process, err))
        return false;
    if (process.status != 0) {
        struct buf *errors = &process.errors;
        buf_consume(errors, errors->length - MIN(errors->length, SHOWN_ERROR_BYTES));
        return error_set(err, ERROR_USAGE, "%s failed (%s): %s", argv[1],
                         process_describe(process.status).text,
                         errors->length ? text_trim(errors->data) : "it gave no reason");
    }
    SCOPED(yaml) *answer = NULL;
    if (!document_read("its output", &process.out, &answer, err) ||
        !(json_is_object(answer->root) || (host && json_is_null(answer->root)))) {
        error_set(err, ERROR_USAGE, "%s printed no JSON object, but '%.80s'", argv[1],
                  buf_text(&process.out));
        return error_hint(err, "anything else that the script prints belongs on stderr");
    }
    *out = TAKE(answer);
    return true;
}

static bool read_names(struct inventory *graph, size_t group, const json_t *names,
                       struct indexes *hosts, struct error *err) {
    bool well_formed = !names || json_is_null(names) || json_is_array(names);
    for (size_t i = 0; well_formed && i < json_array_size(names); i++) {
        const json_t *item = json_array_get(names, i); /* Ansible marks what a plugin gave it */
        const char *name = json_get_text(item, "__ansible_unsafe", json_string_value(item));
        if (!name)
            well_formed = false;
        else if (!hosts)
            graph_add_child(graph, group, graph_add_group(graph, name));
        else if (!graph_add_host(graph, group, name, APPEND(hosts->items, hosts->count), err))
            return false;
    }
    return well_formed || error_set(err, ERROR_USAGE, "the %s of '%s' must be a list of names",
                                    hosts ? "hosts" : "children", graph->groups.items[group].name);
}

static bool read_group(struct inventory *graph, const char *name, const json_t *body,
                       struct indexes *hosts, struct error *err) {
    size_t group = graph_add_group(graph, name);
    if (!json_is_object(body))
        return read_names(graph, group, body, hosts, err);
    const json_t *members = json_object_get(body, "hosts"), *vars = json_object_get(body, "vars");
    const json_t *children = json_object_get(body, "children");
    if (!members && !vars && !children) /* the oldest form: one host, and its variables */
        return graph_add_host(graph, group, name, APPEND(hosts->items, hosts->count), err) &&
               graph_set_group_vars(graph, group, body, err);
    if (vars && !json_is_object(vars) && !json_is_null(vars))
        return error_set(err, ERROR_USAGE, "the vars of '%s' must be an object", name);
    return read_names(graph, group, members, hosts, err) &&
           graph_set_group_vars(graph, group, vars, err) &&
           read_names(graph, group, children, NULL, err);
}

static bool read_host_vars(struct inventory_node *host, const json_t *hostvars, const char *script,
                           struct error *err) {
    SCOPED(yaml) *answer = NULL;
    if (!hostvars && !ask(script, host->name, &answer, err))
        return false;
    graph_merge_vars(&host->vars, answer ? answer->root : json_object_get(hostvars, host->name));
    return true;
}

bool listing_read(struct inventory *graph, const json_t *listing, const char *script,
                  struct error *err) {
    AUTO_INDEXES struct indexes hosts = {0};
    const char *name;
    json_t *body;
    json_object_foreach ((json_t *)listing, name, body) {
        if (!text_equal(name, "_meta") && !read_group(graph, name, body, &hosts, err))
            return false;
    }
    const json_t *hostvars = json_object_get(json_object_get(listing, "_meta"), "hostvars");
    AUTO_FREE bool *done = xcalloc(graph->hosts.count + 1, sizeof *done);
    for (size_t i = 0; i < hosts.count; i++) {
        size_t host = hosts.items[i];
        if (!done[host] && !read_host_vars(&graph->hosts.items[host], hostvars, script, err))
            return false;
        done[host] = true;
    }
    return true;
}

bool script_read(struct inventory *graph, const char *path, struct error *err) {
    SCOPED(yaml) *answer = NULL;
    return (ask(path, NULL, &answer, err) && listing_read(graph, answer->root, path, err)) ||
           error_wrap(err, "the inventory script '%s'", path);
}
