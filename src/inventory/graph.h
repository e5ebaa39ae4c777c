/* An inventory's hosts and groups, in the order in which Ansible would have met them. The readers
 * add to it, graph_finish() completes it, and then it only answers. */
#pragma once

#include "base/map.h"
#include "inventory/host.h"

enum { GROUP_ALL, GROUP_UNGROUPED };
enum { MAX_HOSTS = 100000, MAX_FOLDER_DEPTH = 16 };

struct indexes {
    size_t *items;
    size_t count;
};

#define AUTO_INDEXES __attribute__((cleanup(indexes_release)))

void indexes_add(struct indexes *list, size_t index);
void indexes_release(struct indexes *list);

struct inventory_node {
    char *name;
    json_t *vars; /* from the inventory itself; may be NULL */
    struct indexes parents;

    /* Groups only. */
    struct indexes hosts, children;
    int64_t priority;
    size_t depth;
};

struct inventory_nodes {
    struct inventory_node *items;
    size_t count;
    struct map by_name;
};

/* The group_vars and host_vars beside one of the sources, each as {name: variables}. */
struct vars_files {
    json_t *groups, *hosts;
};

struct inventory {
    char *source; /* NULL if none was found */
    struct inventory_nodes hosts, groups;
    struct vars_files *files;
    size_t files_count;
    struct map links; /* which hosts and children each group already has */
    size_t mentions;  /* of hosts and variables, with ranges written out */
    struct strings warnings;
};

struct inventory *graph_new(void);
/* Fails if so many more hosts and variables would pass the limit. */
MUST_USE bool graph_has_room(const struct inventory *graph, size_t mentions, struct error *err);
size_t graph_add_group(struct inventory *graph, const char *name);
void graph_add_child(struct inventory *graph, size_t parent, size_t child);
MUST_USE bool graph_add_host(struct inventory *graph, size_t group, const char *name, size_t *out,
                             struct error *err);
/* Adds the hosts of "node[01:16]:2222", and sets `vars`, which may be NULL, on each. */
MUST_USE bool graph_add_hosts(struct inventory *graph, size_t group, const char *pattern,
                              const json_t *vars, struct error *err);
MUST_USE bool graph_set_group_vars(struct inventory *graph, size_t group, const json_t *vars,
                                   struct error *err);
void graph_merge_vars(json_t **into, const json_t *vars);
MUST_USE bool graph_finish(struct inventory *graph, struct error *err);

/* Adds a group's hosts and its descendants', each once. */
void graph_group_hosts(const struct inventory *graph, size_t group, struct indexes *hosts);
/* How many variables graph_resolve() would copy, with those that others then replace. */
size_t graph_count_vars(const struct inventory *graph, const struct inventory_node *host);
/* Fills in the groups and variables of `host`. NULL is one outside the inventory, which `out`
 * names: it gets the variables of `all`, and this machine its host_vars too. */
void graph_resolve(const struct inventory *graph, const struct inventory_node *host,
                   struct host *out);
