/* How a tuning ended, as events. */
#include "fleet/job/job_state.h"

#include "base/text.h"
#include "model/python/python_problem.h"

json_t *tuning_new_event(const struct tuning *tuning, const char *name) {
    return json_pack("{ss so so sO}", "event", name, "device",
                     json_text(json_get_text(tuning->device, "name", "")), "kernel",
                     json_text(tuning->task->problem->name), "shape", tuning->shape);
}

static bool field_is(const json_t *finish, const char *key, const char *text) {
    return text_equal(json_get_text(finish, key, ""), text);
}

/* A share that ends says nothing of the other shares, unless the spec or the reference is at
 * fault: it then leaves its configs untried, and a race without them could crown the wrong one. */
static bool decides(const struct part *part) {
    return part->finish && part_covers(part) &&
           (part->kind != PART_SHARED || field_is(part->finish, "kind", "spec") ||
            field_is(part->finish, "key", "verify") || field_is(part->finish, "end", "cached"));
}

static json_t *statuses_of(const struct tuning *tuning) {
    json_t *statuses = json_object();
    for (int status = 0; status < STATUS_COUNT; status++) {
        int64_t count = 0;
        for (size_t i = 0; i < tuning->part_count; i++)
            count += tuning->parts[i]->counts[status];
        if (count > 0)
            json_set_int(statuses, trial_status_name(status), count);
    }
    return statuses;
}

static json_t *hosts_of(const struct tuning *tuning) {
    AUTO_STRINGS struct strings names = {0};
    json_t *hosts = json_array();
    for (size_t i = 0; i < tuning->part_count; i++) {
        const char *name = tuning->parts[i]->order->member->host.name;
        if (!part_evaluated(tuning->parts[i]) || strings_contain(&names, name))
            continue;
        strings_add(&names, name);
        json_array_append_new(hosts, json_text(name));
    }
    return hosts;
}

static void tell_search(struct job *job, const struct tuning *tuning, const json_t *finish) {
    json_t *event = tuning_new_event(tuning, "search");
    static const char *const copied[] = {"end", "message", "hint", "kind"};
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_set_text(event, copied[i], json_get_text(finish, copied[i], NULL));
    json_set_text(event, "file", json_get_text(tuning->task->record, "path", NULL));
    json_set_text(event, "strategy", tuning->strategy[0] ? tuning->strategy : NULL);
    json_set_int(event, "evaluated", tuning_evaluated(tuning));
    json_set_int(event, "reused", tuning->reused);
    json_object_set_new(event, "statuses", statuses_of(tuning));
    json_object_set_new(event, "hosts", hosts_of(tuning));
    job_tell(job, event);
}

static void tell_spec_error(struct job *job, const struct tuning *tuning) {
    const json_t *record = tuning->task->record, *blame = json_object_get(record, "blame");
    const char *path = json_get_text(record, "path", "");
    const char *place = json_get_text(blame, json_get_text(tuning->finish, "key", ""),
                                      json_get_text(blame, "", ""));
    AUTO_FREE char *message = xprintf("%s%s", place, json_get_text(tuning->finish, "message", ""));
    job->bad_inputs++;
    if (job_is_news(job, path, message))
        job_tell(job, json_pack("{ss so so so}", "event", "spec_error", "file", json_text(path),
                                "message", json_text(message), "hint",
                                json_text(json_get_text(tuning->finish, "hint", ""))));
}

static json_t *best_of(struct job *job, struct tuning *tuning) {
    if (tuning->best)
        return TAKE(tuning->best);
    SCOPED(history) *history = NULL;
    return tuning_history(job, tuning, &history) ? history_best_event(history, tuning->cached)
                                                 : NULL;
}

static void tell_without_result(struct job *job, struct tuning *tuning, const json_t *finish) {
    tell_search(job, tuning, finish);
    json_t *best = best_of(job, tuning);
    if (!best)
        return;
    json_set_bool(best, "provisional", true);
    job_tell(job, best);
}

static void tell_outcome(struct job *job, struct tuning *tuning) {
    if (field_is(tuning->finish, "end", "failed") || field_is(tuning->finish, "end", "skipped")) {
        if (field_is(tuning->finish, "kind", "spec"))
            tell_spec_error(job, tuning);
        else
            tell_search(job, tuning, tuning->finish);
        return;
    }
    if (field_is(tuning->finish, "end", "unreached")) {
        tell_without_result(job, tuning, tuning->finish);
        return;
    }
    if (tuning->task->problem->kind->discovers_kernels)
        return; /* its kernels speak for it */
    json_t *best = best_of(job, tuning);
    if (best) {
        tuning->won = true;
        if (!tuning->cached)
            tell_search(job, tuning, tuning->finish);
        job_tell(job, best);
    } else if (!job->error.kind) {
        AUTO_JSON json_t *finish = json_pack(
            "{ss ss ss}", "end", "failed", "message", "the cache holds no config that works",
            "hint", tuning->cached || job->over ? "tune it again" : "allow it more time or trials");
        tell_search(job, tuning, finish);
    }
}

static void close_if_decided(struct job *job, struct tuning *tuning) {
    for (size_t i = 0; i < tuning->part_count && !tuning->finish; i++) {
        const struct part *part = tuning->parts[i];
        if (!decides(part))
            continue;
        tuning->finish = json_copy(part->finish);
        tuning->cached = field_is(part->finish, "end", "cached");
        if (tuning->task->problem->kind->discovers_kernels &&
            field_is(part->finish, "end", "budget"))
            json_set_text(tuning->finish, "end", "unreached"); /* it may call more kernels */
        if (part->kind == PART_RACE && !field_is(part->finish, "end", "failed"))
            json_object_del(tuning->finish, "message"); /* the race knows nothing of the search */
        job->changed = true;
    }
}

void tuning_review(struct job *job, struct tuning *tuning) {
    if (tuning->told)
        return;
    close_if_decided(job, tuning);
    baseline_keep_cached(tuning);
    if (!tuning->finish || !job->listener.hear || job->mode == JOB_PEEK)
        return;
    for (size_t i = 0; i < tuning->part_count; i++)
        if (assignment_is_replaying(tuning->parts[i]->order))
            return; /* its trials come first */
    if (!tuning_stop_storing(job, tuning))
        return;
    tuning->told = true;
    backlog_free(TAKE(tuning->backlog));
    map_release(&tuning->seen);
    tell_outcome(job, tuning);
    baseline_judge(job, tuning);
}

static void tell_plan(struct job *job, const struct tuning *tuning) {
    json_t *event = tuning_new_event(tuning, "plan"), *hosts = json_array();
    for (size_t i = 0; i < job->member_count; i++)
        if (member_serves(job, &job->members[i], tuning))
            json_array_append_new(hosts, json_text(job->members[i].host.name));
    json_object_set_new(event, "hosts", hosts);
    json_object_set_new(event, "configs",
                        tuning->size < 0x1p53 ? json_integer((json_int_t)tuning->size)
                                              : json_real(tuning->size));
    if (!tuning->task->problem->kind->has_spec)
        json_object_del(event, "configs"); /* only running it can tell */
    json_set_int(event, "reused", tuning->reused);
    job_tell(job, event);
}

void tuning_tell_unfinished(struct job *job, struct tuning *tuning) {
    if (job->mode == JOB_PLAN) {
        tell_plan(job, tuning);
        return;
    }
    AUTO_JSON json_t *finish =
        json_pack("{ss}", "end", job->cancelled ? "cancelled" : "unfinished");
    tell_without_result(job, tuning, finish);
}
