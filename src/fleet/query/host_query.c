#include "fleet/query/host_query.h"

#include "base/json_fields.h"
#include "base/text.h"
#include "fleet/link/launcher.h"
#include "fleet/link/links.h"
#include "fleet/provision/provision.h"
#include "protocol/event.h"

#include <math.h>

bool host_selection_make(const char *inventory, const char *pattern, bool all_by_default,
                         struct host_selection *into, struct error *err) {
    if (!inventory_load(inventory, &into->inventory, err))
        return false;
    bool all = !pattern && all_by_default && inventory_has_hosts(into->inventory);
    into->pattern = all ? "all" : pattern;
    return inventory_select(into->inventory, into->pattern, &into->hosts, &into->by_arch, err);
}

void host_selection_release(struct host_selection *selection) {
    host_list_release(&selection->hosts);
    inventory_free(selection->inventory);
}

static void keep_hosts(struct host_selection *selection, const bool *kept) {
    struct host_list *hosts = &selection->hosts;
    size_t count = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        if (kept[i])
            hosts->items[count++] = hosts->items[i];
        else
            host_release(&hosts->items[i]);
    }
    hosts->count = count;
}

bool host_selection_drop_on_demand(struct host_selection *selection,
                                   const struct listener *listener) {
    size_t count = selection->hosts.count;
    AUTO_FREE bool *kept = xcalloc(count + 1, sizeof *kept);
    for (size_t i = 0; i < count; i++) {
        kept[i] = !launcher_is_on_demand(&selection->hosts.items[i]);
        if (!kept[i])
            listener->progress("%s: exists only while a job uses it",
                               selection->hosts.items[i].name);
    }
    keep_hosts(selection, kept);
    return selection->hosts.count || !count;
}

/* Leaves in `facts` the GPUs that the pattern selects, and says whether it selects the host. */
static bool apply_archs(const struct host_selection *selection, const char *host, json_t *facts) {
    json_t *gpus = json_object_get(facts, "gpus");
    if (!json_array_size(gpus))
        return inventory_admits(selection->inventory, selection->pattern, host, "");
    for (size_t i = json_array_size(gpus); i-- > 0;) {
        struct device device = device_of(json_object_get(json_array_get(gpus, i), "device"));
        if (!inventory_admits(selection->inventory, selection->pattern, host, device.arch))
            json_array_remove(gpus, i);
    }
    return json_array_size(gpus);
}

static bool is_fit(const json_t *facts, struct error *err) {
    const json_t *lack = json_object_get(facts, "no_workdir");
    lack = lack ? lack : json_object_get(facts, "no_node");
    return !lack || json_get_error(lack, err);
}

static void pass_on_note(const struct listener *listener, const char *host, const json_t *note) {
    listener_line *say[] = {[NOTE_DETAIL] = listener->detail,
                            [NOTE_NOTICE] = listener->progress,
                            [NOTE_WARNING] = listener->warning};
    int level = name_index(note_level_names, json_get_text(note, "level", ""), NOTE_DETAIL);
    say[level]("%s: %s", host, json_get_text(note, "message", ""));
}

struct host_query {
    const struct host_selection *selection;
    host_hearer *hear;
    void *context;
    struct link_options options;
    /* NULL asks for the facts. A request is made only when no host is still being reached, so that
     * what it does to a shared home cannot get in another's way. */
    const json_t *request;
    bool must_be_fit;
};

struct query_tally {
    size_t heard, failed, misused;
};

/* Gives true if that was the host's last word. */
static bool take_news(const struct host_query *query, const struct listener *listener, size_t index,
                      const json_t *news, struct query_tally *tally) {
    const char *name = json_get_text(news, "news", "");
    const char *host = query->selection->hosts.items[index].name;
    AUTO_JSON json_t *facts =
        text_equal(name, "facts") ? json_deep_copy(json_object_get(news, "facts")) : NULL;
    if (text_equal(name, "note"))
        pass_on_note(listener, host, news);
    if (text_equal(name, "note") || (facts && query->request))
        return false;
    tally->heard++;
    if (facts && query->selection->by_arch && !apply_archs(query->selection, host, facts))
        return true;
    struct error err;
    bool answered = !text_is_any(name, "failed refused") || json_get_error(news, &err);
    bool failed = !answered || (query->must_be_fit && !is_fit(facts, &err));
    query->hear(query->context, index, facts || !answered ? facts : news, failed ? &err : NULL);
    if (failed)
        listener->host_error(host, &err);
    tally->failed += failed;
    tally->misused += !answered && err.kind == ERROR_USAGE;
    return true;
}

