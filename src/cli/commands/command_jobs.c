#include "base/text.h"
#include "cli/command.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "fleet/job/job_store.h"
#include "run/run.h"

enum { CLOSED_JOBS_SHOWN = 10, NAMES_SHOWN = 3 };

static const struct flag jobs_flags[] = {
    {"all", 'a', FLAG_SWITCH, .help = "every finished job, not only the last ten"},
    {0},
};

static void add_names(struct table *table, const json_t *names) {
    AUTO_BUF struct buf text = {0};
    size_t count = json_array_size(names);
    for (size_t i = 0; i < MIN(count, NAMES_SHOWN); i++)
        buf_printf(&text, "%s%s", i ? "," : "", json_string_value(json_array_get(names, i)));
    if (count > NAMES_SHOWN)
        buf_printf(&text, " and %zu more", count - NAMES_SHOWN);
    table_cell(table, "%s", buf_text(&text));
}

static void add_wait(struct table *table, const json_t *view) {
    const json_t *waits = json_object_get(view, "waiting"), *first = json_array_get(waits, 0);
    AUTO_BUF struct buf text = {0};
    buf_puts(&text, json_get_text(first, "message", ""));
    if (first && json_array_size(json_object_get(view, "hosts")) > 1)
        buf_printf(&text, " on %s", json_get_text(first, "host", ""));
    if (json_array_size(waits) > 1)
        buf_printf(&text, ", and %zu more", json_array_size(waits) - 1);
    table_cell(table, "%s", buf_text(&text));
}

static void add_row(struct table *table, const json_t *view) {
    table_cell(table, "%s", json_get_text(view, "job", ""));
    table_cell(table, "%s", json_get_text(view, "name", ""));
    table_cell(table, "%s", json_get_text(view, "state", ""));
    table_cell(table, "%lld/%lld", (long long)json_get_int(view, "evaluated", 0),
               (long long)json_get_int(view, "planned", 0));
    table_age(table, json_get_real(view, "created", 0), " ago");
    add_names(table, json_object_get(view, "kernels"));
    add_names(table, json_object_get(view, "hosts"));
    add_wait(table, view);
}

static void say_why_unreachable(void *context, json_t *event) {
    (void)context;
    if (text_equal(json_get_text(event, "event", ""), "host_error"))
        output_detail("%s: %s", json_get_text(event, "host", ""),
                      json_get_text(event, "message", ""));
}

/* Gives how many there are. */
static size_t print_leases(void) {
    static const char *const uses[] = {"in use", "detached", "left running"};
    static const char *const remedies[] = {"its tunectl", "`tunectl wait` or `cancel`",
                                           "`tunectl clean`"};
    AUTO_LEASES struct lease_list leases = {0};
    lease_list_read(&leases);
    AUTO_TABLE struct table table = table_of("LEASE|HOST|STATE|STARTED|JOB|RELEASED BY", "lllrll");
    for (struct lease *lease = leases.items; lease < leases.items + leases.count; lease++) {
        enum lease_use use = lease_use_of(lease);
        table_cell(&table, "%s", lease->id.text);
        table_cell(&table, "%s", lease->host.name);
        table_cell(&table, "%s", uses[use]);
        table_age(&table, lease->created, " ago");
        table_cell(&table, "%s", lease->job ? lease->job : "");
        table_cell(&table, "%s", remedies[use]);
        output_event(json_pack("{ss ss so ss sf ss?}", "event", "lease", "lease", lease->id.text,
                               "host", json_text(lease->host.name), "state", uses[use], "created",
                               lease->created, "for_job", lease->job));
    }
    if (leases.count)
        output_summary("%s", "");
    table_print(&table);
    return leases.count;
}

static enum exit_status run(const struct invocation *call) {
    const bool *all = call->args;
    AUTO_STRINGS struct strings ids = {0};
    struct error err;
    if (!job_store_list(&ids, &err))
        return output_error(&err);

    /* All hosts are reached side by side, before any job is looked at. */
    SCOPED(fleet) *fleet = run_fleet_new(0, FLEET_NEEDS_NOTHING, &output_listener);
    AUTO_FREE struct job **jobs = xcalloc(ids.count + 1, sizeof *jobs);
    size_t closed = 0;
    for (size_t i = ids.count; i-- > 0;) {
        if (job_store_has_mark(ids.items[i], "closed") && ++closed > CLOSED_JOBS_SHOWN && !*all)
            continue;
        if (job_open(fleet, ids.items[i], &jobs[i], &err))
            job_reach(jobs[i]);
        else
            output_warning("%s", err.message);
    }

    AUTO_TABLE struct table table =
        table_of("JOB|NAME|STATE|CONFIGS|STARTED|KERNELS|HOSTS|WAITING FOR", "lllrrlll");
    for (size_t i = 0; i < ids.count; i++) {
        SCOPED(job) *job = jobs[i];
        if (!job)
            continue;
        json_t *view = job_peek(job, &(struct job_listener){say_why_unreachable, NULL});
        add_row(&table, view);
        output_event(view);
    }
    table_print(&table);
    if (!print_leases() && !ids.count)
        output_progress("there are no jobs");
    return EXIT_DONE;
}

const struct command command_jobs = {
    .name = "jobs",
    .summary = "list jobs and how far they are",
    .details =
        "Lists the jobs that were started from this account, and asks the hosts of unfinished\n"
        "ones how far they are. A job that is `ready` or `lost` needs `tunectl wait`.",
    .flags = jobs_flags,
    .args_bytes = sizeof(bool),
    .run = run,
};
