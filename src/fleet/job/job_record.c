/* A job's state as its record (docs/jobs.md). Lists only grow, so places in them serve as ids. */
#include "fleet/job/job_state.h"

#include "base/fs.h"
#include "base/rng.h"
#include "base/text.h"
#include "fleet/job/job_store.h"

#include <string.h>
#include <sys/stat.h>

static const char *const kind_names[] = {"whole", "shared", "race", NULL};
static const char *const state_names[] = {"sent", "running", "home", "released", NULL};

static json_t *member_to_json(const struct member *member) {
    json_t *json = json_pack("{so sb sb}", "host", host_to_json(&member->host), "enrolled",
                             member->enrolled, "unselected", member->unselected);
    json_set_shared(json, "archs", member->archs);
    json_set_shared(json, "failure", member->failure);
    return json;
}

static json_t *tuning_to_json(const struct job *job, const struct tuning *tuning) {
    json_t *json =
        json_pack("{si sO sO sO}", "task", (int)(tuning->task - job->tasks), "shape", tuning->shape,
                  "device", tuning->device, "toolchain", tuning->toolchain);
    json_set_shared(json, "conditions", tuning->conditions);
    json_set_shared(json, "host_files", tuning->host_files);
    json_set_shared(json, "finish", tuning->finish);
    json_set_bool(json, "any_compiler", tuning->any_compiler);
    json_set_bool(json, "cached", tuning->cached);
    json_set_real(json, "size", tuning->size);
    json_set_int(json, "reused", tuning->reused);
    json_set_text(json, "strategy", tuning->strategy);
    json_set_text(json, "only_race", tuning->only_race);
    json_set_shared(json, "searched", tuning->searched);
    return json;
}

static json_t *part_to_json(const struct part *part) {
    json_t *counts = json_object();
    for (int status = 0; status < STATUS_COUNT; status++)
        if (part->counts[status])
            json_set_int(counts, trial_status_name(status), part->counts[status]);
    json_t *json =
        json_pack("{si ss so so}", "tuning", (int)part->tuning->place, "kind",
                  kind_names[part->kind], "share", share_to_json(&part->share), "counts", counts);
    if (part->tuning->found) {
        json_set_shared(json, "found", part->tuning->found->problem->document);
        json_set_int(json, "reused", part->tuning->reused);
    }
    json_set_int(json, "quota", part->quota);
    json_set_int(json, "disturbed", part->disturbed);
    json_set_real(json, "left", part_left(part));
    json_set_shared(json, "finish", part->finish);
    return json;
}

static json_t *assignment_to_json(const struct job *job, const struct assignment *order) {
    json_t *parts = json_array();
    for (size_t i = 0; i < order->part_count; i++)
        json_array_append_new(parts, part_to_json(order->parts[i]));
    return json_pack("{ss si ss sb sI sf sf so}", "stream", order->stream, "member",
                     (int)(order->member - job->members), "state", state_names[order->state],
                     "abandoned", order->abandoned, "stored_seq", (json_int_t)order->stored_seq,
                     "seconds", order->seconds, "not_before", order->not_before, "parts", parts);
}

bool job_save(struct job *job, bool durable, struct error *err) {
    json_t *tasks = json_array(), *members = json_array();
    json_t *tunings = json_array(), *orders = json_array();
    for (size_t i = 0; i < job->task_count; i++)
        json_array_append(tasks, job->tasks[i].record);
    for (size_t i = 0; i < job->member_count; i++)
        json_array_append_new(members, member_to_json(&job->members[i]));
    for (size_t i = 0; i < job->planned_count; i++)
        json_array_append_new(tunings, tuning_to_json(job, job->planned[i]));
    for (size_t i = 0; i < job->order_count; i++)
        json_array_append_new(orders, assignment_to_json(job, job->orders[i]));
    AUTO_JSON json_t *record = json_pack(
        "{si ss sO sb sb sO so so so so}", "format", RECORD_FORMAT, "job", job->id.text, "settings",
        job->settings, "gathered", job->gathered, "over", job->over, "rejected", job->rejected,
        "tasks", tasks, "members", members, "tunings", tunings, "orders", orders);
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, record);
    AUTO_FREE char *path = path_join(job->dir, "job.json");
    return (fs_make_dirs(job->dir, 0700, err) &&
            (durable ? fs_publish : fs_replace)(path, text.data, text.length, 0600, err)) ||
           error_wrap(err, "cannot record job %s", job->id.text);
}

