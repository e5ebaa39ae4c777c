#include "cli/flags/flag_groups.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "fleet/link/link.h"
#include "fleet/query/host_query.h"
#include "model/device.h"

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

struct host_rows {
    const struct host_list *hosts;
    json_t *rows; /* for each host its facts, the message of its failure, or null if not selected */
};

static void emit_host(const struct host *host, const json_t *facts) {
    json_t *event = json_pack("{ss so so so sb}", "event", "host", "host", json_text(host->name),
                              "groups", strings_to_json(&host->groups), "vars",
                              host_shown_vars(host), "reached", facts != NULL);
    json_object_update_missing(event, (json_t *)facts);
    output_event(event);
}

static enum exit_status list_hosts(const struct host_selection *selection) {
    AUTO_TABLE struct table table = table_of("HOST|GROUPS", "ll");
    if (selection->by_arch)
        output_progress(
            "These hosts may match: an architecture is known only once they are reached.");
    for (size_t i = 0; i < selection->hosts.count; i++) {
        const struct host *host = &selection->hosts.items[i];
        AUTO_FREE char *groups = strings_join(&host->groups, ",");
        table_cell(&table, "%s", host->name);
        table_cell(&table, "%s", groups);
        if (output_mode.json)
            emit_host(host, NULL);
    }
    table_print(&table);
    return EXIT_DONE;
}

static void hear_host(void *context, size_t index, const json_t *facts,
                      const struct error *failure) {
    struct host_rows *heard = context;
    const struct host *host = &heard->hosts->items[index];
    emit_host(host, facts);
    if (!failure && json_get_bool(facts, "logout_kills"))
        output_warning("%s: " LINK_LOGOUT_WARNING, host->name);
    json_array_set_new(heard->rows, index,
                       failure ? json_text(failure->message) : json_share(facts));
}

static struct device device_at(const json_t *gpus, size_t index) {
    return device_of(json_object_get(json_array_get(gpus, index), "device"));
}

/* "2x NVIDIA H100 (sm_90), NVIDIA L4 (sm_89)" */
static void add_gpus_cell(struct table *table, const json_t *gpus) {
    AUTO_BUF struct buf text = {0};
    for (size_t first = 0, end = 0; first < json_array_size(gpus); first = end) {
        struct device device = device_at(gpus, first);
        end = first + 1;
        while (json_equal(device.description, device_at(gpus, end).description))
            end++;
        buf_puts(&text, first ? ", " : "");
        if (end - first > 1)
            buf_printf(&text, "%zux ", end - first);
        buf_printf(&text, "%.60s (%.20s)", *device.name ? device.name : "?",
                   *device.arch ? device.arch : "?");
    }
    table_cell(table, "%.200s", text.length ? text.data : "none");
}

static void add_compilers_cell(struct table *table, const json_t *toolchains) {
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < MIN(json_array_size(toolchains), 16); i++) {
        const json_t *toolchain = json_array_get(toolchains, i);
        AUTO_FREE char *name = xprintf("%.20s %.20s", json_get_text(toolchain, "name", "?"),
                                       json_get_text(toolchain, "version", "?"));
        strings_add_once(&names, name);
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
        table_blanks(table, strlen(table->alignment) - 2);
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

static enum exit_status reach_hosts(const struct host_selection *selection) {
    AUTO_JSON json_t *rows = json_array();
    for (size_t i = 0; i < selection->hosts.count; i++)
        json_array_append_new(rows, json_null());
    struct host_rows heard = {&selection->hosts, rows};
    enum exit_status status = host_query_facts(selection, hear_host, &heard, &output_listener);

    AUTO_TABLE struct table table =
        table_of("HOST|GPUS|DRIVER|COMPILERS|CORES|LOAD|GPU LOAD|NOTE", "llllrrrl");
    size_t selected = 0;
    for (size_t i = 0; i < selection->hosts.count; i++) {
        const json_t *row = json_array_get(rows, i);
        selected += json_is_object(row);
        if (!json_is_null(row))
            add_row(&table, selection->hosts.items[i].name, row);
    }
    table_print(&table);
    if (selected || status != EXIT_DONE)
        return selected || status != EXIT_PARTIAL ? status : EXIT_NO_RESULT;
    return output_failure(ERROR_USAGE, "`tunectl hosts` shows the GPUs of each",
                          "no host has a GPU that '%s' selects", selection->pattern);
}

static enum exit_status run_hosts(const struct invocation *call) {
    const struct hosts_args *args = call->args;
    AUTO_HOST_SELECTION struct host_selection selection = {0};
    struct error err = {0};
    bool selected = host_selection_make(args->inventory, call->operand, true, &selection, &err);
    output_warnings(&selection.hosts.warnings);
    if (!selected)
        return output_error(&err);
    if (args->list)
        return list_hosts(&selection);
    return host_selection_drop_on_demand(&selection, &output_listener) ? reach_hosts(&selection)
                                                                       : EXIT_DONE;
}

const struct command command_hosts = {
    .name = "hosts",
    .operands = "[PATTERN]",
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
