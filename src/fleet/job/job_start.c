#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "cache/writer.h"
#include "fleet/job/job_store.h"
#include "model/problem/identity.h"

#include <fcntl.h>

/* How long a host that does not answer may hold up a new job, for the sake of an old one. */
#define COLLECT_PATIENCE_MS 3000.0

static json_t *place_of(const struct spec *spec, const char *key) {
    struct error place = {.kind = ERROR_SPEC};
    spec_blame(spec, key, &place);
    return json_text(place.message);
}

static json_t *task_record(const struct spec *spec) {
    json_t *places = json_pack("{so}", "", place_of(spec, "")), *value = NULL;
    const char *key = NULL;
    json_object_foreach (spec->problem->document, key, value)
        json_object_set_new(places, key, place_of(spec, key));
    AUTO_JSON json_t *identity = identity_problem(spec->problem);
    return json_pack("{so ss sO sO so}", "path", json_text(spec->path), "hash",
                     json_digest(identity).hex, "problem", spec->problem->document, "local_paths",
                     spec->local_paths, "blame", places);
}

/* A problem's document with each source known by its code alone. */
static json_t *without_comments(const json_t *document) {
    json_t *copy = json_deep_copy(document), *file = NULL;
    const char *path = NULL;
    json_object_foreach (json_object_get(copy, "files"), path, file) {
        if (!json_object_get(file, "code"))
            continue;
        json_object_del(file, "sha256");
        json_object_del(file, "bytes");
    }
    return copy;
}

/* Equal for two checkouts of the same kernel and spec. */
static struct digest problem_digest(const struct problem *problem) {
    AUTO_JSON json_t *document = without_comments(problem->document);
    return json_digest(document);
}

/* All that a verdict is about, in whatever order the files were given. Takes `problems`. */
static struct digest question_digest(json_t *problems, const json_t *rejected,
                                     const json_t *baseline) {
    AUTO_JSON json_t *question = problems;
    for (size_t i = 0; i < json_array_size(rejected); i++) {
        const json_t *event = json_array_get(rejected, i);
        if (text_equal(json_get_text(event, "event", ""), "spec_error"))
            json_set_bool(question, json_digest(event).hex, false);
    }
    json_set_shared(question, "baseline", baseline);
    return json_digest(question);
}

struct digest job_request_question(const struct job_request *request) {
    json_t *problems = json_object();
    for (size_t i = 0; i < request->specs->count; i++)
        json_set_bool(problems, problem_digest(request->specs->items[i].problem).hex, true);
    return question_digest(problems, request->rejected, request->baseline);
}

static struct digest question_of(const struct job_state *state) {
    json_t *problems = json_object();
    for (size_t i = 0; i < state->task_count; i++)
        json_set_bool(problems, problem_digest(state->tasks[i].problem).hex, true);
    return question_digest(problems, state->rejected, state->settings.baseline);
}

/* Another machine, or another `tunectl_env` on it, may give another verdict. */
static struct digest gated_hosts_of(const struct job_request *request) {
    AUTO_JSON json_t *hosts = json_pack("[s?]", request->by_arch ? request->pattern : NULL);
    for (size_t i = 0; i < request->selected->count; i++)
        json_array_append_new(hosts, json_string(fleet_identify(&request->selected->items[i]).hex));
    return json_digest(hosts);
}

bool job_answers(const struct job *job, const struct job_request *request) {
    const struct job_settings *settings = &job->state.settings;
    SCOPED(cache) *cache = NULL;
    struct error ignored;
    if (!request->name || !text_equal(settings->name, request->name) ||
        !text_equal(settings->tag, request->tag) ||
        (request->baseline && !text_equal(settings->gated_hosts, gated_hosts_of(request).hex)))
        return false;
    return text_equal(question_of(&job->state).hex, job_request_question(request).hex) &&
           cache_open(request->cache_dir, &cache, &ignored) &&
           text_equal(settings->cache, cache_dir(cache));
}