bool job_add_task(struct job *job, json_t *record, struct error *err) {
    struct problem *problem = NULL;
    if (!problem_new(json_object_get(record, "problem"), &problem, NULL, err))
        return false;
    *APPEND(job->tasks, job->task_count) = (struct task){json_incref(record), problem};
    return true;
}

static void take_field(json_t **field, const json_t *json, const char *key) {
    json_decref(*field);
    *field = json_share(json_object_get(json, key));
}

static bool read_place(const json_t *json, const char *key, size_t count, size_t *out) {
    *out = (size_t)json_get_int(json, key, -1);
    return *out < count;
}

static bool read_name(const json_t *json, const char *key, const char *const *names, int *out) {
    for (*out = 0; names[*out]; ++*out)
        if (text_equal(names[*out], json_get_text(json, key, NULL)))
            return true;
    return false;
}

static bool read_member(struct job *job, size_t index, const json_t *json) {
    if (index >= job->member_count)
        return false;
    struct member *member = &job->members[index];
    member->enrolled = json_get_bool(json, "enrolled");
    member->unselected = json_get_bool(json, "unselected");
    take_field(&member->archs, json, "archs");
    take_field(&member->failure, json, "failure");
    return true;
}

static bool read_tuning(struct job *job, size_t index, const json_t *json) {
    const json_t *shape = json_object_get(json, "shape"), *device = json_object_get(json, "device");
    const json_t *toolchain = json_object_get(json, "toolchain");
    size_t task = 0;
    if (!read_place(json, "task", job->task_count, &task) || !shape || !device || !toolchain)
        return false;
    if (index == job->planned_count)
        tuning_add(job, &job->tasks[task], shape, device, toolchain)->any_compiler = true;
    struct tuning *tuning = job->planned[index];
    if (tuning->any_compiler) {
        take_field(&tuning->toolchain, json, "toolchain");
        tuning->any_compiler = json_get_bool(json, "any_compiler");
    }
    if (!tuning->finish)
        take_field(&tuning->finish, json, "finish");
    take_field(&tuning->conditions, json, "conditions");
    take_field(&tuning->host_files, json, "host_files");
    take_field(&tuning->searched, json, "searched");
    tuning->cached = json_get_bool(json, "cached");
    tuning->size = json_get_real(json, "size", 0);
    tuning->reused = json_get_int(json, "reused", 0);
    snprintf(tuning->strategy, sizeof tuning->strategy, "%s", json_get_text(json, "strategy", ""));
    snprintf(tuning->only_race, sizeof tuning->only_race, "%s",
             json_get_text(json, "only_race", ""));
    return true;
}

static bool read_subject(struct job *job, const json_t *part, struct tuning **out) {
    size_t place = 0;
    json_t *found = json_object_get(part, "found");
    struct error ignored;
    if (!read_place(part, "tuning", job->planned_count, &place))
        return false;
    *out = job->planned[place];
    if (found && !tuning_find(job, job->planned[place], found, out, &ignored))
        return false;
    (*out)->reused = json_get_int(part, "reused", (*out)->reused);
    return true;
}

