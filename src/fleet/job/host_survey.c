/* Learns what each host has and how it would build each task, and adds the tunings that follow. */
#include "fleet/job/job_driver.h"

#include "base/clock.h"

#include <math.h>

/* Bounds on how long the first hosts wait for the next one before work is shared out. */
#define MIN_PATIENCE_MS 300.0
#define MAX_PATIENCE_MS 2000.0
#define DETACHED_PATIENCE_MS 5000.0 /* nobody will be there to even things out later */

static void ask_for_descriptions(struct job *job, struct host_view *view) {
    view->support = xcalloc(job->state.task_count + 1, sizeof *view->support);
    for (size_t i = 0; i < job->state.task_count; i++) {
        const struct problem *problem = job->state.tasks[i].problem;
        json_t *files = problem->kind->has_spec
                            ? cache_host_files(job->cache, problem, job->state.settings.tag)
                            : NULL;
        link_request(host_link(job, view->host),
                     json_pack("{ss sI sO so*}", "request", "describe", "id",
                               (json_int_t)job->first_describe_id + (json_int_t)i, "problem",
                               problem->document, "files", files));
    }
}

void host_hear_description(struct job *job, const struct job_host *host, const json_t *news) {
    struct task_support *support = job->views[host->index].support;
    size_t task = (size_t)(json_get_int(news, "id", -1) - job->first_describe_id);
    if (!support || task >= job->state.task_count || support[task].answer)
        return;
    support[task] = (struct task_support){json_share(news), json_object_get(news, "toolchains"),
                                          json_object_get(news, "files"),
                                          json_get_real(news, "unchanged_s", 0)};
    job->hosts[host->index].described++;
}

static void read_device(struct host_view *view, const json_t *json) {
    const json_t *description = json_object_get(json, "device");
    if (description)
        *APPEND(view->devices, view->device_count) =
            (struct host_device){device_of(description), json_object_get(json, "id"),
                                 json_object_get(json, "conditions")};
}

/* Only the command that started the job has the inventory to ask. */
static bool admits(const struct job_request *request, const struct job_host *host,
                   const char *arch) {
    return request && inventory_admits(request->inventory, request->pattern,
                                       host_listed_name(&host->host), arch);
}

/* Drops the GPUs that --hosts does not select. */
static void select_gpus(struct job *job, struct job_host *host, const json_t *facts) {
    struct host_view *view = &job->views[host->index];
    size_t count = view->device_count;
    view->device_count = 0;
    for (size_t i = 0; i < count; i++) {
        const char *arch = view->devices[i].device.arch;
        if (!host->surveyed && admits(job->request, host, arch))
            strings_add_once(&host->archs, arch);
        if (strings_contain(&host->archs, arch))
            view->devices[view->device_count++] = view->devices[i];
    }
    if (host->surveyed)
        return;
    host->unselected = !host->archs.count && (count || !admits(job->request, host, ""));
    const json_t *unknown = json_object_get(facts, "no_node");
    struct error err;
    if (host->unselected && unknown && !json_get_error(unknown, &err))
        host_report(job, host, &err);
    else if (host->unselected)
        job_note(job, host, NOTE_DETAIL, "has no GPU that --hosts selects");
}

/* The toolchain whose results the cache holds already, or NULL. */
static const json_t *cached_toolchain(struct job *job, const struct job_task *task,
                                      const struct device *device, const json_t *toolchains) {
    AUTO_JSON json_t *environments = NULL;
    struct error err;
    if (!cache_environments(job->cache, task->problem, job->state.settings.tag, &environments,
                            &err))
        job_break(job, &err);
    for (size_t i = 0; i < json_array_size(toolchains); i++) {
        for (size_t j = 0; j < json_array_size(environments); j++) {
            const json_t *held = json_array_get(environments, j);
            if (json_equal(json_object_get(held, "device"), device->description) &&
                json_equal(json_object_get(held, "toolchain"), json_array_get(toolchains, i)))
                return json_array_get(toolchains, i);
        }
    }
    return NULL;
}

/* Whether an equal host has made the tunings already. Their results may have been raced under this
 * host's GPU driver, and not under that one's. */
static bool joins_tunings(struct job *job, const struct job_task *task,
                          const struct host_device *own, const struct task_support *support) {
    bool joins = false;
    for (size_t i = 0; i < job->state.planned_count; i++) {
        struct job_tuning *tuning = job->state.planned[i];
        if (tuning->task != task || !device_equal(&tuning->device, &own->device) ||
            !support_fits(support, tuning))
            continue;
        joins = true;
        if (tuning->finish.end || tuning->part_count || !own->conditions ||
            json_equal(tuning->conditions, own->conditions))
            continue;
        json_replace(&tuning->conditions, own->conditions);
        tuning_consult(job, tuning);
    }
    return joins;
}

