/* A job's state as its record (docs/jobs.md). Lists only grow, so places in them serve as ids. */
#include "fleet/state/state.h"

#include "base/json_fields.h"
#include "base/text.h"

#include <stdio.h>

static const char *const kind_names[] = {"whole", "shared", "race", NULL};
static const char *const stage_names[] = {"sent", "running", "home", "released", NULL};

#define T struct job_settings
static const struct json_field settings_fields[] = {JSON_FIELD(T, name),
                                                    JSON_FIELD(T, cache),
                                                    JSON_FIELD(T, tag),
                                                    JSON_FIELD(T, arch_pattern),
                                                    JSON_FIELD(T, baseline),
                                                    JSON_NAMED("options", T, options_document),
                                                    JSON_FIELD(T, max_age_s),
                                                    JSON_FIELD(T, retune),
                                                    JSON_FIELD(T, tied),
                                                    JSON_FIELD(T, fingerprint),
                                                    JSON_FIELD(T, gated_hosts),
                                                    JSON_OPTIONAL(T, created),
                                                    {0}};
#undef T
#define T struct job_task
static const struct json_field task_fields[] = {JSON_FIELD(T, path),
                                                JSON_FIELD(T, hash),
                                                JSON_FIELD(T, local_paths),
                                                JSON_NAMED("blame", T, key_places),
                                                {0}};
#undef T
#define T struct job_host
static const struct json_field host_fields[] = {
    JSON_NAMED("enrolled", T, surveyed), JSON_FIELD(T, unselected), {0}};
#undef T
#define T struct job_tuning
static const struct json_field tuning_fields[] = {
    JSON_FIELD(T, cached),          JSON_FIELD(T, size),
    JSON_FIELD(T, reused),          JSON_OPTIONAL(T, overruled_parts),
    JSON_OPTIONAL(T, barred_count), {0}};
#undef T

json_t *job_settings_to_json(const struct job_settings *settings) {
    return json_fields_write(settings_fields, settings, json_object());
}

struct job_settings job_settings_from_json(const json_t *document) {
    struct job_settings settings = {json_share(document)};
    json_fields_read(settings_fields, document, &settings);
    settings.options = options_from_json(settings.options_document);
    return settings;
}

bool state_add_task(struct job_state *state, json_t *record, struct error *err) {
    struct job_task task = {.path = "", .hash = ""};
    if (!problem_new(json_object_get(record, "problem"), &task.problem, NULL, err))
        return false;
    task.record = json_incref(record);
    json_fields_read(task_fields, record, &task);
    *APPEND(state->tasks, state->task_count) = task;
    return true;
}

json_t *host_error_event(const char *name, const struct error *err) {
    json_t *event = json_pack("{ss so}", "event", "host_error", "host", json_text(name));
    json_set_error(event, err);
    return event;
}

static json_t *write_host(const struct job_state *state, const struct job_host *host) {
    json_t *json = json_pack("{so}", "host", host_to_json(&host->host));
    if (state->settings.arch_pattern && host->surveyed)
        json_object_set_new(json, "archs", strings_to_json(&host->archs));
    if (host->failure.kind)
        json_object_set_new(json, "failure", host_error_event(host->host.name, &host->failure));
    return json_fields_write(host_fields, host, json);
}

static json_t *write_finish(const struct finish *finish) {
    return finish->end ? finish_to_json(finish, json_object()) : NULL;
}

static json_t *write_tuning(const struct job_state *state, const struct job_tuning *tuning) {
    json_t *searched = json_copy(tuning->searched);
    json_set_shared(searched, "result", tuning->kept_result);
    json_t *json = json_pack(
        "{si sO sO sO sO* sO* so* so* sb so ss}", "task", (int)(tuning->task - state->tasks),
        "shape", tuning->shape, "device", tuning->device.description, "toolchain",
        tuning->toolchain, "conditions", tuning->conditions, "host_files", tuning->host_files,
        "finish", write_finish(&tuning->finish), "searched", searched, "any_compiler",
        tuning->any_compiler, "strategy", json_text(tuning->strategy), "only_race",
        search_end_names[tuning->only_race]);
    return json_fields_write(tuning_fields, tuning, json);
}