static bool any_is_being_reached(struct link *const *each, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (each[i] && !link_is_up(each[i]))
            return true;
    return false;
}

static enum exit_status run_query(const struct host_query *query, const struct listener *listener) {
    const struct host_list *hosts = &query->selection->hosts;
    size_t count = hosts->count;
    struct link_options options = query->options;
    options.interactive = listener->can_prompt();
    SCOPED(links) *links = links_new();
    AUTO_FREE struct link **each = xcalloc(count + 1, sizeof *each);
    for (size_t i = 0; i < count; i++)
        each[i] = links_add(links, &hosts->items[i], &options, &each[i]);
    struct query_tally tally = {0};
    bool requested = !query->request;
    while (tally.heard < count) {
        links_poll(links, NULL, 0, INFINITY);
        void *owner = NULL;
        for (json_t *news; (news = links_take_news(links, &owner)); json_decref(news)) {
            struct link **link = owner;
            if (take_news(query, listener, link - each, news, &tally))
                links_remove(links, TAKE(*link));
        }
        if (!requested && !any_is_being_reached(each, count)) {
            for (size_t i = 0; i < count; i++)
                if (each[i])
                    link_request(each[i], json_share(query->request));
            requested = true;
        }
    }
    if (!tally.failed)
        return EXIT_DONE;
    if (tally.failed < count)
        return EXIT_PARTIAL;
    return tally.misused == count ? EXIT_USAGE : EXIT_NO_RESULT;
}

enum exit_status host_query_facts(const struct host_selection *selection, host_hearer *hear,
                                  void *context, const struct listener *listener) {
    return run_query(&(struct host_query){selection, hear, context, .must_be_fit = true}, listener);
}

static void mark_selected(void *selected, size_t index, const json_t *facts,
                          const struct error *failure) {
    ((bool *)selected)[index] = facts && !failure;
}

/* Takes out the hosts that an architecture term turns out not to select. */
static enum exit_status narrow_by_arch(struct host_selection *selection,
                                       const struct listener *listener) {
    AUTO_FREE bool *selected = xcalloc(selection->hosts.count + 1, sizeof *selected);
    struct host_query query = {selection, mark_selected, selected, {.skip_toolchains = true}};
    enum exit_status status = run_query(&query, listener);
    keep_hosts(selection, selected);
    return status;
}

enum exit_status host_query_clean(struct host_selection *selection, bool unfetched,
                                  host_hearer *hear, const struct listener *listener) {
    const struct host_list *named = selection->pattern ? &selection->hosts : NULL;
    enum exit_status released =
        provision_clean(named, unfetched, listener) ? EXIT_DONE : EXIT_PARTIAL;
    if (!host_selection_drop_on_demand(selection, listener))
        return released;
    enum exit_status reached = selection->by_arch ? narrow_by_arch(selection, listener) : EXIT_DONE;
    if (!selection->hosts.count) {
        struct error err;
        error_set(&err, ERROR_USAGE, "no host has a GPU that '%s' selects", selection->pattern);
        return reached == EXIT_DONE ? listener->error(&err) : EXIT_NO_RESULT;
    }
    AUTO_JSON json_t *request = json_pack("{ss sb}", "request", "clean", "unfetched", unfetched);
    struct link_options options = {.skip_gpus = true, .skip_toolchains = true, .skip_survey = true};
    enum exit_status cleaned =
        run_query(&(struct host_query){selection, hear, selection, options, request}, listener);
    return cleaned ? cleaned : reached ? reached : released;
}
