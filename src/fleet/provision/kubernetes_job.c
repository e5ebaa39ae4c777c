#include "fleet/provision/kubernetes_job.h"

#include "base/text.h"
#include "fleet/link/launcher.h"

#include <stdio.h>

#define DEFAULT_TIME_S 86400.0
#define DEFAULT_GPU_RESOURCE "nvidia.com/gpu"
#define POD_WORKDIR "/tunectl"

enum { GRACE_S = 5, KEPT_AFTER_END_S = 60 };

/* The pod only stays alive; tunectl comes in by `kubectl exec`. As process 1, the shell would
 * ignore SIGTERM without a trap, and waiting makes it reap the supervisors that end. */
static const char idle_script[] = "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done";

static bool copy_variable(const struct host *host, const char *variable, json_t *object,
                          const char *key, struct error *err) {
    const char *text = NULL;
    if (!host_first_var(host, (const char *[]){variable, NULL}, &text, err))
        return false;
    json_set_text(object, key, text);
    return true;
}

static bool read_resources(const struct host *host, json_t *limits, json_t *tolerations,
                           struct error *err) {
    const char *gpus = NULL, *resource = NULL;
    if (!host_var(host, "tunectl_kubernetes_gpus", &gpus, err) ||
        !host_var(host, "tunectl_kubernetes_gpu_resource", &resource, err) ||
        !copy_variable(host, "tunectl_cpus", limits, "cpu", err) ||
        !copy_variable(host, "tunectl_kubernetes_memory", limits, "memory", err))
        return false;
    resource = resource ? resource : DEFAULT_GPU_RESOURCE;
    int64_t count = 1;
    if (text_equal(gpus, "0"))
        return true;
    if (!launcher_count(host, "tunectl_kubernetes_gpus", &count, err))
        return false;
    json_set_int(limits, resource, count);
    json_array_append_new(tolerations, json_pack("{so ss ss}", "key", json_text(resource),
                                                 "operator", "Exists", "effect", "NoSchedule"));
    return true;
}

static bool read_tolerations(const struct host *host, json_t *tolerations, struct error *err) {
    AUTO_STRINGS struct strings taints = {0};
    if (!host_var_list(host, "tunectl_kubernetes_tolerations", &taints, err))
        return false;
    for (size_t i = 0; i < taints.count; i++)
        json_array_append_new(tolerations, json_pack("{so ss}", "key", json_text(taints.items[i]),
                                                     "operator", "Exists"));
    return true;
}

static bool fill_pod(const struct host *host, json_t *pod, struct error *err) {
    json_t *container = json_array_get(json_object_get(pod, "containers"), 0);
    json_t *limits = json_object_get(json_object_get(container, "resources"), "limits");
    json_t *tolerations = json_object_get(pod, "tolerations");
    if (!copy_variable(host, "tunectl_kubernetes_image", container, "image", err) ||
        !copy_variable(host, "tunectl_kubernetes_priority_class", pod, "priorityClassName", err) ||
        !copy_variable(host, "tunectl_kubernetes_service_account", pod, "serviceAccountName",
                       err) ||
        !host_var_mapping(host, "tunectl_kubernetes_node_selector",
                          json_object_get(pod, "nodeSelector"), err) ||
        !read_resources(host, limits, tolerations, err) ||
        !read_tolerations(host, tolerations, err))
        return false;
    if (json_object_get(container, "image"))
        return true;
    error_set(err, ERROR_USAGE, "the host names no image");
    return error_hint(err, "set tunectl_kubernetes_image to one with glibc and /bin/sh");
}

static json_t *bare_pod(void) {
    json_t *container =
        json_pack("{ss s[sss] s[{ss ss}{ss ss}] s[{ss ss}] s{s{}} s{sb s{s[s]}}}", "name",
                  KUBERNETES_CONTAINER, "command", "/bin/sh", "-c", idle_script, "env", "name",
                  "XDG_CACHE_HOME", "value", POD_WORKDIR "/cache", "name", "XDG_STATE_HOME",
                  "value", POD_WORKDIR, "volumeMounts", "name", "work", "mountPath", POD_WORKDIR,
                  "resources", "limits", "securityContext", "allowPrivilegeEscalation", false,
                  "capabilities", "drop", "ALL");
    return json_pack("{ss sb si s[o] s[{ss s{}}] s{} s[]}", "restartPolicy", "Never",
                     "automountServiceAccountToken", false, "terminationGracePeriodSeconds",
                     GRACE_S, "containers", container, "volumes", "name", "work", "emptyDir",
                     "nodeSelector", "tolerations");
}

