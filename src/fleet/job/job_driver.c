#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/rng.h"
#include "base/text.h"
#include "cache/writer.h"
#include "fleet/job/job_store.h"

#include <stdio.h>
#include <sys/stat.h>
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
    snprintf(job->state.id, sizeof job->state.id, "%s", id);
    job->dir = job_store_path(id);
    job->fleet = fleet;
    job->lock_fd = job->follower_fd = -1;
    return job;
}

void job_track(struct job *job) {
    const struct job_state *state = &job->state;
    if (!job->hosts) {
        job->baseline = baseline_from_json(state->settings.baseline);
        job->hosts = xcalloc(state->host_count + 1, sizeof *job->hosts);
        job->views = xcalloc(state->host_count + 1, sizeof *job->views);
        for (size_t i = 0; i < state->host_count; i++)
            job->views[i].host = &state->hosts[i];
    }
    while (job->tracked_tunings < state->tuning_count)
        (void)APPEND(job->tunings, job->tracked_tunings);
    while (job->tracked_assignments < state->assignment_count)
        (void)APPEND(job->assignments, job->tracked_assignments);
}

void job_free(struct job *job) {
    if (!job)
        return;
    for (size_t i = 0; i < job->tracked_assignments; i++) {
        free(job->assignments[i].loss);
        json_decref(job->assignments[i].profile);
    }
    for (size_t i = 0; i < job->tracked_tunings; i++) {
        cache_writer_free(job->tunings[i].writer);
        json_decref(job->tunings[i].best);
        json_decref(job->tunings[i].crowned);
        json_decref(job->tunings[i].to_pass_on);
    }
    for (struct host_view *view = job->views; view && view->host; view++) {
        for (size_t i = 0; view->support && i < job->state.task_count; i++)
            json_decref(view->support[i].answer);
        free(view->support);
        free(view->devices);
    }
    free(job->assignments);
    free(job->tunings);
    free(job->views);
    free(job->hosts);
    free(job->baseline.winners);
    state_release(&job->state);
    map_release(&job->said);
    cache_free(job->cache);
    fd_close(&job->lock_fd);
    fd_close(&job->follower_fd);
    free(job->dir);
    free(job);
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
    struct job_state *state = &job->state;
    uint64_t stamp = record_stamp(job);
    if (state->settings.document && stamp == job->record_stamp)
        return true;
    job->record_stamp = stamp;
    AUTO_JSON json_t *record = NULL;
    if (!job_store_read(state->id, &record, err))
        return false;
    if (!state->settings.document && !state_read_request(state, record, err)) {
        err->kind = ERROR_SYSTEM;
        return error_wrap(err, "cannot read the record of job %s", state->id);
    }
    job->cancelled |= job_store_has_mark(state->id, "cancelled");
    bool is_whole = state_read_progress(state, record);
    job_track(job);
    if (is_whole)
        return true;
    error_set(err, ERROR_SYSTEM, "the record of job %s is damaged", state->id);
    return error_hint(err, "remove %s; what the cache holds stays", job->dir);
}

bool job_open(struct fleet *fleet, const char *id, struct job **out, struct error *err) {
    SCOPED(job) *job = job_alloc(fleet, id);
    if (!job_load(job, err))
        return false;
    *out = TAKE(job);
    return true;
}

static bool save(const struct job *job, bool durable, struct error *err) {
    AUTO_JSON json_t *record =
        state_to_json(&job->state, json_pack("{si}", "format", RECORD_FORMAT));
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, record);
    AUTO_FREE char *path = path_join(job->dir, "job.json");
    return (fs_make_dirs(job->dir, 0700, err) &&
            (durable ? fs_publish : fs_replace)(path, text.data, text.length, 0600, err)) ||
           error_wrap(err, "cannot record job %s", job->state.id);
}