static bool read_part(struct job *job, struct assignment *order, size_t index, const json_t *json) {
    struct tuning *tuning = NULL;
    int kind = 0;
    struct share share = {0};
    if (!read_subject(job, json, &tuning) || !read_name(json, "kind", kind_names, &kind) ||
        !share_from_json(json_object_get(json, "share"), &share))
        return false;
    if (index == order->part_count)
        assignment_add_part(order, tuning, kind);
    struct part *part = order->parts[index];
    part->kind = kind;
    share_release(&part->share);
    part->share = share;
    part->quota = json_get_int(json, "quota", 0);
    part->disturbed = json_get_int(json, "disturbed", 0);
    part->planned = part->done + json_get_real(json, "left", 0);
    take_field(&part->finish, json, "finish");
    for (int status = 0; status < STATUS_COUNT; status++)
        part->counts[status] =
            json_get_int(json_object_get(json, "counts"), trial_status_name(status), 0);
    return true;
}

static bool read_order(struct job *job, size_t index, const json_t *json) {
    const char *stream = json_get_text(json, "stream", NULL);
    size_t member = 0;
    int state = 0;
    if (!stream || !read_place(json, "member", job->member_count, &member) ||
        !read_name(json, "state", state_names, &state))
        return false;
    if (index == job->order_count)
        assignment_add(job, &job->members[member], stream);
    struct assignment *order = job->orders[index];
    order->abandoned = json_get_bool(json, "abandoned");
    order->not_before = json_get_real(json, "not_before", 0);
    if (order->ended && state == ORDER_RELEASED)
        order->state = ORDER_RELEASED;
    if (order->ended || order->follow == FOLLOW_ON)
        return true; /* the journal itself is the better witness */
    order->state = state;
    order->stored_seq = json_get_int(json, "stored_seq", 0);
    order->seconds = json_get_real(json, "seconds", 0);
    const json_t *parts = json_object_get(json, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!read_part(job, order, i, json_array_get(parts, i)))
            return false;
    return true;
}

static bool read_each(struct job *job, const json_t *record, const char *key,
                      bool (*read)(struct job *, size_t, const json_t *)) {
    const json_t *list = json_object_get(record, key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read(job, i, json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

/* What never changes once the job has started. */
static bool read_request(struct job *job, const json_t *record, struct error *err) {
    const json_t *tasks = json_object_get(record, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++)
        if (!job_add_task(job, json_array_get(tasks, i), err))
            return false;
    const json_t *members = json_object_get(record, "members");
    for (size_t i = 0; i < json_array_size(members); i++)
        if (!host_from_json(json_object_get(json_array_get(members, i), "host"),
                            &APPEND(job->members, job->member_count)->host, err))
            return false;
    take_field(&job->settings, record, "settings");
    return true;
}

/* Differs for each version of the record, since each is a new file. */
static uint64_t record_stamp(const struct job *job) {
    AUTO_FREE char *path = path_join(job->dir, "job.json");
    struct stat file = {0};
    if (stat(path, &file) != 0)
        return job->record_stamp;
    return rng_mix(file.st_ino) ^ rng_mix(file.st_mtim.tv_sec * 1000000000 + file.st_mtim.tv_nsec) ^
           (uint64_t)file.st_size;
}

bool job_load(struct job *job, struct error *err) {
    uint64_t stamp = record_stamp(job);
    if (job->settings && stamp == job->record_stamp)
        return true;
    job->record_stamp = stamp;
    AUTO_JSON json_t *record = NULL;
    if (!job_store_read(job->id.text, &record, err))
        return false;
    if (!job->settings && !read_request(job, record, err)) {
        err->kind = ERROR_SYSTEM;
        return error_wrap(err, "cannot read the record of job %s", job->id.text);
    }
    take_field(&job->rejected, record, "rejected");
    job->gathered = json_get_bool(record, "gathered");
    job->over = json_get_bool(record, "over");
    job->cancelled |= job_store_has_mark(job->id.text, "cancelled");
    if (job->settings && job->rejected && read_each(job, record, "members", read_member) &&
        read_each(job, record, "tunings", read_tuning) &&
        read_each(job, record, "orders", read_order))
        return true;
    error_set(err, ERROR_SYSTEM, "the record of job %s is damaged", job->id.text);
    return error_hint(err, "remove %s; what the cache holds stays", job->dir);
}
