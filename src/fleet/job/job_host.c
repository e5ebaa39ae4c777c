#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/text.h"
#include "protocol/host_files.h"

#include <math.h>

/* Bounds on how long the first hosts wait for the next one before work is shared out. */
#define MIN_PATIENCE_MS 300.0
#define MAX_PATIENCE_MS 2000.0
#define DETACHED_PATIENCE_MS 5000.0 /* nobody will be there to even things out later */

struct link *member_link(const struct member *member) {
    return member->remote ? member->remote->link : NULL;
}

bool member_is_up(const struct member *member) {
    return member_link(member) && member->remote->facts && link_is_up(member_link(member));
}

bool member_is_idle(const struct member *member) {
    return member->ready && !member->failed && member_is_up(member) &&
           (!member->order || member->order->state >= ORDER_HOME);
}

static const json_t *description_of(const struct job *job, const struct member *member,
                                    const struct task *task) {
    return json_array_get(member->descriptions, task - job->tasks);
}

static bool array_holds(const json_t *array, const json_t *value) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

/* Whether a host that is so described would build the tuning's code. */
static bool builds_alike(const json_t *description, const struct tuning *tuning) {
    return array_holds(json_object_get(description, "toolchains"),
                       tuning->adopter ? tuning->adopter : tuning->toolchain) &&
           host_files_agree(json_object_get(description, "files"), tuning->host_files);
}

static const json_t *unit_device(const json_t *unit) {
    return json_object_get(unit, "device");
}

/* The CPU or the selected GPUs, as the facts give them: whatever can run the task. */
static json_t *units_for(const struct member *member, const struct task *task) {
    json_t *units = json_array(), *facts = member->remote->facts;
    if (task->problem->language == LANGUAGE_C) {
        if (unit_device(json_object_get(facts, "cpu")))
            json_array_append(units, json_object_get(facts, "cpu"));
        return units;
    }
    size_t i = 0;
    json_t *gpu = NULL;
    json_array_foreach (json_object_get(facts, "gpus"), i, gpu)
        if (unit_device(gpu) &&
            (!member->archs ||
             array_holds(member->archs, json_object_get(unit_device(gpu), "arch"))))
            json_array_append(units, gpu);
    return units;
}

json_t *member_devices(const struct member *member, const struct tuning *tuning) {
    json_t *units = units_for(member, tuning->task);
    for (size_t i = json_array_size(units); i-- > 0;)
        if (!json_equal(unit_device(json_array_get(units, i)), tuning->device))
            json_array_remove(units, i);
    return units;
}

static bool has_failed_at(const struct member *member, const struct tuning *tuning) {
    for (size_t i = 0; i < tuning->part_count; i++)
        if (tuning->parts[i]->order->member == member &&
            text_equal(json_get_text(tuning->parts[i]->finish, "kind", ""), "host"))
            return true;
    return false;
}

bool member_serves(const struct job *job, const struct member *member,
                   const struct tuning *tuning) {
    if (tuning->found || !member->ready || member->failed || has_failed_at(member, tuning) ||
        !builds_alike(description_of(job, member, tuning->task), tuning))
        return false;
    AUTO_JSON json_t *devices = member_devices(member, tuning);
    return json_array_size(devices) > 0;
}

double member_budget_s(const struct job *job, const struct member *member) {
    double budget_s = json_get_real(job_options(job), "budget_s", 0), left_s = budget_s;
    if (budget_s <= 0)
        return INFINITY;
    for (size_t i = 0; i < job->order_count; i++)
        if (job->orders[i]->member == member)
            left_s -= job->orders[i]->seconds;
    return left_s < budget_s / 5 ? 0 : left_s; /* less would go on starting up */
}

void member_blame(struct job *job, struct member *member, const struct error *err) {
    json_decref(member->failure);
    member->failure =
        json_pack("{ss so so so}", "event", "host_error", "host", json_text(member->host.name),
                  "message", json_text(err->message), "hint", json_text(err->hint));
    json_set_text(member->failure, "kind", error_kind_name(err->kind));
    member->blamed = job->changed = true;
    if (job_is_news(job, member->host.name, err->message))
        job_tell(job, json_share(member->failure));
}

void member_fail(struct job *job, struct member *member, const struct error *err) {
    member->failed = job->reconsider = true;
    member_blame(job, member, err);
}

