/* From a pattern to hosts with their variables. */
#include "inventory/inventory.h"

#include "base/text.h"
#include "inventory/destination.h"
#include "inventory/pattern.h"
#include "inventory/variables.h"

/* A host of the inventory, or, with the index UNLISTED, one that a term spells out. */
struct selected_host {
    size_t index;
    const char *name;
};

#define UNLISTED SIZE_MAX

enum { MAX_VARIABLES = 5000000 }; /* each host gets its own copy of its groups' */

static bool term_has(const struct pattern_term *term, struct selected_host host) {
    if (host.index != UNLISTED)
        return term->has_host[host.index];
    if (term->kind == TERM_ARCH)
        return term->role != TERM_ADDS;
    return term->kind != TERM_HOSTS && text_equal(term->text, host.name);
}

/* With a NULL `arch`: whether some GPU of the host could be admitted. */
static bool is_admitted(const struct host_pattern *pattern, struct selected_host host,
                        const char *arch) {
    bool added = false;
    for (size_t i = 0; i < pattern->count; i++) {
        const struct pattern_term *term = &pattern->terms[i];
        bool has = term_has(term, host);
        if (term->kind == TERM_ARCH)
            has = has && (arch ? text_equal(arch, term->text) : term->role != TERM_EXCLUDES);
        if (term->role == TERM_ADDS)
            added |= has;
        else if (has == (term->role == TERM_EXCLUDES))
            return false;
    }
    return added;
}

static struct host *add_host(const struct inventory *graph, const char *name, size_t index,
                             struct host_list *list) {
    struct host *host = APPEND(list->items, list->count);
    host->name = xstrdup(name);
    graph_resolve(graph, index == UNLISTED ? NULL : &graph->hosts.items[index], host);
    for (const char *const *variable = host_password_vars; *variable; variable++)
        if (json_object_get(host->vars, *variable) && !host->password_source)
            host->password_source = xstrdup(graph->source);
    return host;
}

static void forget_route(struct host *host) {
    static const char *const names[] = {"ansible_connection", "ansible_host", "ansible_ssh_host",
                                        "tunectl_exec"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        json_object_del(host->vars, names[i]);
    const char *transport = json_get_text(host->vars, "tunectl_transport", NULL);
    if (text_equal(transport, "local") || text_equal(transport, "exec"))
        json_object_del(host->vars, "tunectl_transport");
}

static void make_local(struct host *host) {
    forget_route(host);
    json_object_del(host->vars, "tunectl_transport");
    json_set_text(host->vars, "ansible_connection", "local");
}

static bool make_destination(struct host *host, struct error *err) {
    AUTO_JSON json_t *spelt = json_object();
    if (!destination_parse(host->name, spelt, err))
        return false;
    forget_route(host);
    if (json_object_get(spelt, "ansible_user"))
        json_object_del(host->vars, "ansible_ssh_user");
    if (json_object_get(spelt, "ansible_port"))
        json_object_del(host->vars, "ansible_ssh_port");
    graph_merge_vars(&host->vars, spelt);
    return true;
}

static bool add_unlisted(const struct inventory *graph, const struct pattern_term *term,
                         struct host_list *list, struct error *err) {
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, term->text))
            return true;
    struct host *host = add_host(graph, term->text, UNLISTED, list);
    if (term->kind == TERM_DESTINATION)
        return make_destination(host, err);
    make_local(host);
    return true;
}

static bool check_size(const struct inventory *graph, const struct host_pattern *pattern,
                       struct error *err) {
    size_t variables = 0;
    for (size_t i = 0; i < graph->hosts.count && variables <= MAX_VARIABLES; i++)
        if (is_admitted(pattern, (struct selected_host){i}, NULL))
            variables += graph_count_vars(graph, &graph->hosts.items[i]);
    if (variables <= MAX_VARIABLES)
        return true;
    error_set(err, ERROR_USAGE, "the hosts have more than the limit of %d variables in all",
              MAX_VARIABLES);
    return error_hint(err, "select fewer hosts");
}

static bool add_selected(const struct inventory *graph, const struct host_pattern *pattern,
                         struct host_list *list, struct error *err) {
    AUTO_FREE bool *seen = xcalloc(graph->hosts.count + 1, sizeof *seen);
    for (const struct pattern_term *term = pattern->terms; term < pattern->terms + pattern->count;
         term++) {
        if (term->role != TERM_ADDS)
            continue;
        if ((term->kind == TERM_LOCAL || term->kind == TERM_DESTINATION) &&
            is_admitted(pattern, (struct selected_host){UNLISTED, term->text}, NULL) &&
            !add_unlisted(graph, term, list, err))
            return false;
        for (size_t i = 0; i < term->hosts.count; i++) {
            size_t index = term->hosts.items[i];
            if (!seen[index] && is_admitted(pattern, (struct selected_host){index}, NULL))
                add_host(graph, graph->hosts.items[index].name, index, list);
            seen[index] = true;
        }
    }
    return true;
}

static bool report_none(const struct inventory *graph, const char *text, struct error *err) {
    error_set(err, ERROR_USAGE, "'%s' selects no hosts", text);
    if (graph->source)
        return error_hint(err, "`tunectl hosts --list` shows the inventory '%s'", graph->source);
    return error_hint(err, "there is no inventory; name one with -i or TUNECTL_INVENTORY");
}

static size_t find_host(const struct inventory *graph, const char *name) {
    size_t index = UNLISTED;
    map_get_text(&graph->hosts.by_name, name, &index);
    return index;
}

bool inventory_has_hosts(const struct inventory *inventory) {
    return inventory->hosts.count > 0;
}

bool inventory_select(const struct inventory *inventory, const char *pattern,
                      struct host_list *into, bool *by_arch, struct error *err) {
    AUTO_PATTERN struct host_pattern parsed = {0};
    size_t first = into->count;
    if (!pattern)
        make_local(add_host(inventory, "localhost", find_host(inventory, "localhost"), into));
    else if (!pattern_read(inventory, pattern, &parsed, err) ||
             !check_size(inventory, &parsed, err) || !add_selected(inventory, &parsed, into, err))
        return false;
    if (into->count == first)
        return report_none(inventory, pattern, err);
    if (!variables_check(into->items + first, into->count - first, &into->warnings, err))
        return false;
    strings_add_all(&into->warnings, &inventory->warnings);
    *by_arch = false;
    for (size_t i = 0; i < parsed.count; i++)
        *by_arch |= parsed.terms[i].kind == TERM_ARCH;
    return true;
}

bool inventory_admits(const struct inventory *inventory, const char *pattern, const char *host_name,
                      const char *arch) {
    if (!pattern)
        return true;
    AUTO_PATTERN struct host_pattern parsed = {0};
    AUTO_FREE char *plain_arch = arch ? pattern_arch(arch) : NULL;
    struct selected_host host = {find_host(inventory, host_name), host_name};
    struct error ignored;
    return pattern_read(inventory, pattern, &parsed, &ignored) &&
           is_admitted(&parsed, host, plain_arch ? plain_arch : "");
}

void inventory_pattern_archs(const struct inventory *inventory, const char *pattern,
                             struct strings *archs) {
    AUTO_PATTERN struct host_pattern parsed = {0};
    struct error ignored;
    if (!pattern || !pattern_read(inventory, pattern, &parsed, &ignored))
        return;
    for (const struct pattern_term *term = parsed.terms; term < parsed.terms + parsed.count; term++)
        if (term->kind == TERM_ARCH && term->role != TERM_EXCLUDES)
            strings_add_once(archs, term->text);
}
