/* From orders to the documents and blobs that hosts are sent (docs/protocol.md). */
#include "fleet/job/job_state.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "model/python/python_problem.h"

#include <math.h>
#include <stdio.h>

enum { MAX_KEPT_SOURCE_BYTES = 64 << 20 };

/* Hosts that share a search leave the rest of the budget to the race that follows. */
#define SHARED_BUDGET_FRACTION 0.9
#define LEAST_BUDGET_S 1e-3 /* to a host, 0 is no limit */

static char *blob_path(const struct job *job, const char *sha256) {
    return xprintf("%s/blobs/%s", job->dir, sha256);
}

/* Blobs wait in files, so that a long list costs no memory however many hosts get it. */
static json_t *keep_blob(struct job *job, const struct buf *content) {
    if (!content->length)
        return NULL;
    struct digest digest = sha256_of(content->data, content->length);
    AUTO_FREE char *path = blob_path(job, digest.hex);
    struct error err;
    if (!fs_exists(path) && !fs_replace(path, content->data, content->length, 0600, &err))
        job_break(job, &err);
    return json_string(digest.hex);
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
static json_t *keep_known(struct job *job, struct tuning *tuning, const struct history *history) {
    AUTO_FREE char *draft = blob_path(job, "draft");
    struct known_file file = {fopen(draft, "we")};
    struct error err;
    if (file.stream) {
        sha256_init(&file.hash);
        if (tuning->task->problem->kind->discovers_kernels)
            program_visit_known(job, tuning, write_known, &file);
        else
            tuning_visit_known(job, tuning, history, write_known, &file);
        bool empty = !file.hash.length, failed = ferror(file.stream);
        struct digest digest = sha256_finish(&file.hash);
        AUTO_FREE char *path = blob_path(job, digest.hex);
        if (fclose(file.stream) == 0 && !failed && rename(draft, path) == 0)
            return empty ? NULL : json_string(digest.hex);
    }
    error_format_errno(&err, "cannot write '%s'", draft);
    job_break(job, &err);
    return NULL;
}

static const char *local_path(const struct task *task, const char *name) {
    return json_get_text(json_object_get(task->record, "local_paths"), name, "");
}

/* Later orders need the sources as they were, and the user goes on editing. */
static void keep_sources(struct job *job, const struct task *task) {
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (json_object_get(task->problem->document, "files"), name, file) {
        AUTO_BUF struct buf content = {0};
        struct error ignored;
        if (json_object_get(file, "code") &&
            fs_read(local_path(task, name), MAX_KEPT_SOURCE_BYTES, &content, &ignored))
            json_decref(keep_blob(job, &content));
    }
}

static void offer_files(const struct job *job, const struct task *task, struct link *link) {
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (json_object_get(task->problem->document, "files"), name, file) {
        const char *sha256 = json_get_text(file, "sha256", "");
        AUTO_FREE char *kept = blob_path(job, sha256);
        link_offer_file(link, sha256, fs_exists(kept) ? kept : local_path(task, name));
    }
}

static bool may_use_model(const struct job *job) {
    const char *strategy = json_get_text(job_options(job), "strategy", "auto");
    return text_equal(strategy, "auto") || text_equal(strategy, "model");
}

/* The fields that are the same for every host of a tuning. */
static json_t *common_fields(struct job *job, const struct part *part) {
    struct tuning *tuning = part->tuning;
    json_t *fields = json_pack("{sO sO}", "shape", tuning->shape, "device", tuning->device);
    json_set_text(fields, "compiler",
                  tuning->any_compiler ? tuning->task->problem->compiler
                                       : json_get_text(tuning->toolchain, "name", "auto"));
    SCOPED(history) *history = NULL;
    if (!tuning_history(job, tuning, &history))
        return fields;
    tuning->not_before = history_not_before(history);
    json_object_set_new(fields, "supersedes", history_result_ids(history));
    if (json_get_real(job_options(job), "budget_s", 0) > 0)
        json_set_real(fields, "result_at", history_result_at(history));
    json_object_set_new(fields, "known", keep_known(job, tuning, history));
    AUTO_BUF struct buf warm = {0};
    struct cache_key key = tuning_key(job, tuning);
    if (part->kind != PART_RACE && may_use_model(job) && key.problem->kind->has_spec)
        history_write_warm(job->cache, &key, tuning->shape, &warm);
    json_object_set_new(fields, "warm", keep_blob(job, &warm));
    return fields;
}

static void offer_blob(const struct job *job, const struct part *part, const char *sha256) {
    if (!sha256)
        return;
    AUTO_FREE char *path = blob_path(job, sha256);
    link_offer_file(member_link(part->order->member), sha256, path);
}

static json_t *part_document(struct job *job, const struct part *part, json_t *common) {
    json_t *document = json_copy(common), *ids = json_array();
    AUTO_JSON json_t *devices = member_devices(part->order->member, part->tuning);
    for (size_t i = 0; i < json_array_size(devices); i++)
        json_array_append(ids, json_object_get(json_array_get(devices, i), "id"));
    json_set_int(document, "id", (int64_t)part->id);
    json_object_set_new(document, "ids", ids);
    json_set_shared(document, "conditions",
                    json_object_get(json_array_get(devices, 0), "conditions"));
    if (part->kind == PART_RACE) {
        json_set_text(document, "race", tuning_shared_end(job, part->tuning));
        json_set_real(document, "searched_s", tuning_searched_s(part->tuning));
    }
    if (part->kind != PART_SHARED)
        baseline_add_to_order(job, part->tuning, document);
    if (part->kind == PART_SHARED)
        json_object_set_new(document, "share", share_to_json(&part->share));
    if (part->kind == PART_SHARED && part->quota)
        json_set_int(document, "quota", part->quota);
    offer_blob(job, part, json_get_text(common, "known", NULL));
    offer_blob(job, part, json_get_text(common, "warm", NULL));
    return document;
}

/* Without its race, a search that hosts have shared would have no winner. */
static bool ends_shared_search(const struct assignment *order) {
    for (size_t i = 0; i < order->part_count; i++)
        if (order->parts[i]->kind == PART_RACE && !order->parts[i]->tuning->only_race[0])
            return true;
    return false;
}

static json_t *assignment_options(const struct job *job, const struct assignment *order) {
    json_t *options = json_deep_copy(job_options(job));
    json_set_bool(options, "rebuild", json_get_bool(job->settings, "retune"));
    double budget_s = member_budget_s(job, order->member);
    if (order->parts[0]->kind == PART_SHARED)
        budget_s *= SHARED_BUDGET_FRACTION;
    bool unlimited = ends_shared_search(order) || isinf(budget_s);
    json_set_real(options, "budget_s", unlimited ? 0 : fmax(budget_s, LEAST_BUDGET_S));
    return options;
}

/* `commons` holds common_fields() by tuning, filled as they are first needed. */
static json_t *assignment_document(struct job *job, struct assignment *order, json_t **commons) {
    json_t *tasks = json_array();
    for (const struct task *task = job->tasks; task < job->tasks + job->task_count; task++) {
        AUTO_JSON json_t *tunings = json_array();
        for (size_t i = 0; i < order->part_count; i++) {
            const struct part *part = order->parts[i];
            if (part->tuning->task != task)
                continue;
            json_t **common = &commons[part->tuning->index];
            if (!*common)
                *common = common_fields(job, part);
            order->not_before = fmax(order->not_before, part->tuning->not_before);
            json_array_append_new(tunings, part_document(job, part, *common));
        }
        if (!json_array_size(tunings))
            continue;
        offer_files(job, task, member_link(order->member));
        json_array_append_new(
            tasks, json_pack("{sO sO}", "problem", task->problem->document, "tunings", tunings));
    }
    return json_pack("{si ss ss so so so}", "format", 1, "job", job->id.text, "stream",
                     order->stream, "host", json_text(order->member->host.name), "options",
                     assignment_options(job, order), "tasks", tasks);
}

static void assignment_send(const struct job *job, struct assignment *order, json_t *document) {
    assignment_request(
        order, "submit",
        json_pack("{sO sb}", "order", document, "tied", json_get_bool(job->settings, "tied")));
    assignment_request(order, "follow", json_pack("{si}", "after", 0));
    order->follow = FOLLOW_ON;
    order->sent_at_ms = clock_ms();
}

void assignments_send(struct job *job, size_t first) {
    if (first == job->order_count)
        return;
    AUTO_FREE char *blobs = blob_path(job, "");
    struct error err;
    if (!fs_make_dirs(blobs, 0700, &err)) {
        error_format_hint(&err, "set XDG_STATE_HOME to a folder that you can write to");
        job_break(job, &err);
    }
    for (size_t i = 0; job->request && !first && i < job->task_count; i++)
        keep_sources(job, &job->tasks[i]);
    AUTO_FREE json_t **commons = xcalloc(job->tuning_count, sizeof *commons);
    AUTO_JSON json_t *documents = json_array();
    for (size_t i = first; i < job->order_count; i++)
        json_array_append_new(documents, assignment_document(job, job->orders[i], commons));
    for (size_t i = 0; i < job->tuning_count; i++)
        json_decref(commons[i]);

    bool recorded = job_checkpoint(job);
    for (size_t i = first; i < job->order_count; i++) {
        if (recorded)
            assignment_send(job, job->orders[i], json_array_get(documents, i - first));
        else
            job->orders[i]->state = ORDER_RELEASED;
    }
}
