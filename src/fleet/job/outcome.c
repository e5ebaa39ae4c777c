/* How a tuning ended, as public events. */
#include "fleet/job/job_driver.h"

static void tell_search(struct job *job, const struct job_tuning *tuning,
                        const struct finish *finish) {
    json_t *event = finish_to_json(finish, tuning_new_event(tuning, "search"));
    json_object_del(event, "key");
    if (!finish->cause.kind)
        json_object_del(event, "kind");
    json_set_text(event, "file", tuning->task->path);
    json_set_text(event, "strategy", tuning->strategy[0] ? tuning->strategy : NULL);
    json_set_int(event, "evaluated", tuning_evaluated(tuning));
    json_set_int(event, "reused", tuning->reused);
    json_t *statuses = json_object();
    for (int status = 0; status < STATUS_COUNT; status++) {
        int64_t count = 0;
        for (size_t i = 0; i < tuning->part_count; i++)
            count += tuning->parts[i]->counts[status];
        if (count > 0)
            json_set_int(statuses, trial_status_name(status), count);
    }
    json_object_set_new(event, "statuses", statuses);
    AUTO_STRINGS struct strings hosts = {0};
    for (size_t i = 0; i < tuning->part_count; i++)
        if (part_evaluated(tuning->parts[i]))
            strings_add_once(&hosts, tuning->parts[i]->assignment->host->host.name);
    json_object_set_new(event, "hosts", strings_to_json(&hosts));
    job_tell(job, event);
}

static void tell_spec_error(struct job *job, const struct job_tuning *tuning) {
    const struct job_task *task = tuning->task;
    const char *place = json_get_text(task->key_places, tuning->finish.key,
                                      json_get_text(task->key_places, "", ""));
    AUTO_FREE char *message = xprintf("%s%s", place, tuning->finish.cause.message);
    job->bad_inputs++;
    if (job_is_news(job, task->path, message))
        job_tell(job, json_pack("{ss so so so}", "event", "spec_error", "file",
                                json_text(task->path), "message", json_text(message), "hint",
                                json_text(tuning->finish.cause.hint)));
}

static json_t *best_of(struct job *job, struct job_tuning *tuning) {
    if (job->tunings[tuning->index].best)
        return TAKE(job->tunings[tuning->index].best);
    SCOPED(history) *history = NULL;
    return tuning_history(job, tuning, &history) ? history_best_event(history, tuning->cached)
                                                 : NULL;
}

static void tell_without_result(struct job *job, struct job_tuning *tuning,
                                const struct finish *finish) {
    tell_search(job, tuning, finish);
    json_t *best = best_of(job, tuning);
    if (!best)
        return;
    json_set_bool(best, "provisional", true);
    job_tell(job, best);
}

static void tell_winner(struct job *job, struct job_tuning *tuning) {
    json_t *best = best_of(job, tuning);
    if (best) {
        job->tunings[tuning->index].won = true;
        if (!tuning->cached)
            tell_search(job, tuning, &tuning->finish);
        job_tell(job, best);
    } else if (!job->error.kind) {
        struct finish finish = finish_of(END_FAILED, "the cache holds no config that works");
        error_format_hint(&finish.cause, tuning->cached || job->state.over
                                             ? "tune it again"
                                             : "allow it more time or trials");
        tell_search(job, tuning, &finish);
    }
}

void tuning_review(struct job *job, struct job_tuning *tuning) {
    const struct finish *finish = &tuning->finish;
    if (job->tunings[tuning->index].told)
        return;
    job->changed |= tuning_conclude(tuning);
    baseline_keep_cached(tuning);
    if (!finish->end || !job->listener.hear || !(job->duties.stores || job->duties.plans))
        return;
    for (size_t i = 0; i < tuning->part_count; i++) {
        const struct assignment *assignment = tuning->parts[i]->assignment;
        if (assignment_is_replaying(assignment) && host_link(job, assignment->host))
            return; /* its trials come first */
    }
    if (!tuning_stop_storing(job, tuning))
        return;
    job->tunings[tuning->index].told = true;
    backlog_free(TAKE(tuning->backlog));
    map_release(&tuning->seen);
    if (finish->cause.kind == ERROR_SPEC)
        tell_spec_error(job, tuning);
    else if (finish->end == END_FAILED || finish->end == END_SKIPPED)
        tell_search(job, tuning, finish);
    else if (finish->end == END_UNREACHED)
        tell_without_result(job, tuning, finish);
    else if (!tuning->problem->kind->discovers_kernels) /* else its kernels have the winners */
        tell_winner(job, tuning);
    baseline_judge(job, tuning);
}

static void tell_plan(struct job *job, const struct job_tuning *tuning) {
    json_t *event = tuning_new_event(tuning, "plan"), *hosts = json_array();
    for (size_t i = 0; i < job->state.host_count; i++)
        if (host_serves(&job->state, &job->views[i], tuning))
            json_array_append_new(hosts, json_text(job->state.hosts[i].host.name));
    json_object_set_new(event, "hosts", hosts);
    if (tuning->problem->kind->has_spec) /* else only running it can tell */
        json_object_set_new(event, "configs",
                            tuning->size < 0x1p53 ? json_integer((json_int_t)tuning->size)
                                                  : json_real(tuning->size));
    json_set_int(event, "reused", tuning->reused);
    job_tell(job, event);
}

void tuning_tell_unfinished(struct job *job, struct job_tuning *tuning) {
    if (job->duties.plans)
        tell_plan(job, tuning);
    else
        tell_without_result(job, tuning,
                            &(struct finish){job->cancelled ? END_CANCELLED : END_UNFINISHED});
}
