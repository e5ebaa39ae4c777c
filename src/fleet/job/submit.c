/* From assignments to the orders and blobs that hosts are sent (docs/protocol.md). */
#include "fleet/job/job_driver.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>

enum { MAX_KEPT_SOURCE_BYTES = 64 << 20 };

/* Hosts that share a search leave the rest of the budget to the race that follows. */
#define SHARED_BUDGET_FRACTION 0.9
#define LEAST_BUDGET_S 1e-3 /* to a host, 0 is no limit */

/* What the cache has to say of a tuning. It is the same for all its hosts. */
struct prior_work {
    bool is_loaded;
    struct digest known, warm; /* blobs; "" where there is none */
    json_t *supersedes, *barred, *rejudge;
    double result_at, not_before;
};

static char *blob_path(const struct job *job, const char *sha256) {
    return xprintf("%s/blobs/%s", job->dir, sha256);
}

/* Blobs wait in files, so that a long list costs no memory however many hosts get it. */
static struct digest keep_blob(struct job *job, const struct buf *content) {
    if (!content->length)
        return (struct digest){0};
    struct digest digest = sha256_of(content->data, content->length);
    AUTO_FREE char *path = blob_path(job, digest.hex);
    struct error err;
    if (!fs_exists(path) && !fs_replace(path, content->data, content->length, 0600, &err))
        job_break(job, &err);
    return digest;
}

struct known_file {
    FILE *stream;
    struct sha256 hash;
};

static bool write_known(void *context, json_t *trial) {
    struct known_file *file = context;
    AUTO_BUF struct buf line = {0};
    json_append_line(&line, trial);
    sha256_add(&file->hash, line.data, line.length);
    return fwrite(line.data, line.length, 1, file->stream) == 1;
}

/* As keep_blob(), for a list that may be too long to hold. */
static void keep_known(struct job *job, struct job_tuning *tuning, const struct history *history,
                       struct prior_work *prior) {
    AUTO_FREE char *draft = blob_path(job, "draft");
    struct known_file file = {fopen(draft, "we")};
    if (file.stream) {
        sha256_init(&file.hash);
        if (tuning->problem->kind->discovers_kernels)
            prior->not_before =
                fmax(prior->not_before, program_visit_known(job, tuning, write_known, &file));
        else
            tuning_visit_known(job, tuning, history, write_known, &file);
        bool empty = !file.hash.length, failed = ferror(file.stream);
        struct digest digest = sha256_finish(&file.hash);
        AUTO_FREE char *path = blob_path(job, digest.hex);
        prior->known = empty ? (struct digest){0} : digest;
        if (fclose(file.stream) == 0 && !failed && rename(draft, path) == 0)
            return;
    }
    struct error err;
    error_format_errno(&err, "cannot write '%s'", draft);
    job_break(job, &err);
}

static void load_prior_work(struct job *job, const struct part *part, struct prior_work *prior) {
    struct job_tuning *tuning = part->tuning;
    const struct options *options = &job->state.settings.options;
    SCOPED(history) *history = NULL;
    prior->is_loaded = true;
    if (!tuning_history(job, tuning, &history))
        return;
    prior->not_before = history_not_before(history);
    prior->supersedes = history_result_ids(history);
    prior->barred = json_share(history_barred(history));
    AUTO_JSON json_t *unjudged = history_unjudged(history);
    prior->rejudge = json_array_size(unjudged) ? TAKE(unjudged) : NULL;
    prior->result_at = options->budget_s > 0 ? history_result_at(history) : 0;
    keep_known(job, tuning, history, prior);
    AUTO_BUF struct buf warm = {0};
    struct cache_key key = tuning_key(job, tuning);
    bool may_use_model = !options->strategy || text_is_any(options->strategy, "auto model");
    if (part->kind != PART_RACE && may_use_model && tuning->problem->kind->has_spec)
        history_write_warm(job->cache, &key, tuning->shape, &warm);
    prior->warm = keep_blob(job, &warm);
}

/* Later orders need the sources as they were, and the user goes on editing. */
static void keep_sources(struct job *job, const struct job_task *task) {
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (json_object_get(task->problem->document, "files"), name, file) {
        AUTO_BUF struct buf content = {0};
        struct error ignored;
        if (json_object_get(file, "code") && fs_read(json_get_text(task->local_paths, name, ""),
                                                     MAX_KEPT_SOURCE_BYTES, &content, &ignored))
            keep_blob(job, &content);
    }
}

static void offer_files(const struct job *job, const struct job_task *task, struct link *link) {
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (json_object_get(task->problem->document, "files"), name, file) {
        const char *sha256 = json_get_text(file, "sha256", "");
        AUTO_FREE char *kept = blob_path(job, sha256);
        link_offer_file(link, sha256,
                        fs_exists(kept) ? kept : json_get_text(task->local_paths, name, ""));
    }
}

/* Gives its name, or NULL if there is none. */
static const char *offer_blob(const struct job *job, const struct job_host *host,
                              const struct digest *blob) {
    if (!*blob->hex)
        return NULL;
    AUTO_FREE char *path = blob_path(job, blob->hex);
    link_offer_file(host_link(job, host), blob->hex, path);
    return blob->hex;
}

