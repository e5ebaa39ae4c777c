#include "cli/on_demand.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/attend.h"
#include "cli/interrupts.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "fleet/job/job_store.h"
#include "fleet/link/launcher.h"

static void tell(const struct lease *lease, const char *message) {
    output_progress("%s: %s", lease->host.name, message);
}

static bool end(struct lease *lease) {
    struct error err;
    bool ended = lease_end(lease, &err);
    if (ended)
        tell(lease, "released");
    else
        output_host_error(lease->host.name, &err);
    json_set_bool(lease->record, "spent", true);
    return ended;
}

static bool is_spent(const struct lease *lease) {
    return json_get_bool(lease->record, "spent");
}

static void add_failure(struct on_demand *demand, const struct host *host,
                        const struct error *err) {
    json_t *event = json_pack("{ss so}", "event", "host_error", "host", json_text(host->name));
    json_set_error(event, err);
    json_array_append_new(demand->failures, event);
}

struct job *on_demand_job_for(struct fleet *fleet, const struct job_request *request) {
    const char *name = request->name;
    AUTO_LEASES struct lease_list leases = {0};
    lease_list_read(&leases);
    for (size_t i = 0; name && i < leases.count; i++) {
        const char *id = lease_job(&leases.items[i]);
        SCOPED(job) *job = NULL;
        struct error ignored;
        if (!id || !text_equal(json_get_text(leases.items[i].record, "name", NULL), name) ||
            !job_store_is_unfinished(id) || job_store_has_mark(id, "cancelled") ||
            !job_open(fleet, id, &job, &ignored) || !job_answers(job, request))
            continue;
        if (request->baseline)
            job_store_mark_asked_here(id);
        return TAKE(job);
    }
    return NULL;
}

/* Renting a machine only to see whether it has the right GPU would be a costly surprise. */
static bool is_wanted(const struct job_request *request, const struct host *host) {
    return !request->by_arch || inventory_admits(request->inventory, request->pattern, host->name,
                                                 json_get_text(host->vars, "tunectl_arch", ""));
}

static void take_host(const struct job_request *request, enum job_mode mode,
                      const struct host *host, struct on_demand *into) {
    struct error err;
    if (!launcher_is_on_demand(host)) {
        if (!launcher_spread(host, &into->hosts, &err))
            add_failure(into, host, &err);
    } else if (!is_wanted(request, host)) {
        output_detail("%s: passed over, as its tunectl_arch is not one of --hosts", host->name);
    } else if (mode == JOB_PLAN) {
        into->foretold++;
        output_progress("%s: would be brought up; what it would tune is not known before that",
                        host->name);
    } else if (!lease_new(host, request->name, mode == JOB_DETACH, &into->leases, &err)) {
        add_failure(into, host, &err);
    }
}

/* All are asked for before any is waited for. */
static int bring_up(struct on_demand *demand, bool asks) {
    struct lease_watch watch = {interrupts_catch(), tell};
    for (size_t i = 0; i < demand->leases.count; i++) {
        struct lease *lease = &demand->leases.items[i];
        const struct lease_kind *kind = lease_kind_of(lease);
        struct error err;
        bool ok = is_spent(lease) || (asks ? kind->ask(lease, &watch, &err)
                                           : kind->await(lease, &watch, &demand->hosts, &err));
        int signal = interrupts_take();
        if (signal)
            return signal;
        if (!ok) {
            add_failure(demand, &lease->host, &err);
            end(lease);
        }
    }
    return 0;
}

int on_demand_get(const struct job_request *request, enum job_mode mode, struct on_demand *into) {
    into->failures = request->rejected ? json_deep_copy(request->rejected) : json_array();
    for (size_t i = 0; i < request->hosts->count; i++)
        take_host(request, mode, &request->hosts->items[i], into);
    int signal = bring_up(into, true);
    signal = signal ? signal : bring_up(into, false);
    if (signal)
        on_demand_assign(into, NULL);
    return signal;
}

void on_demand_assign(struct on_demand *demand, const struct job *job) {
    for (size_t i = 0; i < demand->leases.count; i++) {
        struct lease *lease = &demand->leases.items[i];
        struct error err;
        if (is_spent(lease))
            continue;
        if (!job || job_was_joined(job)) {
            end(lease);
            continue;
        }
        json_set_text(lease->record, "job", job_id(job));
        if (!lease_save(lease, &err))
            output_warning("%s; `tunectl clean` must release %s", err.message, lease->host.name);
    }
    lease_list_release(&demand->leases); /* from here on, the job's driver stands for the lock */
}

void on_demand_release(struct on_demand *demand) {
    host_list_release(&demand->hosts);
    lease_list_release(&demand->leases);
    json_decref(demand->failures);
}

