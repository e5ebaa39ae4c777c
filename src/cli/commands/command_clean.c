#include "base/text.h"
#include "cli/flags/inventory_flags.h"
#include "cli/host_visit.h"
#include "cli/on_demand.h"
#include "cli/print/output.h"
#include "inventory/inventory.h"

struct clean_args {
    const char *hosts, *inventory;
    bool unfetched;
};

#define FIELD(member) .offset = offsetof(struct clean_args, member)
static const struct flag clean_flags[] = {
    {"hosts", 'H', FLAG_TEXT, FIELD(hosts), .meta = "PATTERN",
     .help = "the hosts to clean (default: this machine)"},
    {"unfetched", 0, FLAG_SWITCH, FIELD(unfetched),
     .help = "also remove stopped jobs whose results were never fetched"},
    {.group = inventory_flags, FIELD(inventory)},
    {0},
};

struct sweep {
    const struct inventory *inventory;
    const char *pattern;
    const struct host_list *hosts;
    bool *selected; /* by an architecture term */
};

static bool hear_facts(size_t index, const json_t *facts, const struct error *err, void *context) {
    const struct sweep *sweep = context;
    const char *host = sweep->hosts->items[index].name;
    if (!facts) {
        output_host_error(host, err);
        return true;
    }
    const json_t *gpus = json_object_get(facts, "gpus");
    for (size_t i = 0; i < MAX(json_array_size(gpus), 1); i++) {
        const json_t *device = json_object_get(json_array_get(gpus, i), "device");
        sweep->selected[index] |= inventory_admits(sweep->inventory, sweep->pattern, host,
                                                   json_get_text(device, "arch", ""));
    }
    return false;
}

/* Takes out of `hosts` those that an architecture term turns out not to select. */
static enum exit_status narrow_by_arch(struct sweep *sweep, struct host_list *hosts) {
    AUTO_FREE bool *selected = sweep->selected = xcalloc(hosts->count + 1, sizeof *selected);
    enum exit_status status = host_visit_run(&(struct host_visit){
        hosts, {.skip_toolchains = true}, .hear = hear_facts, .context = sweep});
    size_t kept = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        if (selected[i])
            hosts->items[kept++] = hosts->items[i];
        else
            host_release(&hosts->items[i]);
    }
    hosts->count = kept;
    return status;
}

static void describe_spared(struct buf *line, int64_t count, const char *kind) {
    if (count > 0)
        buf_printf(line, "; spared %lld %s job%s", (long long)count, kind, count == 1 ? "" : "s");
}

static bool hear_cleaned(size_t index, const json_t *news, const struct error *err, void *context) {
    const struct sweep *sweep = context;
    const char *host = sweep->hosts->items[index].name;
    if (!news) {
        output_host_error(host, err);
        return true;
    }
    json_int_t freed = json_get_int(news, "freed_bytes", 0);
    json_int_t live = json_get_int(news, "live_jobs", 0);
    json_int_t unfetched = json_get_int(news, "unfetched_jobs", 0);
    output_event(json_pack("{ss so sI sI sI}", "event", "clean", "host", json_text(host),
                           "freed_bytes", freed, "live_jobs", live, "unfetched_jobs", unfetched));
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "%s: removed %s", host, text_of_bytes((double)freed).text);
    describe_spared(&line, live, "live");
    describe_spared(&line, unfetched, "unfetched");
    if (!output_mode.quiet)
        output_result("%s", line.data);
    return false;
}

static enum exit_status run_clean(const struct invocation *call) {
    const struct clean_args *args = call->args;
    SCOPED(inventory) *inventory = NULL;
    AUTO_HOSTS struct host_list hosts = {0};
    bool by_arch = false;
    struct error err = {0};
    if (!inventory_load(args->inventory, &inventory, &err) ||
        !inventory_select(inventory, args->hosts, &hosts, &by_arch, &err))
        return output_error(&err);
    host_visit_warn(&hosts);
    enum exit_status released = on_demand_clean(args->hosts ? &hosts : NULL, args->unfetched);
    size_t selected = hosts.count;
    on_demand_pass_over(&hosts);
    if (selected && !hosts.count)
        return released;
    struct sweep sweep = {inventory, args->hosts, &hosts};
    enum exit_status reached = by_arch ? narrow_by_arch(&sweep, &hosts) : EXIT_DONE;
    if (!hosts.count) {
        error_set(&err, ERROR_USAGE, "no host has a GPU that '%s' selects", args->hosts);
        return reached == EXIT_DONE ? output_error(&err) : EXIT_NO_RESULT;
    }
    AUTO_JSON json_t *request =
        json_pack("{ss sb}", "request", "clean", "unfetched", args->unfetched);
    enum exit_status cleaned = host_visit_run(
        &(struct host_visit){&hosts,
                             {.skip_gpus = true, .skip_toolchains = true, .skip_survey = true},
                             request,
                             hear_cleaned,
                             &sweep});
    return cleaned ? cleaned : reached ? reached : released;
}

const struct command command_clean = {
    .name = "clean",
    .summary = "remove tunectl's files from hosts",
    .details =
        "Removes tunectl's payloads, uploaded files and compiled kernels from hosts. Live jobs,\n"
        "what they need, and jobs whose results were not fetched stay. So does the cache.\n"
        "Also releases the hosts on demand that a killed tunectl left running.\n\n"
        "  tunectl clean --hosts all",
    .flags = clean_flags,
    .args_bytes = sizeof(struct clean_args),
    .run = run_clean,
};