/* Equal for two runs of the same command on the same files. */
static struct digest fingerprint_of(const struct job_state *state,
                                    const struct job_settings *settings) {
    AUTO_JSON json_t *parts = json_pack("[o]", job_settings_to_json(settings));
    for (size_t i = 0; i < state->task_count; i++) {
        json_array_append_new(parts, json_string(state->tasks[i].hash));
        json_array_append_new(parts, without_comments(state->tasks[i].problem->document));
    }
    for (size_t i = 0; i < state->host_count; i++)
        json_array_append_new(parts, json_string(fleet_identify(&state->hosts[i].host).hex));
    return json_digest(parts);
}

static struct job_settings settings_of(const struct job *job, const struct job_request *request) {
    AUTO_JSON json_t *options = options_to_json(&request->options);
    struct job_settings settings = {
        .name = request->name,
        .cache = cache_dir(job->cache),
        .tag = request->tag,
        .arch_pattern = request->by_arch ? request->pattern : NULL,
        .options_document = options,
        .baseline = request->baseline,
        .max_age_s = request->max_age_s,
        .retune = request->retune,
        .tied = request->tied,
    };
    struct digest fingerprint = fingerprint_of(&job->state, &settings);
    struct digest gated_hosts = request->baseline ? gated_hosts_of(request) : (struct digest){0};
    settings.fingerprint = fingerprint.hex;
    settings.gated_hosts = request->baseline ? gated_hosts.hex : NULL;
    settings.created = clock_unix_s();
    AUTO_JSON json_t *document = job_settings_to_json(&settings);
    return job_settings_from_json(document);
}

/* Two patterns of a shell may match one file. */
static bool has_task(const struct job_state *state, const struct problem *problem) {
    for (size_t i = 0; i < state->task_count; i++)
        if (json_equal(state->tasks[i].problem->document, problem->document))
            return true;
    return false;
}

static bool job_new(struct fleet *fleet, const struct job_request *request, struct job **out,
                    struct error *err) {
    SCOPED(job) *job = job_alloc(fleet, job_id_new().text);
    struct job_state *state = &job->state;
    job->request = request;
    state->rejected = request->rejected ? json_deep_copy(request->rejected) : json_array();
    for (size_t i = 0; i < request->hosts->count; i++)
        state_add_host(state, host_copy(&request->hosts->items[i]));
    for (size_t i = 0; i < request->specs->count; i++) {
        const struct spec *spec = &request->specs->items[i];
        AUTO_JSON json_t *record = task_record(spec);
        if (!has_task(state, spec->problem) && !state_add_task(state, record, err))
            return false;
    }
    if (!cache_open(request->cache_dir, &job->cache, err))
        return false;
    state->settings = settings_of(job, request);
    job_track(job);
    for (size_t i = 0; i < state->host_count; i++)
        job->hosts[i].remote = fleet_reach(fleet, &request->hosts->items[i]);
    *out = TAKE(job);
    return true;
}

static bool share_a_name(const struct job_state *a, const struct job_state *b) {
    return a->settings.name && text_equal(a->settings.name, b->settings.name);
}

