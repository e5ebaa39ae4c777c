/* How a tuning ended, as public events. */
#include "fleet/job/job_driver.h"

#include "cache/history/failures.h"

static void tell_search(struct job *job, struct job_tuning *tuning, const struct finish *finish) {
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
    SCOPED(history) *history = NULL;
    if (tuning->part_count && tuning_history(job, tuning, &history))
        history_explain_wrong(history, event);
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
        json_replace(&job->tunings[tuning->index].crowned, json_object_get(best, "config"));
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

static bool has_raced(const struct job_tuning *tuning) {
    enum search_end end = tuning->finish.end;
    return end && end != END_FAILED && end != END_SKIPPED && end != END_UNREACHED &&
           end != END_CANCELLED;
}

static struct job_tuning *placed_as(const struct job *job, const struct job_tuning *tuning) {
    return job->state.planned[tuning->place];
}

/* A host that crowns a barred config all the same is asked again only if more have been barred. */
static void reopen_if_barred(struct job *job, struct job_tuning *tuning) {
    struct job_tuning *placed = placed_as(job, tuning);
    SCOPED(history) *history = NULL;
    if (!has_raced(tuning) ||
        !(has_raced(placed) || placed->overruled_parts == (int64_t)placed->part_count) ||
        !tuning_history(job, tuning, &history) || !history_winner_is_barred(history))
        return;
    size_t barred_count = json_array_size(history_barred(history));
    if ((int64_t)barred_count <= tuning->barred_count)
        return;
    tuning_reopen(tuning, history_effort(history), barred_count);
    if (placed->finish.end) { /* only another run of its program can reach a found kernel */
        tuning_reopen(placed, &(struct effort){.end = END_EXHAUSTED},
                      (size_t)placed->barred_count + 1);
        json_replace(&placed->searched, NULL);
    }
    job->changed = job->reconsider = true;
}

/* What has just ended may have found that the winner of another shape, or its own, is unsteady. */
static void reopen_barred(struct job *job, struct job_tuning *ended) {
    SCOPED(history) *history = NULL;
    if (!job_places_work(job) || ended->found || !ended->part_count)
        return;
    if (!ended->problem->kind->discovers_kernels &&
        !(tuning_history(job, ended, &history) && history_barred(history)))
        return;
    for (size_t i = 0; i < job->state.tuning_count; i++) {
        struct job_tuning *other = job->state.tunings[i];
        if (other->task == ended->task && device_equal(&other->device, &ended->device) &&
            !other->problem->kind->discovers_kernels)
            reopen_if_barred(job, other);
    }
}

/* Takes back what was told of a tuning that was opened again, here or by the driving process. */
static void withdraw(struct job *job, const struct job_tuning *tuning) {
    struct tuning_session *session = &job->tunings[tuning->index];
    if (session->crowned) {
        json_t *event = tuning_new_event(tuning, "withdrawn");
        json_object_set_new(event, "config", TAKE(session->crowned));
        job_tell(job, event);
    }
    json_decref(TAKE(session->best));
    session->told = session->won = session->is_hidden = false;
    session->told_at_barred = tuning->barred_count;
}

void tuning_review(struct job *job, struct job_tuning *tuning) {
    const struct finish *finish = &tuning->finish;
    struct tuning_session *session = &job->tunings[tuning->index];
    if (session->told_at_barred != tuning->barred_count)
        withdraw(job, tuning);
    if (session->told)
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
    tuning_keep_refusal(job, tuning);
    if (!tuning_stop_storing(job, tuning))
        return;
    reopen_barred(job, tuning);
    if (!finish->end)
        return;
    session->told = true;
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
    if (!session->judged)
        baseline_judge(job, tuning);
    session->judged = true;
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