/* The array `owner` keeps the JSON values that are made for it. */
static struct ordered_tuning write_part(const struct job *job, const struct part *part,
                                        const struct prior_work *prior, json_t *owner) {
    const struct job_tuning *tuning = part->tuning;
    const struct host_view *view = &job->views[part->assignment->host->index];
    json_t *ids = json_array();
    json_array_append_new(owner, ids);
    struct ordered_tuning ordered = {
        .id = (int64_t)part->id,
        .device = tuning->device,
        .shape = tuning->shape,
        .ids = ids,
        .supersedes = prior->supersedes,
        .compiler = tuning->any_compiler ? tuning->problem->compiler
                                         : json_get_text(tuning->toolchain, "name", "auto"),
        .known = offer_blob(job, view->host, &prior->known),
        .warm = offer_blob(job, view->host, &prior->warm),
        .result_at = prior->result_at,
        .barred = prior->barred,
        .rejudge = part->kind == PART_SHARED ? NULL : prior->rejudge,
        .race = part->search_end,
        .searched_s = part->kind == PART_RACE ? tuning_searched_s(tuning) : 0,
    };
    for (size_t i = 0; i < view->device_count; i++) {
        if (!device_equal(&view->devices[i].device, &tuning->device))
            continue;
        if (!json_array_size(ids))
            ordered.conditions = view->devices[i].conditions;
        json_array_append_new(ids, json_share(view->devices[i].id));
    }
    if (part->kind == PART_SHARED)
        ordered.allotment = (struct allotment){true, share_copy(&part->share),
                                               part->quota ? part->quota : NO_QUOTA};
    else
        baseline_add_to_order(&job->baseline, tuning, &ordered, owner);
    return ordered;
}

static double budget_of(const struct job_state *state, const struct assignment *assignment) {
    /* Without its race, a search that hosts have shared, or whose winner was barred, has none. */
    for (size_t i = 0; i < assignment->part_count; i++) {
        const struct job_tuning *tuning = assignment->parts[i]->tuning;
        if (assignment->parts[i]->kind == PART_RACE && (!tuning->only_race || tuning->barred_count))
            return 0;
    }
    double budget_s = host_budget_s(state, assignment->host);
    if (assignment->parts[0]->kind == PART_SHARED)
        budget_s *= SHARED_BUDGET_FRACTION;
    return isinf(budget_s) ? 0 : fmax(budget_s, LEAST_BUDGET_S);
}

/* `priors` is by tuning, and filled as each is first needed. */
static json_t *write_order(struct job *job, struct assignment *assignment,
                           struct prior_work *priors) {
    const struct job_state *state = &job->state;
    AUTO_JSON json_t *owner = json_array();
    struct order order = {state->id, assignment->stream, assignment->host->host.name,
                          state->settings.options};
    order.options.rebuild = state->settings.retune;
    order.options.budget_s = budget_of(state, assignment);
    for (size_t t = 0; t < state->task_count; t++) {
        struct ordered_task task = {state->tasks[t].problem->document};
        for (size_t i = 0; i < assignment->part_count; i++) {
            const struct part *part = assignment->parts[i];
            struct prior_work *prior = &priors[part->tuning->index];
            if (part->tuning->task != &state->tasks[t])
                continue;
            if (!prior->is_loaded)
                load_prior_work(job, part, prior);
            assignment->not_before = fmax(assignment->not_before, prior->not_before);
            *APPEND(task.tunings, task.tuning_count) = write_part(job, part, prior, owner);
        }
        if (!task.tuning_count)
            continue;
        offer_files(job, &state->tasks[t], host_link(job, assignment->host));
        *APPEND(order.tasks, order.task_count) = task;
    }
    json_t *document = order_to_json(&order);
    order_release(&order);
    return document;
}

void assignments_send(struct job *job, size_t first) {
    const struct job_state *state = &job->state;
    AUTO_FREE char *blobs = blob_path(job, "");
    struct error err;
    if (!fs_make_dirs(blobs, 0700, &err)) {
        error_format_hint(&err, "set XDG_STATE_HOME to a folder that you can write to");
        job_break(job, &err);
    }
    for (size_t i = 0; job->request && !first && i < state->task_count; i++)
        keep_sources(job, &state->tasks[i]);
    AUTO_FREE struct prior_work *priors = xcalloc(state->tuning_count, sizeof *priors);
    AUTO_JSON json_t *orders = json_array();
    for (size_t i = first; i < state->assignment_count; i++)
        json_array_append_new(orders, write_order(job, state->assignments[i], priors));
    for (size_t i = 0; i < state->tuning_count; i++) {
        json_decref(priors[i].supersedes);
        json_decref(priors[i].barred);
        json_decref(priors[i].rejudge);
    }

    bool recorded = job_checkpoint(job);
    for (size_t i = first; i < state->assignment_count; i++) {
        struct assignment *assignment = state->assignments[i];
        if (!recorded) {
            assignment->stage = ASSIGNMENT_RELEASED;
            continue;
        }
        assignment_request(job, assignment, "submit",
                           json_pack("{sO sb}", "order", json_array_get(orders, i - first), "tied",
                                     state->settings.tied));
        assignment_request(job, assignment, "follow", json_pack("{si}", "after", 0));
        assignment->follow = FOLLOW_ON;
        job->assignments[i].sent_at_ms = clock_ms();
    }
}