static void describe(struct job *job, struct member *member) {
    member->asked = true;
    member->descriptions = json_array();
    for (size_t i = 0; i < job->task_count; i++) {
        const struct problem *problem = job->tasks[i].problem;
        json_t *files =
            !problem->kind->has_spec
                ? NULL
                : cache_host_files(job->cache, problem, json_get_text(job->settings, "tag", NULL));
        json_array_append_new(member->descriptions, json_null());
        link_request(member_link(member),
                     json_pack("{ss sI sO so*}", "request", "describe", "id",
                               (json_int_t)job->first_describe_id + (json_int_t)i, "problem",
                               problem->document, "files", files));
    }
}

void member_hear_toolchains(struct job *job, struct member *member, const json_t *news) {
    size_t task = (size_t)(json_get_int(news, "id", -1) - job->first_describe_id);
    if (!json_is_null(json_array_get(member->descriptions, task)))
        return;
    json_array_set_new(member->descriptions, task, json_share(news));
    member->described++;
}

static void select_archs(struct job *job, struct member *member) {
    if (!json_object_get(job->settings, "arch_pattern"))
        return;
    const struct job_request *request = job->request;
    member->archs = json_array();
    size_t i = 0;
    json_t *gpu = NULL, *gpus = json_object_get(member->remote->facts, "gpus");
    json_array_foreach (request ? gpus : NULL, i, gpu) {
        const char *arch = json_get_text(unit_device(gpu), "arch", "");
        if (inventory_admits(request->inventory, request->pattern, host_listed_name(&member->host),
                             arch))
            json_array_append_new(member->archs, json_text(arch));
    }
    bool by_name =
        request && !json_array_size(gpus) &&
        inventory_admits(request->inventory, request->pattern, host_listed_name(&member->host), "");
    member->unselected = !json_array_size(member->archs) && !by_name;
    const json_t *unknown = json_object_get(member->remote->facts, "no_node");
    struct error err;
    if (member->unselected && unknown && !json_get_error(unknown, &err))
        member_blame(job, member, &err);
    else if (member->unselected)
        job_note(job, member, "detail", "has no GPU that --hosts selects");
}

/* The toolchain whose results the cache holds already, or NULL. */
static const json_t *cached_toolchain(struct job *job, const struct task *task,
                                      const json_t *device, const json_t *toolchains) {
    AUTO_JSON json_t *environments = NULL;
    struct error err;
    if (!cache_environments(job->cache, task->problem, json_get_text(job->settings, "tag", NULL),
                            &environments, &err))
        job_break(job, &err);
    for (size_t i = 0; i < json_array_size(toolchains); i++) {
        for (size_t j = 0; j < json_array_size(environments); j++) {
            const json_t *held = json_array_get(environments, j);
            if (json_equal(unit_device(held), device) &&
                json_equal(json_object_get(held, "toolchain"), json_array_get(toolchains, i)))
                return json_array_get(toolchains, i);
        }
    }
    return NULL;
}

/* Whether an equal host has made the tunings already. Their results may have been raced under this
 * host's driver, and not under that one's. */
static bool joins_tunings(struct job *job, const struct task *task, const json_t *unit,
                          const json_t *description) {
    const json_t *conditions = json_object_get(unit, "conditions");
    bool found = false;
    for (size_t i = 0; i < job->tuning_count; i++) {
        struct tuning *tuning = job->tunings[i];
        if (tuning->task != task || !json_equal(tuning->device, unit_device(unit)) ||
            !builds_alike(description, tuning))
            continue;
        found = true;
        if (tuning->finish || tuning->part_count || !conditions ||
            json_equal(tuning->conditions, conditions))
            continue;
        json_decref(tuning->conditions);
        tuning->conditions = json_share(conditions);
        tuning_consult(job, tuning);
    }
    return found;
}

static void add_tunings(struct job *job, const struct task *task, const json_t *unit,
                        const json_t *description) {
    const json_t *toolchains = json_object_get(description, "toolchains");
    const json_t *files = json_object_get(description, "files");
    const json_t *toolchain = json_array_size(toolchains) == 1
                                  ? json_array_get(toolchains, 0)
                                  : cached_toolchain(job, task, unit_device(unit), toolchains);
    for (size_t i = 0; i < json_array_size(task->problem->shapes) && !job->error.kind; i++) {
        struct tuning *tuning =
            tuning_add(job, task, json_array_get(task->problem->shapes, i), unit_device(unit),
                       toolchain ? toolchain : json_array_get(toolchains, 0));
        tuning->any_compiler = !toolchain;
        tuning->conditions = json_share(json_object_get(unit, "conditions"));
        tuning->host_files = json_object_size(files) ? json_share(files) : NULL;
        tuning_consult(job, tuning);
        for (size_t k = 0; k < json_array_size(toolchains); k++)
            tuning_adopt(job, tuning, json_array_get(toolchains, k),
                         json_get_real(description, "unchanged_s", 0));
    }
}

