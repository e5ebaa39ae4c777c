#include "fleet/provision/provision.h"

#include "base/fs.h"
#include "base/text.h"
#include "fleet/job/job_store.h"
#include "fleet/link/launcher.h"

static const struct lease_kind *lease_kind_of(const struct lease *lease) {
    enum launcher launcher = LAUNCHER_PROVIDER;
    struct error ignored;
    return launcher_of(&lease->host, &launcher, &ignored) && launcher == LAUNCHER_KUBERNETES
               ? &kubernetes_leases
               : &provider_leases;
}

/* If it cannot be given back, it stays recorded. */
static bool end_lease(struct lease *lease, const struct listener *listener) {
    struct error err;
    lease->ended = true;
    if (lease->command.count && !lease_kind_of(lease)->give_back(lease, &err)) {
        error_wrap(&err, "lease %s may still be running", lease->id.text);
        error_hint(&err, "`tunectl clean` tries again; if you release it by hand, remove %s",
                   lease->dir);
        listener->host_error(lease->host.name, &err);
        return false;
    }
    fs_remove_tree(lease->dir);
    listener->progress("%s: released", lease->host.name);
    return true;
}

static void add_failure(struct provision *provision, const struct host *host,
                        const struct error *err) {
    json_t *event = json_pack("{ss so}", "event", "host_error", "host", json_text(host->name));
    json_set_error(event, err);
    json_array_append_new(provision->failures, event);
}

struct job *provision_find_job(struct fleet *fleet, const struct job_request *request) {
    const char *name = request->name;
    AUTO_LEASES struct lease_list leases = {0};
    lease_list_read(&leases);
    for (size_t i = 0; name && i < leases.count; i++) {
        const char *id = leases.items[i].job;
        SCOPED(job) *job = NULL;
        struct error ignored;
        if (!id || !text_equal(leases.items[i].name, name) || !job_store_is_unfinished(id) ||
            job_store_has_mark(id, "cancelled") || !job_open(fleet, id, &job, &ignored) ||
            !job_answers(job, request))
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
                      const struct host *host, struct provision *into) {
    struct error err;
    if (!launcher_is_on_demand(host)) {
        if (!launcher_spread(host, &into->hosts, &err))
            add_failure(into, host, &err);
    } else if (!is_wanted(request, host)) {
        into->listener->detail("%s: passed over, as its tunectl_arch is not one of --hosts",
                               host->name);
    } else if (mode == JOB_PLAN) {
        into->planned++;
        into->listener->progress(
            "%s: would be brought up; what it would tune is not known before that", host->name);
    } else if (!lease_new(host, request->name, mode == JOB_DETACH, &into->leases, &err)) {
        add_failure(into, host, &err);
    }
}

/* One step for every lease, so that all are asked for before any is waited for. */
static int bring_up(struct provision *provision, bool asks) {
    const struct listener *listener = provision->listener;
    for (size_t i = 0; i < provision->leases.count; i++) {
        struct lease *lease = &provision->leases.items[i];
        const struct lease_kind *kind = lease_kind_of(lease);
        struct error err;
        bool ok = lease->ended || (asks ? kind->ask(lease, listener, &err)
                                        : kind->await(lease, listener, &provision->hosts, &err));
        int signal = listener->take_signal();
        if (signal)
            return signal;
        if (!ok) {
            add_failure(provision, &lease->host, &err);
            end_lease(lease, listener);
        }
    }
    return 0;
}

int provision_acquire(struct provision *provision, const struct job_request *request,
                      enum job_mode mode) {
    provision->failures = request->rejected ? json_deep_copy(request->rejected) : json_array();
    for (size_t i = 0; i < request->hosts->count; i++)
        take_host(request, mode, &request->hosts->items[i], provision);
    provision->listener->catch_signals();
    int signal = bring_up(provision, true);
    signal = signal ? signal : bring_up(provision, false);
    if (signal)
        provision_assign(provision, NULL);
    return signal;
}

void provision_assign(struct provision *provision, const struct job *job) {
    for (size_t i = 0; i < provision->leases.count; i++) {
        struct lease *lease = &provision->leases.items[i];
        struct error err;
        if (lease->ended)
            continue;
        if (!job || job_was_joined(job)) {
            end_lease(lease, provision->listener);
            continue;
        }
        lease->job = job_id(job);
        if (!lease_save(lease, &err))
            provision->listener->warning("%s; `tunectl clean` must release %s", err.message,
                                         lease->host.name);
    }
    lease_list_release(&provision->leases); /* from here on, the job's driver stands for the lock */
}

void provision_release(struct provision *provision) {
    host_list_release(&provision->hosts);
    lease_list_release(&provision->leases);
    json_decref(provision->failures);
}

/* Hosts are kept while they work, or hold results that this machine could not store. */
static bool is_done_with_hosts(const struct job_summary *summary, enum job_mode mode,
                               bool signalled) {
    if (!summary->driven || mode == JOB_PLAN || (summary->error.kind && summary->running))
        return false;
    return summary->cancelled || (mode == JOB_ATTACH && !signalled) ||
           (!summary->running && (summary->error.kind || !summary->under_way));
}

bool provision_leave_job(const char *id, const struct job_summary *summary, enum job_mode mode,
                         bool signalled, const struct listener *listener) {
    AUTO_LEASES struct lease_list leases = {0};
    if (is_done_with_hosts(summary, mode, signalled))
        lease_list_read(&leases);
    bool ended = true;
    for (struct lease *lease = leases.items; lease < leases.items + leases.count; lease++)
        if (text_equal(lease->job, id) && lease_try_lock(lease))
            ended &= end_lease(lease, listener);
    return ended;
}

/* Stops the job and stores what its hosts have. False if this machine could not keep that. */
static bool cancel_and_store(const char *id, const struct listener *listener) {
    SCOPED(fleet) *fleet = fleet_new(&(struct link_options){
        listener->can_prompt(), .skip_gpus = true, .skip_toolchains = true, .skip_survey = true});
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
        listener->error(&summary.error);
    else if (summary.running)
        listener->warning("job %s was cancelled; %zu of its hosts did not answer, and any trials "
                          "that were only there are lost",
                          id, summary.running);
    else
        listener->progress("job %s was cancelled, and what its hosts held is stored", id);
    return !summary.error.kind;
}

static bool is_listed(const struct host_list *hosts, const struct lease *lease) {
    for (size_t i = 0; hosts && i < hosts->count; i++)
        if (text_equal(hosts->items[i].name, lease->host.name))
            return true;
    return !hosts;
}

bool provision_clean(const struct host_list *hosts, bool even_detached,
                     const struct listener *listener) {
    AUTO_LEASES struct lease_list leases = {0};
    lease_list_read(&leases);
    bool ended = true;
    for (struct lease *lease = leases.items; lease < leases.items + leases.count; lease++) {
        if (!is_listed(hosts, lease))
            continue;
        enum lease_use use = lease_use_of(lease);
        if (use == LEASE_IN_USE || (use == LEASE_DETACHED && !even_detached) ||
            !lease_try_lock(lease))
            listener->progress("%s: spared, because a job is using it", lease->host.name);
        else if (cancel_and_store(lease->job, listener) && end_lease(lease, listener))
            listener->event(json_pack("{ss ss so}", "event", "released", "lease", lease->id.text,
                                      "host", json_text(lease->host.name)));
        else
            ended = false;
    }
    return ended;
}