bool on_demand_end_for_job(const char *id) {
    AUTO_LEASES struct lease_list leases = {0};
    lease_list_read(&leases);
    bool ended = true;
    for (struct lease *lease = leases.items; lease < leases.items + leases.count; lease++)
        if (text_equal(lease_job(lease), id) && lease_try_lock(lease))
            ended &= end(lease);
    return ended;
}

void on_demand_pass_over(struct host_list *hosts) {
    size_t kept = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        if (!launcher_is_on_demand(&hosts->items[i])) {
            hosts->items[kept++] = hosts->items[i];
            continue;
        }
        output_progress("%s: exists only while a job uses it", hosts->items[i].name);
        host_release(&hosts->items[i]);
    }
    hosts->count = kept;
}

enum lease_use { LEASE_IN_USE, LEASE_DETACHED, LEASE_LEFT };

/* Only a lease without a job is locked for this, so as not to get in the way of a job's driver. */
static enum lease_use use_of(struct lease *lease) {
    const char *job = lease_job(lease);
    if (job ? job_store_has_mark(job, "job.json") && job_store_has_driver(job)
            : !lease_try_lock(lease))
        return LEASE_IN_USE;
    bool awaited = job && json_get_bool(lease->record, "detached") && job_store_is_unfinished(job);
    return awaited ? LEASE_DETACHED : LEASE_LEFT;
}

size_t on_demand_list(void) {
    static const char *const uses[] = {"in use", "detached", "left running"};
    static const char *const remedies[] = {"its tunectl", "`tunectl wait` or `cancel`",
                                           "`tunectl clean`"};
    AUTO_LEASES struct lease_list leases = {0};
    lease_list_read(&leases);
    AUTO_TABLE struct table table = {.alignment = "lllrll"};
    table_headings(&table, "LEASE|HOST|STATE|STARTED|JOB|RELEASED BY");
    for (struct lease *lease = leases.items; lease < leases.items + leases.count; lease++) {
        enum lease_use use = use_of(lease);
        double created = json_get_real(lease->record, "created", 0);
        table_cell(&table, "%s", lease->id.text);
        table_cell(&table, "%s", lease->host.name);
        table_cell(&table, "%s", uses[use]);
        table_age(&table, created, " ago");
        table_cell(&table, "%s", lease_job(lease) ? lease_job(lease) : "");
        table_cell(&table, "%s", remedies[use]);
        output_event(json_pack("{ss ss so ss sf ss?}", "event", "lease", "lease", lease->id.text,
                               "host", json_text(lease->host.name), "state", uses[use], "created",
                               created, "for_job", lease_job(lease)));
    }
    if (leases.count && !output_mode.quiet) {
        output_result("%s", "");
        table_print(&table);
    }
    return leases.count;
}

/* Stops the job and stores what its hosts have. False if this machine could not keep that. */
static bool bring_home(const char *id) {
    SCOPED(fleet) *fleet = attend_fleet(&(struct connection_request){0}, FLEET_NEEDS_NOTHING);
    SCOPED(job) *job = NULL;
    struct error err;
    if (!id || !job_store_is_unfinished(id) || !job_open(fleet, id, &job, &err))
        return true;
    job_begin(job, JOB_ATTACH, &(struct job_listener){0});
    job_cancel(job);
    while (job_step(job, -1))
        continue;
    struct job_summary summary;
    job_leave(job, &summary);
    if (summary.error.kind)
        output_error(&summary.error);
    else if (summary.running)
        output_warning("job %s was cancelled; %zu of its hosts did not answer, and any trials "
                       "that were only there are lost",
                       id, summary.running);
    else
        output_progress("job %s was cancelled, and what its hosts held is stored", id);
    return !summary.error.kind;
}

static bool is_listed(const struct host_list *hosts, const struct lease *lease) {
    for (size_t i = 0; hosts && i < hosts->count; i++)
        if (text_equal(hosts->items[i].name, lease->host.name))
            return true;
    return !hosts;
}

enum exit_status on_demand_clean(const struct host_list *hosts, bool even_detached) {
    AUTO_LEASES struct lease_list leases = {0};
    lease_list_read(&leases);
    enum exit_status status = EXIT_DONE;
    for (struct lease *lease = leases.items; lease < leases.items + leases.count; lease++) {
        if (!is_listed(hosts, lease))
            continue;
        enum lease_use use = use_of(lease);
        if (use == LEASE_IN_USE || (use == LEASE_DETACHED && !even_detached) ||
            !lease_try_lock(lease))
            tell(lease, "spared, because a job is using it");
        else if (bring_home(lease_job(lease)) && end(lease))
            output_event(json_pack("{ss ss so}", "event", "released", "lease", lease->id.text,
                                   "host", json_text(lease->host.name)));
        else
            status = EXIT_PARTIAL;
    }
    return status;
}