static void enrol_for(struct job *job, struct member *member, const struct task *task) {
    AUTO_JSON json_t *units = units_for(member, task);
    const json_t *description = description_of(job, member, task);
    if (!json_array_size(units) || !json_array_size(json_object_get(description, "toolchains"))) {
        struct error err;
        json_get_error(json_array_size(units) ? description
                                              : json_object_get(member->remote->facts, "no_gpu"),
                       &err);
        member_blame(job, member, &err);
        return;
    }
    for (size_t i = 0; i < json_array_size(units); i++)
        if (!joins_tunings(job, task, json_array_get(units, i), description))
            add_tunings(job, task, json_array_get(units, i), description);
}

static void enrol(struct job *job, struct member *member) {
    if (!member->enrolled)
        select_archs(job, member);
    member->ready = !member->unselected;
    for (size_t i = 0; member->ready && !member->enrolled && i < job->task_count; i++)
        enrol_for(job, member, &job->tasks[i]);
    member->enrolled = job->changed = true;

    job->arrived_at_ms = clock_ms();
    double took_ms = job->arrived_at_ms - member->remote->added_at_ms;
    job_note(job, member, "detail", "ready for work after %.0f ms", took_ms);
    job->patience_ms = job->mode == JOB_DETACH
                           ? DETACHED_PATIENCE_MS
                           : fmin(fmax(took_ms, MIN_PATIENCE_MS), MAX_PATIENCE_MS);
}

static bool is_needed(const struct job *job, const struct member *member) {
    if (!member->enrolled || (member->order && member->order->state < ORDER_HOME))
        return true;
    for (size_t i = 0; i < job->tuning_count; i++)
        if (!job->tunings[i]->finish)
            return true;
    return false;
}

static void review(struct job *job, struct member *member) {
    if (!member->remote || member->failed || member->unselected)
        return;
    if (!member_link(member)) {
        if (job->listener.hear && is_needed(job, member))
            member_fail(job, member, &member->remote->failure);
        return;
    }
    if (member->was_up != member_is_up(member))
        member->changed_at_ms = clock_ms();
    member->was_up = member_is_up(member);
    if (job->mode != JOB_PLAN && !(job_drives(job) && job_places_work(job)))
        return;
    if (!member->asked)
        describe(job, member);
    if (!member->ready && member->remote->facts && member->described == job->task_count)
        enrol(job, member);
}

static bool some_host_has(const struct job *job, const char *arch) {
    AUTO_JSON json_t *wanted = json_text(arch);
    for (size_t i = 0; i < job->member_count; i++)
        if (array_holds(job->members[i].archs, wanted))
            return true;
    return false;
}

static void check_arch_terms(struct job *job) {
    AUTO_STRINGS struct strings archs = {0};
    if (job->request && job->request->by_arch)
        inventory_pattern_archs(job->request->inventory, job->request->pattern, &archs);
    for (size_t i = 0; i < archs.count; i++) {
        if (some_host_has(job, archs.items[i]))
            continue;
        struct error err;
        error_set(&err, ERROR_USAGE, "no host that was reached has a GPU of architecture %s",
                  archs.items[i]);
        error_hint(&err, "`tunectl hosts all` shows each host's GPUs");
        json_t *event =
            json_pack("{ss so}", "event", "host_error", "host", json_text(archs.items[i]));
        json_set_error(event, &err);
        json_array_append(job->rejected, event);
        job->bad_inputs++;
        job_tell(job, event);
    }
}

void members_review(struct job *job) {
    bool gathered = true;
    for (size_t i = 0; i < job->member_count && !job->error.kind; i++) {
        review(job, &job->members[i]);
        gathered &= job->members[i].enrolled || job->members[i].failed;
    }
    if (gathered && !job->gathered && !job->error.kind) {
        job->gathered = job->changed = true;
        check_arch_terms(job);
    }
}

void member_release(struct member *member) {
    if (member->remote && member->remote->user == member)
        member->remote->user = NULL;
    host_release(&member->host);
    json_decref(member->archs);
    json_decref(member->failure);
    json_decref(member->descriptions);
}
