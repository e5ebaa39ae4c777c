#include "base/text.h"
#include "cli/flags/inventory_flags.h"
#include "cli/host_visit.h"
#include "cli/on_demand.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "inventory/inventory.h"

#include <string.h>

struct hosts_args {
    const char *inventory;
    bool list;
};

static const struct flag hosts_flags[] = {
    {"list", 'l', FLAG_SWITCH, offsetof(struct hosts_args, list),
     .help = "only resolve the inventory; reach no host"},
    {.group = inventory_flags, .offset = offsetof(struct hosts_args, inventory)},
    {0},
};

struct survey {
    const struct inventory *inventory;
    const char *pattern;
    bool by_arch;
    struct host_list hosts;
    json_t *rows; /* for each host its facts, the message of its failure, or null if not selected */
};

static void emit_host(const struct host *host, const json_t *facts) {
    json_t *event = json_pack("{ss so s[] so sb}", "event", "host", "host", json_text(host->name),
                              "groups", "vars", host_shown_vars(host), "reached", facts != NULL);
    for (size_t i = 0; i < host->groups.count; i++)
        json_array_append_new(json_object_get(event, "groups"), json_text(host->groups.items[i]));
    json_object_update_missing(event, (json_t *)facts);
    output_event(event);
}

static enum exit_status list_hosts(const struct survey *survey) {
    AUTO_TABLE struct table table = {.alignment = "ll"};
    table_headings(&table, "HOST|GROUPS");
    if (survey->by_arch)
        output_progress(
            "These hosts may match: an architecture is known only once they are reached.");
    for (size_t i = 0; i < survey->hosts.count; i++) {
        const struct host *host = &survey->hosts.items[i];
        AUTO_FREE char *groups = strings_join(&host->groups, ",");
        table_cell(&table, "%s", host->name);
        table_cell(&table, "%s", groups);
        if (output_mode.json)
            emit_host(host, NULL);
    }
    if (!output_mode.quiet)
        table_print(&table);
    return EXIT_DONE;
}

static const json_t *device_at(const json_t *gpus, size_t index) {
    return json_object_get(json_array_get(gpus, index), "device");
}

/* Leaves in `facts` the GPUs that the pattern selects, and says whether it selects the host. */
static bool apply_archs(const struct survey *survey, const char *host, json_t *facts) {
    json_t *gpus = json_object_get(facts, "gpus");
    if (!json_array_size(gpus))
        return inventory_admits(survey->inventory, survey->pattern, host, "");
    for (size_t i = json_array_size(gpus); i-- > 0;)
        if (!inventory_admits(survey->inventory, survey->pattern, host,
                              json_get_text(device_at(gpus, i), "arch", "")))
            json_array_remove(gpus, i);
    return json_array_size(gpus);
}

static bool hear_host(size_t index, const json_t *answer, const struct error *err, void *context) {
    struct survey *survey = context;
    const struct host *host = &survey->hosts.items[index];
    AUTO_JSON json_t *facts = json_deep_copy(answer);
    if (facts && survey->by_arch && !apply_archs(survey, host->name, facts))
        return false;
    emit_host(host, facts);
    struct error cause = *err;
    const json_t *lack = json_object_get(facts, "no_workdir");
    lack = lack ? lack : json_object_get(facts, "no_node");
    if (facts && !lack) {
        if (json_get_bool(facts, "logout_kills"))
            output_warning("%s: " LINK_LOGOUT_WARNING, host->name);
        json_array_set(survey->rows, index, facts);
        return false;
    }
    if (facts)
        json_get_error(lack, &cause);
    output_host_error(host->name, &cause);
    json_array_set_new(survey->rows, index, json_text(cause.message));
    return true;
}

/* "2x NVIDIA H100 (sm_90), NVIDIA L4 (sm_89)" */
static void add_gpus_cell(struct table *table, const json_t *gpus) {
    AUTO_BUF struct buf text = {0};
    for (size_t first = 0, end = 0; first < json_array_size(gpus); first = end) {
        const json_t *device = device_at(gpus, first);
        end = first + 1;
        while (json_equal(device, device_at(gpus, end)))
            end++;
        buf_puts(&text, first ? ", " : "");
        if (end - first > 1)
            buf_printf(&text, "%zux ", end - first);
        buf_printf(&text, "%.60s (%.20s)", json_get_text(device, "name", "?"),
                   json_get_text(device, "arch", "?"));
    }
    table_cell(table, "%.200s", text.length ? text.data : "none");
}

static void add_compilers_cell(struct table *table, const json_t *toolchains) {
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < MIN(json_array_size(toolchains), 16); i++) {
        const json_t *toolchain = json_array_get(toolchains, i);
        AUTO_FREE char *name = xprintf("%.20s %.20s", json_get_text(toolchain, "name", "?"),
                                       json_get_text(toolchain, "version", "?"));
        if (!strings_contain(&names, name))
            strings_add(&names, name);
    }
    AUTO_FREE char *joined = strings_join(&names, ", ");
    table_cell(table, "%s", names.count ? joined : "none");
}