bool job_checkpoint(struct job *job) {
    struct error err;
    for (size_t i = 0; i < job->state.tuning_count && !job->error.kind; i++)
        if (job->tunings[i].writer && !cache_writer_sync(job->tunings[i].writer, &err))
            job_break(job, &err);
    if (job->error.kind)
        return false;
    for (size_t i = 0; i < job->state.assignment_count; i++) {
        struct assignment *assignment = job->state.assignments[i];
        assignment->stored_seq = MAX(assignment->stored_seq, assignment->seq);
    }
    /* Once a host has work, the record is the only way back to it. */
    bool is_needed = job->state.assignment_count > 0;
    if (job_drives(job) && !save(job, is_needed, &err) && is_needed)
        job_break(job, &err);
    job->changed = false;
    return !job->error.kind;
}

void job_break(struct job *job, const struct error *err) {
    if (job->error.kind == ERROR_NONE)
        job->error = *err;
}

const char *job_id(const struct job *job) {
    return job->state.id;
}

bool job_was_joined(const struct job *job) {
    return job->joined;
}

bool job_drives(const struct job *job) {
    return job->lock_fd >= 0;
}

bool job_has_work_to_place(const struct job *job) {
    return job->duties.places && !job->state.over && !job->cancelled;
}

bool job_places_work(const struct job *job) {
    return job_drives(job) && job_has_work_to_place(job);
}

void job_tell(struct job *job, json_t *event) {
    if (job->listener.hear)
        job->listener.hear(job->listener.context, event);
    json_decref(event);
}

void job_note(struct job *job, const struct job_host *about, enum note_level level,
              const char *format, ...) {
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvprintf(format, args);
    va_end(args);
    json_t *note = json_pack("{ss ss}", "event", "note", "level", note_level_names[level]);
    json_set_text(note, "host", about ? about->host.name : NULL);
    json_set_text(note, "message", message);
    job_tell(job, note);
}

bool job_is_news(struct job *job, const char *subject, const char *message) {
    AUTO_FREE char *key = xprintf("%s\n%s", subject, message);
    return map_add_text(&job->said, key);
}

void job_tell_cache_warnings(struct job *job) {
    for (char *warning; job->cache && (warning = cache_take_warning(job->cache)); free(warning))
        if (!job->error.kind || !text_starts(warning, job->error.message))
            job_note(job, NULL, NOTE_WARNING, "%s", warning);
}

json_t *tuning_new_event(const struct job_tuning *tuning, const char *name) {
    return json_pack("{ss so so sO}", "event", name, "device", json_text(tuning->device.name),
                     "kernel", json_text(tuning->problem->name), "shape", tuning->shape);
}

json_t *assignment_wait_event(const struct assignment *assignment) {
    const struct assignment_wait *wait = &assignment->wait;
    json_t *event = json_pack("{ss so}", "event", wait->cause ? "waiting" : "resumed", "host",
                              json_text(assignment->host->host.name));
    if (!wait->cause)
        return event;
    json_set_text(event, "for", wait_cause_names[wait->cause]);
    json_set_text(event, "holder", wait->holder);
    if (wait->position)
        json_set_int(event, "position", wait->position);
    if (wait->until)
        json_set_int(event, "until", wait->until);
    json_set_text(event, "message", wait->message);
    return event;
}

struct link *host_link(const struct job *job, const struct job_host *host) {
    const struct connection *remote = job->hosts[host->index].remote;
    return remote ? remote->link : NULL;
}

bool host_is_up(const struct job *job, const struct job_host *host) {
    const struct link *link = host_link(job, host);
    return link && job->hosts[host->index].remote->facts && link_is_up(link);
}

void host_report(struct job *job, struct job_host *host, const struct error *err) {
    host->failure = *err;
    job->hosts[host->index].reported = job->changed = true;
    if (job_is_news(job, host->host.name, err->message))
        job_tell(job, host_error_event(host->host.name, err));
}

void host_fail(struct job *job, struct job_host *host, const struct error *err) {
    job->views[host->index].failed = job->reconsider = true;
    host_report(job, host, err);
}

void assignment_request(const struct job *job, const struct assignment *assignment,
                        const char *request, json_t *fields) {
    json_t *message = json_pack("{ss ss}", "request", request, "stream", assignment->stream);
    if (fields)
        json_object_update_new(message, fields);
    link_request(host_link(job, assignment->host), message);
}

void assignment_post(const struct job *job, const struct assignment *assignment,
                     struct message message) {
    assignment_request(job, assignment, "post",
                       json_pack("{so}", "message", message_to_json(&message)));
}
