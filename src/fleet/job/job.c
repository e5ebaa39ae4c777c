#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/rng.h"
#include "base/text.h"
#include "cache/store/layout.h"
#include "fleet/job/job_store.h"
#include "model/python/python_problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

struct job_id job_id_new(void) {
    struct job_id id;
    double now_s = clock_unix_s();
    time_t seconds = (time_t)now_s;
    struct tm utc;
    size_t length = strftime(id.text, sizeof id.text, "%Y%m%d-%H%M%S", gmtime_r(&seconds, &utc));
    /* The fraction of the second keeps ids in order; the rest keeps two users' apart. */
    snprintf(id.text + length, sizeof id.text - length, "-%02x%04x",
             (unsigned)((now_s - (double)seconds) * 256), (unsigned)(rng_entropy() & 0xffff));
    return id;
}

struct job *job_alloc(struct fleet *fleet, const char *id) {
    struct job *job = xcalloc(1, sizeof *job);
    snprintf(job->id.text, sizeof job->id.text, "%s", id);
    job->dir = job_store_path(id);
    job->fleet = fleet;
    job->lock_fd = job->follower_fd = -1;
    return job;
}

bool job_open(struct fleet *fleet, const char *id, struct job **out, struct error *err) {
    SCOPED(job) *job = job_alloc(fleet, id);
    if (!job_load(job, err))
        return false;
    *out = TAKE(job);
    return true;
}

void job_free(struct job *job) {
    if (!job)
        return;
    for (size_t i = 0; i < job->order_count; i++)
        assignment_free(job->orders[i]);
    for (size_t i = 0; i < job->tuning_count; i++)
        tuning_free(job->tunings[i]);
    for (size_t i = 0; i < job->member_count; i++)
        member_release(&job->members[i]);
    for (size_t i = 0; i < job->task_count; i++) {
        problem_free(job->tasks[i].problem);
        json_decref(job->tasks[i].record);
    }
    free(job->orders);
    free(job->tunings);
    free(job->planned);
    free(job->members);
    free(job->tasks);
    map_release(&job->streams);
    map_release(&job->said);
    cache_free(job->cache);
    json_decref(job->settings);
    json_decref(job->rejected);
    fd_close(&job->lock_fd);
    fd_close(&job->follower_fd);
    free(job->dir);
    free(job);
}

const char *job_id(const struct job *job) {
    return job->id.text;
}

bool job_was_joined(const struct job *job) {
    return job->joined;
}

bool job_drives(const struct job *job) {
    return job->lock_fd >= 0;
}

bool job_places_work(const struct job *job) {
    return (job->mode == JOB_ATTACH || job->mode == JOB_DETACH) && !job->over && !job->cancelled;
}

bool job_is_running(const struct job *job) {
    for (size_t i = 0; i < job->order_count; i++)
        if (assignment_is_live(job->orders[i]))
            return true;
    return false;
}

const json_t *job_options(const struct job *job) {
    return json_object_get(job->settings, "options");
}

void job_tell(struct job *job, json_t *event) {
    if (job->listener.hear)
        job->listener.hear(job->listener.context, event);
    json_decref(event);
}

void job_note(struct job *job, const struct member *about, const char *level, const char *format,
              ...) {
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = NULL;
    if (vasprintf(&message, format, args) < 0)
        abort();
    va_end(args);
    json_t *note = json_pack("{ss so}", "event", "note", "level", json_text(level));
    json_set_text(note, "host", about ? about->host.name : NULL);
    json_set_text(note, "message", message);
    job_tell(job, note);
}

void job_tell_cache_warnings(struct job *job) {
    for (char *warning; job->cache && (warning = cache_take_warning(job->cache)); free(warning))
        if (!job->error.kind || !text_starts(warning, job->error.message))
            job_note(job, NULL, "warning", "%s", warning);
}

void job_sync_remote(struct job *job, enum remote_direction direction, const char *url) {
    if (!url || !*url || !job->cache || !job->task_count)
        return;
    AUTO_STRINGS struct strings problems = {0};
    bool has_program = false;
    for (size_t i = 0; i < job->task_count; i++) {
        strings_add(&problems, name_of_problem(job->tasks[i].problem).text);
        has_program |= job->tasks[i].problem->kind->discovers_kernels;
    }
    for (size_t i = 0; i < job->tuning_count; i++)
        if (job->tunings[i]->found)
            strings_add(&problems, name_of_problem(job->tunings[i]->found->problem).text);
    struct remote_request request = {.url = url,
                                     .tag = json_get_text(job->settings, "tag", "default")};
    /* Which kernels a program calls is known only once it has run, so its pull takes them all. */
    if (direction == REMOTE_PUSH || !has_program)
        request.problems = &problems;
    size_t copied = remote_sync_briefly(job->cache, direction, &request);
    AUTO_FREE char *label = remote_label(url);
    job_note(job, NULL, "detail",
             direction == REMOTE_PULL ? "pulled %zu files from %s" : "pushed %zu files to %s",
             copied, label);
    job_tell_cache_warnings(job);
}

bool job_is_news(struct job *job, const char *subject, const char *message) {
    AUTO_FREE char *key = xprintf("%s\n%s", subject, message);
    if (map_get_text(&job->said, key, NULL))
        return false;
    map_put_text(&job->said, key, 0);
    return true;
}

void job_break(struct job *job, const struct error *err) {
    if (job->error.kind == ERROR_NONE)
        job->error = *err;
}

bool job_checkpoint(struct job *job) {
    struct error err;
    for (size_t i = 0; i < job->tuning_count && !job->error.kind; i++)
        if (job->tunings[i]->writer && !cache_writer_sync(job->tunings[i]->writer, &err))
            job_break(job, &err);
    if (job->error.kind)
        return false;
    for (size_t i = 0; i < job->order_count; i++)
        job->orders[i]->stored_seq = MAX(job->orders[i]->stored_seq, job->orders[i]->seq);
    /* Once a host has work, the record is the only way back to it. */
    if (job_drives(job) && !job_save(job, job->order_count > 0, &err) && job->order_count)
        job_break(job, &err);
    job->changed = false;
    return !job->error.kind;
}
