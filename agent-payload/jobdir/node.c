#include "jobdir/node.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "host/facts.h"
#include "host/workdir.h"
#include "jobdir/folder.h"
#include "jobdir/slurm.h"
#include "platform/devices.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { SURVEY_MINUTES = 5, POLL_MS = 100, SUBMIT_PATIENCE_MS = 30000 };

/* Clusters may share a home, so the name under which the inventory knows this one counts. */
static struct digest digest_of_request(const json_t *limits) {
    AUTO_STRINGS struct strings argv = {0};
    slurm_add_resources(limits, &argv);
    strings_add(&argv, json_get_text(limits, "cluster", ""));
    strings_add(&argv, json_get_text(limits, "gpus", ""));
    AUTO_FREE char *text = strings_join(&argv, "\n");
    return sha256_of(text, strlen(text));
}

static char *path_of(const char *workdir, const char *kind, const json_t *limits) {
    return xprintf("%s/" WORKDIR_FACTS "/%s-%.32s", workdir, kind, digest_of_request(limits).hex);
}

json_t *node_recall(const char *workdir, const json_t *limits) {
    AUTO_FREE char *path = workdir ? path_of(workdir, "node", limits) : NULL;
    return path && workdir_touch(path) ? json_load_file(path, 0, NULL) : NULL;
}

static bool write_document(const char *path, const json_t *document, struct error *err) {
    AUTO_FREE char *dir = path_parent(path), *text = json_canonical(document);
    return fs_make_dirs(dir, 0700, err) && fs_replace(path, text, strlen(text), 0600, err);
}

/* Of relays that ask at once, the one that makes the folder submits, and all wait for that. */
static bool start_survey(const char *dir, const json_t *limits, const char *payload,
                         struct error *err) {
    AUTO_FREE char *facts = path_parent(dir), *order_path = path_join(dir, FOLDER_ORDER);
    if (!fs_make_dirs(facts, 0700, err))
        return false;
    if (mkdir(dir, 0700) != 0)
        return errno == EEXIST || error_errno(err, "cannot create the folder '%s'", dir);
    AUTO_JSON json_t *order = json_pack("{sO}", "limits", limits);
    /* It measures nothing, so it need not wait for a window. */
    AUTO_JSON json_t *any_time = json_deep_copy(limits);
    json_object_del(any_time, "window");
    if (write_document(order_path, order, err) &&
        slurm_submit(&(struct slurm_batch){dir, payload, "survey", any_time, NULL, SURVEY_MINUTES},
                     err))
        return true;
    workdir_discard(dir);
    return false;
}

static bool explain_silence(const char *dir, const char *job, struct error *err) {
    AUTO_FREE char *tail = folder_log_tail(dir);
    workdir_discard(dir);
    error_set(err, ERROR_HOST, "%s was to describe a compute node, and ended without a word%s", job,
              tail);
    return error_hint(err, "the nodes must have the login node's architecture, and see "
                           "tunectl_workdir under the same path");
}

bool node_survey(const char *workdir, const json_t *limits, const char *payload, json_t **out,
                 struct error *err) {
    AUTO_FREE char *dir = path_of(workdir, "survey", limits);
    double submitted_by_ms = clock_ms() + SUBMIT_PATIENCE_MS;
    for (struct slurm_place place = {0};; clock_sleep_ms(POLL_MS)) {
        bool submitted = slurm_look(dir, &place);
        AUTO_STRINGS struct strings names = {0};
        AUTO_FREE char *facts = path_parent(dir);
        /* Listing the folder gets past what NFS remembers of a file that was not there. */
        if (fs_list(facts, &names, err) && (*out = node_recall(workdir, limits))) {
            workdir_discard(dir);
            return true;
        }
        if (submitted && place.gone)
            return explain_silence(dir, place.words, err);
        if (submitted || clock_ms() > submitted_by_ms) {
            if (!submitted)
                workdir_discard(dir); /* its relay died before it submitted */
            submitted_by_ms = clock_ms() + SUBMIT_PATIENCE_MS;
        }
        if (!submitted && !start_survey(dir, limits, payload, err))
            return false;
    }
}

/* Where Slurm does not confine a job to its devices, the driver shows other jobs' GPUs too. */
static json_t *granted_gpus(const json_t *limits) {
    if (getenv("SLURM_JOB_GPUS") || getenv("SLURM_GPUS_ON_NODE"))
        return facts_gpus(limits, NULL);
    struct error err;
    error_set(&err, ERROR_HOST, "Slurm gives the job no GPU");
    error_hint(&err, "ask for one, as with tunectl_slurm_gres=gpu:1");
    json_t *facts = json_pack("{s[] s{}}", "gpus", "no_gpu");
    json_set_error(json_object_get(facts, "no_gpu"), &err);
    return facts;
}

bool node_observe(const char *workdir, const json_t *limits, json_t **out, struct error *err) {
    AUTO_JSON json_t *node = granted_gpus(limits);
    const char *granted = getenv("SLURM_CPUS_ON_NODE");
    int64_t cores = facts_count_cores(limits), allowed = 0;
    if (granted && text_to_int(granted, &allowed) && allowed > 0)
        cores = MIN(cores, allowed);
    json_set_int(node, "cores", cores);
    json_object_set_new(node, "cpu", cpu_describe());

    AUTO_JSON json_t *lasting = json_deep_copy(node);
    const json_t *gpus = json_object_get(lasting, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++)
        json_object_del(json_array_get(gpus, i), "load");
    AUTO_FREE char *path = path_of(workdir, "node", limits);
    /* One node with a broken driver must not make the whole partition count as without GPUs. */
    AUTO_JSON json_t *before = node_recall(workdir, limits);
    if ((!before || json_array_size(gpus) || !json_array_size(json_object_get(before, "gpus"))) &&
        !write_document(path, lasting, err))
        return false;
    *out = TAKE(node);
    return true;
}

static bool fit_tuning(const json_t *node, json_t *tuning, struct error *err) {
    const json_t *wanted = json_object_get(tuning, "device");
    AUTO_JSON json_t *ids = json_array();
    AUTO_JSON json_t *units = text_equal(json_get_text(wanted, "kind", ""), "cpu")
                                  ? json_pack("[O]", json_object_get(node, "cpu"))
                                  : json_share(json_object_get(node, "gpus"));
    for (size_t i = json_array_size(units); i-- > 0;) {
        const json_t *unit = json_array_get(units, i);
        if (!json_equal(json_object_get(unit, "device"), wanted))
            continue;
        json_array_insert(ids, 0, json_object_get(unit, "id"));
        json_set_shared(tuning, "conditions", json_object_get(unit, "conditions"));
    }
    json_set_shared(tuning, "ids", ids);
    if (json_array_size(ids))
        return true;
    const char *none = json_get_text(json_object_get(node, "no_gpu"), "message", "none");
    return error_set(
        err, ERROR_HOST, "the work is for %s, but on %s Slurm gave another device: %s",
        json_get_text(wanted, "name", ""), facts_hostname(),
        json_get_text(json_object_get(json_array_get(units, 0), "device"), "name", none));
}

bool node_fit_order(const json_t *node, json_t *order, struct error *err) {
    const json_t *tasks = json_object_get(order, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *tunings = json_object_get(json_array_get(tasks, i), "tunings");
        for (size_t j = 0; j < json_array_size(tunings); j++)
            if (!fit_tuning(node, json_array_get(tunings, j), err))
                return false;
    }
    json_set_shared(json_object_get(order, "limits"), "cpus", json_object_get(node, "cores"));
    return true;
}
