#include "inventory/graph.h"

#include "base/text.h"
#include "inventory/destination.h"
#include "inventory/inventory.h"
#include "inventory/range.h"

#include <string.h>

enum { MAX_MENTIONS = 2000000, MAX_GROUP_DEPTH = 256 };

void indexes_add(struct indexes *list, size_t index) {
    *APPEND(list->items, list->count) = index;
}

void indexes_release(struct indexes *list) {
    free(list->items);
    *list = (struct indexes){0};
}

static size_t find_or_add(struct inventory_nodes *nodes, const char *name) {
    size_t index = nodes->count;
    if (!map_get_text(&nodes->by_name, name, &index)) {
        *APPEND(nodes->items, nodes->count) =
            (struct inventory_node){.name = xstrdup(name), .priority = 1};
        map_put_text(&nodes->by_name, name, index);
    }
    return index;
}

static void nodes_release(struct inventory_nodes *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        struct inventory_node *node = &nodes->items[i];
        free(node->name);
        json_decref(node->vars);
        indexes_release(&node->parents);
        indexes_release(&node->hosts);
        indexes_release(&node->children);
    }
    free(nodes->items);
    map_release(&nodes->by_name);
}

struct inventory *graph_new(void) {
    struct inventory *graph = xcalloc(1, sizeof *graph);
    graph_add_group(graph, "all");
    graph_add_child(graph, GROUP_ALL, graph_add_group(graph, "ungrouped"));
    return graph;
}

void inventory_free(struct inventory *inventory) {
    if (!inventory)
        return;
    nodes_release(&inventory->hosts);
    nodes_release(&inventory->groups);
    for (size_t i = 0; i < inventory->files_count; i++) {
        json_decref(inventory->files[i].groups);
        json_decref(inventory->files[i].hosts);
    }
    free(inventory->files);
    map_release(&inventory->links);
    strings_release(&inventory->warnings);
    free(inventory->source);
    free(inventory);
}

size_t graph_add_group(struct inventory *graph, const char *name) {
    return find_or_add(&graph->groups, name);
}

static bool is_new_link(struct inventory *graph, size_t group, bool to_host, size_t member) {
    const uint32_t key[] = {group << 1 | to_host, member};
    return map_add(&graph->links, key, sizeof key);
}

void graph_add_child(struct inventory *graph, size_t parent, size_t child) {
    if (!is_new_link(graph, parent, false, child))
        return;
    indexes_add(&graph->groups.items[parent].children, child);
    indexes_add(&graph->groups.items[child].parents, parent);
}

static void add_member(struct inventory *graph, size_t group, size_t host) {
    if (!is_new_link(graph, group, true, host))
        return;
    indexes_add(&graph->groups.items[group].hosts, host);
    /* Who is ungrouped is known only at the end. */
    if (group != GROUP_ALL && group != GROUP_UNGROUPED)
        indexes_add(&graph->hosts.items[host].parents, group);
}

bool graph_add_host(struct inventory *graph, size_t group, const char *name, size_t *out,
                    struct error *err) {
    if (!*name)
        return error_set(err, ERROR_USAGE, "a host has no name");
    *out = find_or_add(&graph->hosts, name);
    add_member(graph, group, *out);
    return graph->hosts.count <= MAX_HOSTS ||
           error_set(err, ERROR_USAGE, "there are more hosts than the limit of %d", MAX_HOSTS);
}

void graph_merge_vars(json_t **into, const json_t *vars) {
    if (!json_object_size(vars))
        return;
    if (!*into)
        *into = json_object();
    json_object_update(*into, (json_t *)vars);
}

bool graph_has_room(const struct inventory *graph, size_t mentions, struct error *err) {
    if (graph->mentions + mentions <= MAX_MENTIONS)
        return true;
    error_set(err, ERROR_USAGE,
              "hosts and variables are listed more often than the limit of %d times", MAX_MENTIONS);
    return error_hint(err, "list each range once, and give its group the variables");
}

static bool add_mentions(struct inventory *graph, size_t count, struct error *err) {
    graph->mentions += count;
    return graph_has_room(graph, 0, err);
}