static bool are_related(const struct job_state *a, const struct job_state *b) {
    for (size_t i = 0; text_equal(a->settings.cache, b->settings.cache) && i < a->task_count; i++)
        for (size_t j = 0; j < b->task_count; j++)
            if (text_equal(a->tasks[i].hash, b->tasks[j].hash))
                return true;
    return share_a_name(a, b);
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static bool waits_for_connections_only(const struct job *job) {
    for (size_t i = 0; i < job->state.assignment_count; i++) {
        const struct assignment *assignment = job->state.assignments[i];
        if (assignment_is_live(assignment) && host_is_up(job, assignment->host) &&
            (assignment->follow == FOLLOW_ASKED || assignment->seq < job->assignments[i].horizon))
            return false;
    }
    return true;
}

/* Stores what the job has left on the hosts that are being reached anyway. */
static void collect(struct job *job, int wake_fd, double deadline_ms) {
    job->only_reached = true;
    job_begin(job, JOB_FETCH, &(struct job_listener){0});
    while (job_step(job, wake_fd) && !is_readable(wake_fd))
        if (clock_ms() > deadline_ms && waits_for_connections_only(job))
            break;
    job->only_reached = false;
}

static bool may_join(const struct job *job, const struct job *earlier, enum job_mode mode) {
    if (earlier->state.over || earlier->cancelled)
        return false;
    if (share_a_name(&job->state, &earlier->state))
        return job_answers(earlier, job->request);
    return mode == JOB_ATTACH &&
           text_equal(job->state.settings.fingerprint, earlier->state.settings.fingerprint) &&
           text_equal(question_of(&job->state).hex, question_of(&earlier->state).hex);
}

/* Without a name, only a job that has lost its controller is taken up. One that a `wait` is about
 * to take over must not be retired, even if its hosts are idle. */
static bool is_joinable(const struct job *job, const struct job *earlier) {
    if (earlier->state.over || earlier->cancelled)
        return false;
    if (!job_drives(earlier))
        return share_a_name(&job->state, &earlier->state);
    return state_is_running(&earlier->state) || job_store_has_follower(earlier->state.id);
}

static void retire(const struct job *job, struct job *earlier, enum job_mode mode) {
    if (may_join(job, earlier, mode) && job_drives(earlier) && !state_is_running(&earlier->state))
        earlier->state.over = true; /* the new job does what it left undone */
    job_settle_record(earlier);
}

static struct job *join(struct job *earlier) {
    earlier->joined = true;
    for (size_t i = 0; i < earlier->state.tuning_count; i++)
        earlier->inherited += tuning_evaluated(earlier->state.tunings[i]);
    return earlier;
}

/* Gives the job to join, or NULL. That one is collected last, because it goes on following, and a
 * fleet's news reaches one job at a time. */
static struct job *collect_earlier(const struct job *job, enum job_mode mode, int wake_fd) {
    AUTO_STRINGS struct strings ids = {0};
    struct error ignored; /* a record that cannot be read is for `tunectl jobs` to report */
    if (!job_store_list(&ids, &ignored))
        return NULL;
    double deadline_ms = clock_ms() + COLLECT_PATIENCE_MS;
    SCOPED(job) *candidate = NULL;
    for (size_t i = ids.count; i-- > 0;) {
        SCOPED(job) *earlier = NULL;
        if (job_store_has_mark(ids.items[i], "closed") ||
            !job_open(job->fleet, ids.items[i], &earlier, &ignored) ||
            !are_related(&job->state, &earlier->state))
            continue;
        if (!candidate && may_join(job, earlier, mode)) {
            candidate = TAKE(earlier);
            continue;
        }
        collect(earlier, wake_fd, deadline_ms);
        retire(job, earlier, mode);
    }
    if (!candidate)
        return NULL;
    collect(candidate, wake_fd, deadline_ms);
    if (is_joinable(job, candidate))
        return join(TAKE(candidate));
    retire(job, candidate, mode);
    return NULL;
}

/* A job whose results are all cached needs no record, so a failure here only counts once there is
 * work to place: saving then fails again, with the cause. */
static void record_new(struct job *job) {
    struct error ignored;
    if (fs_make_dirs(job->dir, 0700, &ignored))
        job->lock_fd = job_store_try_lock(job->state.id);
    if (job->lock_fd < 0)
        job->lock_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    job_checkpoint(job);
}

bool job_start(struct fleet *fleet, const struct job_request *request, enum job_mode mode,
               int wake_fd, struct job **out, struct error *err) {
    SCOPED(job) *job = NULL;
    if (!job_new(fleet, request, &job, err))
        return false;
    if (mode == JOB_PLAN) {
        *out = TAKE(job);
        return true;
    }
    AUTO_CLOSE int name_lock = request->name ? job_store_lock_name(request->name) : -1;
    *out = collect_earlier(job, mode, wake_fd);
    if (!*out) {
        record_new(job);
        *out = TAKE(job);
    }
    if (request->baseline)
        job_store_mark_asked_here(job_id(*out));
    return true;
}