static void add_gpu_load_cell(struct table *table, const json_t *gpus) {
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *load = json_object_get(json_array_get(gpus, i), "load");
        if (json_object_get(load, "busy_percent"))
            buf_printf(&text, "%s%.0f%%", text.length ? " " : "",
                       json_get_real(load, "busy_percent", 0));
    }
    table_cell(table, "%.100s", buf_text(&text));
}

static void add_note_cell(struct table *table, const char *message) {
    enum { SHOWN_BYTES = 120 };
    size_t length = strcspn(message, "\n");
    length -= length && message[length - 1] == ':';
    table_cell(table, "%.*s", (int)MIN(length, SHOWN_BYTES), message);
}

static void add_row(struct table *table, const char *host, const json_t *row) {
    const json_t *gpus = json_object_get(row, "gpus");
    table_cell(table, "%s", host);
    if (json_is_string(row)) {
        for (size_t column = 2; column < strlen(table->alignment); column++)
            table_cell(table, "%s", "");
        add_note_cell(table, json_string_value(row));
        return;
    }
    add_gpus_cell(table, gpus);
    table_cell(table, "%.20s",
               json_get_text(json_object_get(json_array_get(gpus, 0), "conditions"), "driver", ""));
    add_compilers_cell(table, json_object_get(row, "toolchains"));
    table_cell(table, "%lld", (long long)json_get_int(row, "cores", 0));
    table_cell(table, "%.2f", json_get_real(row, "load", 0));
    add_gpu_load_cell(table, gpus);
    add_note_cell(table, json_get_text(json_object_get(row, "no_gpu"), "message", ""));
}

static enum exit_status reach_hosts(struct survey *survey) {
    AUTO_JSON json_t *rows = survey->rows = json_array();
    for (size_t i = 0; i < survey->hosts.count; i++)
        json_array_append_new(rows, json_null());
    enum exit_status status =
        host_visit_run(&(struct host_visit){&survey->hosts, .hear = hear_host, .context = survey});

    AUTO_TABLE struct table table = {.alignment = "llllrrrl"};
    table_headings(&table, "HOST|GPUS|DRIVER|COMPILERS|CORES|LOAD|GPU LOAD|NOTE");
    size_t selected = 0;
    for (size_t i = 0; i < survey->hosts.count; i++) {
        const json_t *row = json_array_get(rows, i);
        selected += json_is_object(row);
        if (!json_is_null(row))
            add_row(&table, survey->hosts.items[i].name, row);
    }
    if (!output_mode.quiet)
        table_print(&table);
    if (selected || status != EXIT_DONE)
        return selected || status != EXIT_PARTIAL ? status : EXIT_NO_RESULT;
    struct error err;
    error_set(&err, ERROR_USAGE, "no host has a GPU that '%s' selects", survey->pattern);
    error_hint(&err, "`tunectl hosts` shows the GPUs of each");
    return output_error(&err);
}

/* Without a pattern: the whole inventory, or this machine if there is none. */
static bool select_hosts(struct survey *survey, struct error *err) {
    const char *pattern = survey->pattern;
    if (!pattern && inventory_has_hosts(survey->inventory))
        pattern = "all";
    return inventory_select(survey->inventory, pattern, &survey->hosts, &survey->by_arch, err);
}

static enum exit_status run_hosts(const struct invocation *call) {
    const struct hosts_args *args = call->args;
    SCOPED(inventory) *inventory = NULL;
    struct error err = {0};
    if (!inventory_load(args->inventory, &inventory, &err))
        return output_error(&err);
    struct survey survey = {inventory, call->operands.count ? call->operands.items[0] : NULL};
    enum exit_status status;
    bool selected = select_hosts(&survey, &err);
    host_visit_warn(&survey.hosts);
    size_t listed = survey.hosts.count;
    if (!args->list)
        on_demand_pass_over(&survey.hosts);
    if (!selected)
        status = output_error(&err);
    else if (listed && !survey.hosts.count)
        status = EXIT_DONE;
    else
        status = args->list ? list_hosts(&survey) : reach_hosts(&survey);
    host_list_release(&survey.hosts);
    return status;
}

const struct command command_hosts = {
    .name = "hosts",
    .operands = "[PATTERN]",
    .max_operands = 1,
    .summary = "show each host's GPUs, driver, compilers and load",
    .details =
        "Reaches the hosts and shows their GPUs, driver, compilers and load, or why one is\n"
        "unfit. Without a pattern: the whole inventory, or this machine if there is none.\n\n"
        "  tunectl hosts me@gpubox\n"
        "  tunectl hosts -i fleet.ini sm100,sm120\n"
        "  tunectl hosts --list 'gpu:!busy'",
    .flags = hosts_flags,
    .args_bytes = sizeof(struct hosts_args),
    .run = run_hosts,
};
