#include "fleet/query/host_cleanup.h"

#include "fleet/provision/provision.h"

static void hear_facts(void *selected, size_t index, const json_t *facts,
                       const struct error *failure) {
    ((bool *)selected)[index] = facts && !failure;
}

/* Takes out the hosts that an architecture term turns out not to select. */
static enum exit_status narrow_by_arch(struct host_selection *selection,
                                       const struct listener *listener) {
    AUTO_FREE bool *selected = xcalloc(selection->hosts.count + 1, sizeof *selected);
    struct host_query query = {
        selection, {.skip_toolchains = true}, .hear = hear_facts, .context = selected};
    enum exit_status status = host_query_run(&query, listener);
    host_selection_keep(selection, selected);
    return status;
}

static void hear_cleaned(void *context, size_t index, const json_t *news,
                         const struct error *failure) {
    const struct host_cleanup *cleanup = context;
    if (!failure)
        cleanup->report(cleanup->selection->hosts.items[index].name,
                        json_get_int(news, "freed_bytes", 0), json_get_int(news, "live_jobs", 0),
                        json_get_int(news, "unfetched_jobs", 0));
}

enum exit_status host_cleanup_run(struct host_cleanup *cleanup, const struct listener *listener) {
    struct host_selection *selection = cleanup->selection;
    const struct host_list *named = selection->pattern ? &selection->hosts : NULL;
    enum exit_status released =
        provision_clean(named, cleanup->unfetched, listener) ? EXIT_DONE : EXIT_PARTIAL;
    if (!host_selection_drop_on_demand(selection, listener))
        return released;
    enum exit_status reached = selection->by_arch ? narrow_by_arch(selection, listener) : EXIT_DONE;
    if (!selection->hosts.count) {
        struct error err;
        error_set(&err, ERROR_USAGE, "no host has a GPU that '%s' selects", selection->pattern);
        return reached == EXIT_DONE ? listener->error(&err) : EXIT_NO_RESULT;
    }
    AUTO_JSON json_t *request =
        json_pack("{ss sb}", "request", "clean", "unfetched", cleanup->unfetched);
    struct link_options options = {.skip_gpus = true, .skip_toolchains = true, .skip_survey = true};
    struct host_query query = {selection, options, request, .hear = hear_cleaned,
                               .context = cleanup};
    enum exit_status cleaned = host_query_run(&query, listener);
    return cleaned ? cleaned : reached ? reached : released;
}