static json_t *write_part(const struct part *part) {
    json_t *counts = json_object();
    for (int status = 0; status < STATUS_COUNT; status++)
        if (part->counts[status])
            json_set_int(counts, trial_status_name(status), part->counts[status]);
    json_t *json = json_pack("{si ss so so so*}", "tuning", (int)part->tuning->place, "kind",
                             kind_names[part->kind], "share", share_to_json(&part->share), "counts",
                             counts, "finish", write_finish(&part->finish));
    if (part->tuning->found) {
        json_set_shared(json, "found", part->tuning->found->document);
        json_set_int(json, "reused", part->tuning->reused);
    }
    json_set_int(json, "quota", part->quota);
    json_set_int(json, "disturbed", part->disturbed);
    json_set_real(json, "left", part_left(part));
    return json;
}

static json_t *write_assignment(const struct assignment *assignment) {
    json_t *parts = json_array();
    for (size_t i = 0; i < assignment->part_count; i++)
        json_array_append_new(parts, write_part(assignment->parts[i]));
    return json_pack("{ss si ss sb sI sf sf so}", "stream", assignment->stream, "member",
                     (int)assignment->host->index, "state", stage_names[assignment->stage],
                     "abandoned", assignment->abandoned, "stored_seq",
                     (json_int_t)assignment->stored_seq, "seconds", assignment->seconds,
                     "not_before", assignment->not_before, "parts", parts);
}

/* Carries over what a later version wrote. The fields named last are ours, and may be absent. */
static void keep_unknown_fields(json_t *written, json_t *read) {
    for (size_t i = 0; i < json_array_size(written); i++)
        keep_unknown_fields(json_array_get(written, i), json_array_get(read, i));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (read, key, value) {
        json_t *own = json_object_get(written, key);
        if (own && text_is_any(key, "members tunings orders parts finish"))
            keep_unknown_fields(own, value);
        else if (!own && !text_is_any(key, "failure finish searched conditions message"))
            json_object_set(written, key, value);
    }
}

json_t *state_to_json(const struct job_state *state, json_t *record) {
    json_t *tasks = json_array(), *hosts = json_array();
    json_t *tunings = json_array(), *assignments = json_array();
    for (size_t i = 0; i < state->task_count; i++)
        json_array_append(tasks, state->tasks[i].record);
    for (size_t i = 0; i < state->host_count; i++)
        json_array_append_new(hosts, write_host(state, &state->hosts[i]));
    for (size_t i = 0; i < state->planned_count; i++)
        json_array_append_new(tunings, write_tuning(state, state->planned[i]));
    for (size_t i = 0; i < state->assignment_count; i++)
        json_array_append_new(assignments, write_assignment(state->assignments[i]));
    json_object_update_new(record, json_pack("{ss sO sb sb sO so so so so}", "job", state->id,
                                             "settings", state->settings.document, "gathered",
                                             state->all_surveyed, "over", state->over, "rejected",
                                             state->rejected, "tasks", tasks, "members", hosts,
                                             "tunings", tunings, "orders", assignments));
    keep_unknown_fields(record, state->record);
    return record;
}

static bool read_place(const json_t *json, const char *key, size_t count, size_t *out) {
    *out = (size_t)json_get_int(json, key, -1);
    return *out < count;
}

static struct finish read_finish(const json_t *json) {
    const json_t *finish = json_object_get(json, "finish");
    return finish ? finish_from_json(finish) : (struct finish){0};
}

static bool read_host(struct job_state *state, size_t index, const json_t *json) {
    if (index >= state->host_count)
        return false;
    struct job_host *host = &state->hosts[index];
    json_fields_read(host_fields, json, host);
    strings_release(&host->archs);
    strings_add_json(&host->archs, json_object_get(json, "archs"));
    host->failure.kind = ERROR_NONE;
    if (json_object_get(json, "failure"))
        json_get_error(json_object_get(json, "failure"), &host->failure);
    return true;
}