bool kubernetes_job_make(const struct host *host, const char *name, json_t **out,
                         struct error *err) {
    AUTO_JSON json_t *pod = bare_pod();
    AUTO_JSON json_t *labels = json_object();
    int64_t pods = 1;
    double time_s = DEFAULT_TIME_S;
    if (!fill_pod(host, pod, err) ||
        !host_var_mapping(host, "tunectl_kubernetes_labels", labels, err) ||
        !launcher_count(host, "tunectl_kubernetes_pods", &pods, err) ||
        !launcher_duration(host, "tunectl_kubernetes_time", &time_s, err))
        return false;
    json_set_text(labels, "app.kubernetes.io/managed-by", "tunectl");
    json_set_text(labels, KUBERNETES_LABEL, name);
    /* The deadline and the time to live remove a Job even if tunectl never comes back. */
    json_t *spec =
        json_pack("{sI sI si sI si s{s{sO} sO}}", "parallelism", (json_int_t)pods, "completions",
                  (json_int_t)pods, "backoffLimit", (int)pods - 1, "activeDeadlineSeconds",
                  (json_int_t)MIN(time_s, INT32_MAX), "ttlSecondsAfterFinished", KEPT_AFTER_END_S,
                  "template", "metadata", "labels", labels, "spec", pod);
    *out = json_pack("{ss ss s{ss sO} so}", "apiVersion", "batch/v1", "kind", "Job", "metadata",
                     "name", name, "labels", labels, "spec", spec);
    return true;
}

static const json_t *find_condition(const json_t *status, const char *type, const char *truth) {
    const json_t *conditions = json_object_get(status, "conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *condition = json_array_get(conditions, i);
        if (text_equal(json_get_text(condition, "type", ""), type) &&
            text_equal(json_get_text(condition, "status", ""), truth))
            return condition;
    }
    return NULL;
}

static bool refuse(const char *what, const json_t *cause, struct error *err) {
    return error_set(err, ERROR_HOST, "%s: %s: %s", what, json_get_text(cause, "reason", "failed"),
                     json_get_text(cause, "message", "Kubernetes gave no reason"));
}

static bool count_pod(const json_t *pod, struct pod_states *into, struct error *err) {
    const json_t *status = json_object_get(pod, "status");
    const json_t *state =
        json_object_get(json_array_get(json_object_get(status, "containerStatuses"), 0), "state");
    const json_t *waiting = json_object_get(state, "waiting");
    const json_t *ended = json_object_get(state, "terminated");
    const char *phase = json_get_text(status, "phase", "");
    if (text_equal(phase, "Failed") || text_equal(phase, "Succeeded"))
        return refuse("the pod ended as it started", ended ? ended : status, err);
    /* A pull that failed once is tried again; one that is backing off has failed for good enough.
     */
    if (text_is_any(
            json_get_text(waiting, "reason", ""),
            "ImagePullBackOff InvalidImageName ErrImageNeverPull CreateContainerConfigError")) {
        refuse("the pod cannot start", waiting, err);
        return error_hint(err, "check tunectl_kubernetes_image, and the right to pull it");
    }
    const json_t *obstacle = waiting ? waiting : find_condition(status, "PodScheduled", "False");
    if (text_equal(phase, "Running"))
        strings_add(&into->running, json_get_text(json_object_get(pod, "metadata"), "name", ""));
    else if (obstacle)
        snprintf(into->obstacle, sizeof into->obstacle, "%s",
                 json_get_text(obstacle, "message", json_get_text(obstacle, "reason", "")));
    return true;
}

bool kubernetes_read_pods(const json_t *items, struct pod_states *into, struct error *err) {
    bool has_job = false;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        bool is_job = text_equal(json_get_text(item, "kind", ""), "Job");
        const json_t *failure = find_condition(json_object_get(item, "status"), "Failed", "True");
        has_job |= is_job;
        if (is_job ? failure && !refuse("the Job has ended", failure, err)
                   : !count_pod(item, into, err))
            return false;
    }
    return has_job || error_set(err, ERROR_HOST, "the Job was deleted before its pods ran");
}
