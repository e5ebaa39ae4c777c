#include "base/text.h"
#include "cli/flags/flag_groups.h"
#include "cli/print/output.h"
#include "fleet/query/host_query.h"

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

static void describe_spared(struct buf *line, int64_t count, const char *kind) {
    if (count > 0)
        buf_printf(line, "; spared %lld %s job%s", (long long)count, kind, count == 1 ? "" : "s");
}

static void print_cleaned(void *context, size_t index, const json_t *news,
                          const struct error *failure) {
    if (failure)
        return;
    const char *host = ((const struct host_selection *)context)->hosts.items[index].name;
    json_int_t freed = json_get_int(news, "freed_bytes", 0),
               live = json_get_int(news, "live_jobs", 0);
    json_int_t unfetched = json_get_int(news, "unfetched_jobs", 0);
    output_event(json_pack("{ss so sI sI sI}", "event", "clean", "host", json_text(host),
                           "freed_bytes", freed, "live_jobs", live, "unfetched_jobs", unfetched));
    AUTO_BUF struct buf spared = {0};
    describe_spared(&spared, live, "live");
    describe_spared(&spared, unfetched, "unfetched");
    output_summary("%s: removed %s%s", host, text_of_bytes((double)freed).text, buf_text(&spared));
}

static enum exit_status run_clean(const struct invocation *call) {
    const struct clean_args *args = call->args;
    AUTO_HOST_SELECTION struct host_selection selection = {0};
    struct error err = {0};
    if (!host_selection_make(args->inventory, args->hosts, false, &selection, &err))
        return output_error(&err);
    output_warnings(&selection.hosts.warnings);
    return host_query_clean(&selection, args->unfetched, print_cleaned, &output_listener);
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