static bool read_tuning(struct job_state *state, size_t index, const json_t *json) {
    const json_t *shape = json_object_get(json, "shape"), *device = json_object_get(json, "device");
    const json_t *toolchain = json_object_get(json, "toolchain");
    size_t task = 0;
    if (!read_place(json, "task", state->task_count, &task) || !shape || !device || !toolchain)
        return false;
    if (index == state->planned_count)
        state_add_tuning(state, &state->tasks[task], shape, device, toolchain)->any_compiler = true;
    struct job_tuning *tuning = state->planned[index];
    if (tuning->any_compiler) {
        json_replace(&tuning->toolchain, toolchain);
        tuning->any_compiler = json_get_bool(json, "any_compiler");
    }
    if (!tuning->finish.end || json_get_int(json, "barred_count", 0) > tuning->barred_count)
        tuning->finish = read_finish(json);
    json_replace(&tuning->conditions, json_object_get(json, "conditions"));
    json_replace(&tuning->host_files, json_object_get(json, "host_files"));
    json_replace(&tuning->searched, json_object_get(json, "searched"));
    json_replace(&tuning->kept_result, json_object_get(tuning->searched, "result"));
    json_fields_read(tuning_fields, json, tuning);
    snprintf(tuning->strategy, sizeof tuning->strategy, "%s", json_get_text(json, "strategy", ""));
    tuning->only_race =
        name_index(search_end_names, json_get_text(json, "only_race", ""), END_NONE);
    return true;
}

static bool read_part(struct job_state *state, struct assignment *assignment, size_t index,
                      const json_t *json) {
    size_t place = 0;
    int kind = name_index(kind_names, json_get_text(json, "kind", ""), -1);
    if (kind < 0 || !read_place(json, "tuning", state->planned_count, &place))
        return false;
    json_t *found = json_object_get(json, "found");
    struct job_tuning *tuning =
        found ? state_find_tuning(state, state->planned[place], found) : state->planned[place];
    struct share share = {0};
    if (!tuning || !share_from_json(json_object_get(json, "share"), &share))
        return false;
    tuning->reused = json_get_int(json, "reused", tuning->reused);
    if (index == assignment->part_count)
        assignment_add_part(assignment, tuning, kind);
    struct part *part = assignment->parts[index];
    part->kind = kind;
    share_release(&part->share);
    part->share = share;
    part->quota = json_get_int(json, "quota", 0);
    part->disturbed = json_get_int(json, "disturbed", 0);
    part->planned = part->done + json_get_real(json, "left", 0);
    part->finish = read_finish(json);
    for (int status = 0; status < STATUS_COUNT; status++)
        part->counts[status] =
            json_get_int(json_object_get(json, "counts"), trial_status_name(status), 0);
    return true;
}

static bool read_assignment(struct job_state *state, size_t index, const json_t *json) {
    const char *stream = json_get_text(json, "stream", NULL);
    int stage = name_index(stage_names, json_get_text(json, "state", ""), -1);
    size_t host = 0;
    if (!stream || stage < 0 || !read_place(json, "member", state->host_count, &host))
        return false;
    if (index == state->assignment_count)
        state_add_assignment(state, &state->hosts[host], stream);
    struct assignment *assignment = state->assignments[index];
    assignment->abandoned = json_get_bool(json, "abandoned");
    assignment->not_before = json_get_real(json, "not_before", 0);
    if (assignment->ended && stage == ASSIGNMENT_RELEASED)
        assignment->stage = ASSIGNMENT_RELEASED;
    if (assignment->ended || assignment->follow == FOLLOW_ON)
        return true; /* the journal is ahead of the record */
    assignment->stage = stage;
    assignment->stored_seq = json_get_int(json, "stored_seq", 0);
    assignment->seconds = json_get_real(json, "seconds", 0);
    const json_t *parts = json_object_get(json, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!read_part(state, assignment, i, json_array_get(parts, i)))
            return false;
    return true;
}

static bool read_each(struct job_state *state, const char *key,
                      bool (*read)(struct job_state *, size_t, const json_t *)) {
    const json_t *list = json_object_get(state->record, key);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read(state, i, json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

bool state_read_request(struct job_state *state, const json_t *record, struct error *err) {
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach (json_object_get(record, "tasks"), i, item)
        if (!state_add_task(state, item, err))
            return false;
    json_array_foreach (json_object_get(record, "members"), i, item)
        if (!host_from_json(json_object_get(item, "host"),
                            &state_add_host(state, (struct host){0})->host, err))
            return false;
    state->settings = job_settings_from_json(json_object_get(record, "settings"));
    return true;
}

bool state_read_progress(struct job_state *state, const json_t *record) {
    json_replace(&state->record, record);
    json_replace(&state->rejected, json_object_get(record, "rejected"));
    state->all_surveyed = json_get_bool(record, "gathered");
    state->over = json_get_bool(record, "over");
    return state->settings.document && state->rejected && read_each(state, "members", read_host) &&
           read_each(state, "tunings", read_tuning) && read_each(state, "orders", read_assignment);
}
