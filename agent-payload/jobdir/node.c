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
static struct digest digest_of_request(const struct limits *limits) {
    AUTO_STRINGS struct strings argv = {0};
    slurm_add_resources(limits, &argv);
    strings_add(&argv, limits->cluster ? limits->cluster : "");
    strings_add(&argv, limits->gpus ? limits->gpus : "");
    AUTO_FREE char *text = strings_join(&argv, "\n");
    return sha256_of(text, strlen(text));
}

static char *path_of(const char *workdir, const char *kind, const struct limits *limits) {
    return xprintf("%s/" WORKDIR_FACTS "/%s-%.32s", workdir, kind, digest_of_request(limits).hex);
}

json_t *node_recall(const char *workdir, const struct limits *limits) {
    AUTO_FREE char *path = workdir ? path_of(workdir, "node", limits) : NULL;
    return path && workdir_touch(path) ? json_load_file(path, 0, NULL) : NULL;
}

/* Of relays that ask at once, the one that makes the folder submits, and all wait for that. */
static bool start_survey(const char *dir, const struct limits *limits, const char *payload,
                         struct error *err) {
    AUTO_FREE char *facts = path_parent(dir);
    if (!fs_make_dirs(facts, 0700, err))
        return false;
    if (mkdir(dir, 0700) != 0)
        return errno == EEXIST || error_errno(err, "cannot create the folder '%s'", dir);
    AUTO_JSON json_t *order = json_pack("{sO}", "limits", limits->document);
    /* It measures nothing, so it need not wait for a window. */
    struct limits any_time = *limits;
    any_time.window = NULL;
    if (folder_write(dir, FOLDER_ORDER, order, err) &&
        slurm_submit(
            &(struct slurm_batch){dir, payload, "survey", &any_time, .minutes = SURVEY_MINUTES},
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

bool node_survey(const char *workdir, const struct limits *limits, const char *payload,
                 json_t **out, struct error *err) {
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
static json_t *granted_gpus(const struct limits *limits) {
    if (getenv("SLURM_JOB_GPUS") || getenv("SLURM_GPUS_ON_NODE"))
        return facts_gpus(limits->gpus, NULL);
    struct error err;
    error_set(&err, ERROR_HOST, "Slurm gives the job no GPU");
    error_hint(&err, "ask for one, as with tunectl_slurm_gres=gpu:1");
    return facts_without_gpus(&err);
}

bool node_observe(const char *workdir, const struct limits *limits, json_t **out,
                  struct error *err) {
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
    AUTO_FREE char *path = path_of(workdir, "node", limits), *dir = path_parent(path);
    /* One node with a broken driver must not make the whole partition count as without GPUs. */
    AUTO_JSON json_t *before = node_recall(workdir, limits);
    if ((!before || json_array_size(gpus) || !json_array_size(json_object_get(before, "gpus"))) &&
        !(fs_make_dirs(dir, 0700, err) && folder_write(dir, path_name(path), lasting, err)))
        return false;
    *out = TAKE(node);
    return true;
}

/* Adds the ids of the node's devices that the tuning is for. */
static bool fit_tuning(const json_t *node, struct ordered_tuning *tuning, json_t *ids,
                       struct error *err) {
    AUTO_JSON json_t *units = tuning->device.kind == DEVICE_CPU
                                  ? json_pack("[O]", json_object_get(node, "cpu"))
                                  : json_share(json_object_get(node, "gpus"));
    const char *other = json_get_text(json_object_get(node, "no_gpu"), "message", "none");
    for (size_t i = json_array_size(units); i-- > 0;) {
        const json_t *unit = json_array_get(units, i),
                     *conditions = json_object_get(unit, "conditions");
        struct device device = device_of(json_object_get(unit, "device"));
        other = device.name;
        if (!device_equal(&device, &tuning->device))
            continue;
        json_array_insert(ids, 0, json_object_get(unit, "id"));
        tuning->conditions = conditions ? conditions : tuning->conditions;
    }
    tuning->ids = ids;
    return json_array_size(ids) ||
           error_set(err, ERROR_HOST, "the work is for %s, but on %s Slurm gave another device: %s",
                     tuning->device.name, facts_hostname(), other);
}

bool node_fit_order(json_t *node, struct order *order, struct error *err) {
    json_t *lent = json_array();
    json_object_set_new(node, "lent", lent);
    for (struct ordered_task *task = order->tasks; task < order->tasks + order->task_count; task++)
        for (size_t i = 0; i < task->tuning_count; i++) {
            json_t *ids = json_array();
            json_array_append_new(lent, ids);
            if (!fit_tuning(node, &task->tunings[i], ids, err))
                return false;
        }
    order->limits.cpus = json_get_int(node, "cores", 0);
    return true;
}