static void add_tunings(struct job *job, const struct job_task *task, const struct host_device *own,
                        const struct task_support *support) {
    const json_t *toolchains = support->toolchains, *first = json_array_get(toolchains, 0);
    const json_t *toolchain = json_array_size(toolchains) == 1
                                  ? first
                                  : cached_toolchain(job, task, &own->device, toolchains);
    for (size_t i = 0; i < json_array_size(task->problem->shapes) && !job->error.kind; i++) {
        struct job_tuning *tuning =
            state_add_tuning(&job->state, task, json_array_get(task->problem->shapes, i),
                             own->device.description, toolchain ? toolchain : first);
        job_track(job);
        tuning->any_compiler = !toolchain;
        tuning->conditions = json_share(own->conditions);
        tuning->host_files = json_object_size(support->files) ? json_share(support->files) : NULL;
        tuning_consult(job, tuning);
        for (size_t k = 0; k < json_array_size(toolchains); k++)
            tuning_adopt(job, tuning, json_array_get(toolchains, k), support->unchanged_s);
    }
}

static void survey_for_task(struct job *job, struct job_host *host, size_t index,
                            const json_t *facts) {
    const struct job_task *task = &job->state.tasks[index];
    const struct host_view *view = &job->views[host->index];
    const struct task_support *support = &view->support[index];
    enum device_kind kind = task->problem->language == LANGUAGE_C ? DEVICE_CPU : DEVICE_GPU;
    bool has_device = false, has_toolchain = json_array_size(support->toolchains) > 0;
    for (size_t i = 0; i < view->device_count; i++) {
        if (view->devices[i].device.kind != kind)
            continue;
        has_device = true;
        if (has_toolchain && !joins_tunings(job, task, &view->devices[i], support))
            add_tunings(job, task, &view->devices[i], support);
    }
    if (has_device && has_toolchain)
        return;
    struct error err;
    json_get_error(has_device ? support->answer : json_object_get(facts, "no_gpu"), &err);
    host_report(job, host, &err);
}

static void survey(struct job *job, struct job_host *host, const struct connection *remote) {
    struct host_view *view = &job->views[host->index];
    const json_t *gpus = json_object_get(remote->facts, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++)
        read_device(view, json_array_get(gpus, i));
    if (job->state.settings.arch_pattern)
        select_gpus(job, host, remote->facts);
    read_device(view, json_object_get(remote->facts, "cpu"));
    view->ready = !host->unselected;
    for (size_t i = 0; view->ready && !host->surveyed && i < job->state.task_count; i++)
        survey_for_task(job, host, i, remote->facts);
    host->surveyed = job->changed = true;

    double now_ms = clock_ms(), took_ms = now_ms - remote->added_at_ms;
    job_note(job, host, NOTE_DETAIL, "ready for work after %.0f ms", took_ms);
    job->place_at_ms =
        now_ms + (job->duties.waits ? fmin(fmax(took_ms, MIN_PATIENCE_MS), MAX_PATIENCE_MS)
                                    : DETACHED_PATIENCE_MS);
}

static bool is_needed(const struct job_state *state, const struct job_host *host) {
    return !host->surveyed || (host->latest && host->latest->stage < ASSIGNMENT_FETCHED) ||
           state_has_open_tunings(state);
}

static void review(struct job *job, struct job_host *host) {
    struct host_view *view = &job->views[host->index];
    const struct host_session *session = &job->hosts[host->index];
    view->linked = host_link(job, host);
    if (view->up != host_is_up(job, host)) {
        view->up = !view->up;
        view->changed_at_ms = clock_ms();
    }
    if (!session->remote || view->failed || host->unselected)
        return;
    if (!view->linked && job->listener.hear && is_needed(&job->state, host))
        host_fail(job, host, &session->remote->failure);
    if (!view->linked || !(job->duties.plans || job_places_work(job)))
        return;
    if (!view->support)
        ask_for_descriptions(job, view);
    if (!view->ready && session->remote->facts && session->described == job->state.task_count)
        survey(job, host, session->remote);
}

static bool some_host_has(const struct job_state *state, const char *arch) {
    for (size_t i = 0; i < state->host_count; i++)
        if (strings_contain(&state->hosts[i].archs, arch))
            return true;
    return false;
}

static void check_arch_terms(struct job *job) {
    AUTO_STRINGS struct strings archs = {0};
    if (job->request && job->request->by_arch)
        inventory_pattern_archs(job->request->inventory, job->request->pattern, &archs);
    for (size_t i = 0; i < archs.count; i++) {
        if (some_host_has(&job->state, archs.items[i]))
            continue;
        struct error err;
        error_set(&err, ERROR_USAGE, "no host that was reached has a GPU of architecture %s",
                  archs.items[i]);
        error_hint(&err, "`tunectl hosts all` shows each host's GPUs");
        json_t *event = host_error_event(archs.items[i], &err);
        json_array_append(job->state.rejected, event);
        job->bad_inputs++;
        job_tell(job, event);
    }
}

void hosts_review(struct job *job) {
    struct job_state *state = &job->state;
    bool all_surveyed = true;
    for (size_t i = 0; i < state->host_count && !job->error.kind; i++) {
        review(job, &state->hosts[i]);
        all_surveyed &= state->hosts[i].surveyed || job->views[i].failed;
    }
    if (all_surveyed && !state->all_surveyed && !job->error.kind) {
        state->all_surveyed = job->changed = true;
        check_arch_terms(job);
    }
}