bool graph_add_hosts(struct inventory *graph, size_t group, const char *pattern, const json_t *vars,
                     struct error *err) {
    const char *port;
    AUTO_FREE char *without_port = destination_split_port(pattern, &port);
    AUTO_JSON json_t *port_var = port ? json_pack("{s:s}", "ansible_port", port) : NULL;
    AUTO_STRINGS struct strings names = {0};
    if (!range_expand(without_port, MAX_HOSTS, &names, err) ||
        !add_mentions(graph, names.count * (1 + json_object_size(vars)), err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        size_t known = graph->hosts.count, host;
        if (!graph_add_host(graph, group, names.items[i], &host, err))
            return false;
        if (host == known) /* as in Ansible, only a host's first mention gives it a port */
            graph_merge_vars(&graph->hosts.items[host].vars, port_var);
        graph_merge_vars(&graph->hosts.items[host].vars, vars);
    }
    return true;
}

bool graph_set_group_vars(struct inventory *graph, size_t group, const json_t *vars,
                          struct error *err) {
    static const char PRIORITY[] = "ansible_group_priority";
    struct inventory_node *node = &graph->groups.items[group];
    if (!add_mentions(graph, json_object_size(vars), err))
        return false;
    if (json_object_get(vars, PRIORITY) &&
        !text_to_int(json_get_text(vars, PRIORITY, ""), &node->priority))
        return error_set(err, ERROR_USAGE, "%s of '%s' must be a whole number", PRIORITY,
                         node->name);
    graph_merge_vars(&node->vars, vars);
    json_object_del(node->vars, PRIORITY);
    return true;
}

static void settle_ungrouped(struct inventory *graph) {
    for (size_t host = 0; host < graph->hosts.count; host++)
        if (!graph->hosts.items[host].parents.count)
            add_member(graph, GROUP_UNGROUPED, host);
    struct indexes *members = &graph->groups.items[GROUP_UNGROUPED].hosts, kept = {0};
    for (size_t i = 0; i < members->count; i++) {
        struct inventory_node *host = &graph->hosts.items[members->items[i]];
        if (!host->parents.count) {
            indexes_add(&host->parents, GROUP_UNGROUPED);
            indexes_add(&kept, members->items[i]);
        }
    }
    indexes_release(members);
    *members = kept;
}

/* Every group that was not reached has a parent that was not, so going up ends in the loop. */
static bool report_loop(const struct inventory_nodes *groups, const size_t *parents_seen,
                        size_t group, struct error *err) {
    size_t child = group;
    for (size_t steps = 0; steps < groups->count; steps++) {
        const struct indexes *parents = &groups->items[child = group].parents;
        for (size_t i = 0; i < parents->count; i++)
            if (parents_seen[parents->items[i]] < groups->items[parents->items[i]].parents.count)
                group = parents->items[i];
    }
    error_set(err, ERROR_USAGE, "the group '%s' contains itself, in a loop through '%s'",
              groups->items[group].name, groups->items[child].name);
    return error_hint(err, "remove one of them from the other's children");
}

/* A group's depth is its longest way down from `all`. */
static bool measure_depths(struct inventory_nodes *groups, struct error *err) {
    AUTO_FREE size_t *parents_seen = xcalloc(groups->count, sizeof *parents_seen);
    AUTO_INDEXES struct indexes ready = {0};
    indexes_add(&ready, GROUP_ALL);
    for (size_t next = 0; next < ready.count; next++) {
        const struct inventory_node *parent = &groups->items[ready.items[next]];
        if (parent->depth > MAX_GROUP_DEPTH)
            return error_set(err, ERROR_USAGE,
                             "the group '%s' is nested deeper than the limit of %d", parent->name,
                             MAX_GROUP_DEPTH);
        for (size_t i = 0; i < parent->children.count; i++) {
            size_t child = parent->children.items[i];
            groups->items[child].depth = parent->depth + 1;
            if (++parents_seen[child] == groups->items[child].parents.count)
                indexes_add(&ready, child);
        }
    }
    for (size_t group = 0; group < groups->count; group++)
        if (parents_seen[group] < groups->items[group].parents.count)
            return report_loop(groups, parents_seen, group, err);
    return true;
}

bool graph_finish(struct inventory *graph, struct error *err) {
    if (graph->groups.items[GROUP_ALL].parents.count)
        return error_set(err, ERROR_USAGE, "the group 'all' cannot be the child of another");
    for (size_t group = GROUP_UNGROUPED; group < graph->groups.count; group++)
        if (!graph->groups.items[group].parents.count)
            graph_add_child(graph, GROUP_ALL, group);
    settle_ungrouped(graph);
    return measure_depths(&graph->groups, err);
}

static void add_unseen(struct indexes *list, struct map *seen, const struct indexes *candidates) {
    for (size_t i = 0; i < candidates->count; i++)
        if (map_add(seen, &candidates->items[i], sizeof candidates->items[i]))
            indexes_add(list, candidates->items[i]);
}

void graph_group_hosts(const struct inventory *graph, size_t group, struct indexes *hosts) {
    struct map seen_groups = {0}, seen_hosts = {0};
    AUTO_INDEXES struct indexes queue = {0};
    indexes_add(&queue, group);
    for (size_t next = 0; next < queue.count; next++) {
        const struct inventory_node *node = &graph->groups.items[queue.items[next]];
        add_unseen(hosts, &seen_hosts, &node->hosts);
        add_unseen(&queue, &seen_groups, &node->children);
    }
    map_release(&seen_groups);
    map_release(&seen_hosts);
}

static int compare_precedence(const void *a, const void *b, void *groups) {
    const struct inventory_node *first = (struct inventory_node *)groups + *(const size_t *)a;
    const struct inventory_node *second = (struct inventory_node *)groups + *(const size_t *)b;
    if (first->depth != second->depth)
        return first->depth < second->depth ? -1 : 1;
    if (first->priority != second->priority)
        return first->priority < second->priority ? -1 : 1;
    return strcmp(first->name, second->name);
}

/* Weakest first, which is `all`. */
static void list_ancestors(const struct inventory *graph, const struct inventory_node *host,
                           struct indexes *ancestors) {
    struct map seen = {0};
    add_unseen(ancestors, &seen,
               host ? &host->parents : &(struct indexes){(size_t[]){GROUP_ALL}, 1});
    for (size_t next = 0; next < ancestors->count; next++)
        add_unseen(ancestors, &seen, &graph->groups.items[ancestors->items[next]].parents);
    map_release(&seen);
    if (ancestors->count)
        qsort_r(ancestors->items, ancestors->count, sizeof(size_t), compare_precedence,
                graph->groups.items);
}

/* Objects of variables, borrowed from the graph; any may be NULL. */
struct var_layers {
    const json_t **items;
    size_t count;
};

static void add_layer(struct var_layers *layers, const json_t *vars) {
    *APPEND(layers->items, layers->count) = vars;
}

/* Ansible's precedence, weakest first. The caller frees the items. */
static struct var_layers list_layers(const struct inventory *graph, const struct indexes *ancestors,
                                     const char *host_name, const json_t *host_vars) {
    struct var_layers layers = {0};
    const struct inventory_node *groups = graph->groups.items;
    for (size_t i = 0; i < ancestors->count; i++)
        add_layer(&layers, groups[ancestors->items[i]].vars);
    for (size_t k = 0; k < graph->files_count; k++)
        add_layer(&layers, json_object_get(graph->files[k].groups, "all"));
    for (size_t k = 0; k < graph->files_count; k++)
        for (size_t i = 1; i < ancestors->count; i++)
            add_layer(&layers,
                      json_object_get(graph->files[k].groups, groups[ancestors->items[i]].name));
    add_layer(&layers, host_vars);
    for (size_t k = 0; k < graph->files_count; k++)
        add_layer(&layers, json_object_get(graph->files[k].hosts, host_name));
    return layers;
}

size_t graph_count_vars(const struct inventory *graph, const struct inventory_node *host) {
    AUTO_INDEXES struct indexes ancestors = {0};
    list_ancestors(graph, host, &ancestors);
    struct var_layers layers = list_layers(graph, &ancestors, host->name, host->vars);
    size_t count = 0;
    for (size_t i = 0; i < layers.count; i++)
        count += json_object_size(layers.items[i]);
    free(layers.items);
    return count;
}

void graph_resolve(const struct inventory *graph, const struct inventory_node *host,
                   struct host *out) {
    AUTO_INDEXES struct indexes ancestors = {0};
    list_ancestors(graph, host, &ancestors);
    for (size_t i = 1; i < ancestors.count; i++)
        strings_add(&out->groups, graph->groups.items[ancestors.items[i]].name);
    strings_sort(&out->groups);
    struct var_layers layers =
        list_layers(graph, &ancestors, host ? host->name : out->name, host ? host->vars : NULL);
    out->vars = json_object();
    for (size_t i = 0; i < layers.count; i++)
        graph_merge_vars(&out->vars, layers.items[i]);
    free(layers.items);
}
