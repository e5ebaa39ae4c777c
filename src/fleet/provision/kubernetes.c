/* Leases of pods, through the user's kubectl: the Job's manifest, what its pods' states mean, and
 * then the calls. */
#include "fleet/provision/lease.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process/process.h"
#include "fleet/link/launcher.h"
#include "transport/route.h"

#include <math.h>
#include <stdio.h>

#define KUBERNETES_CONTAINER "tunectl"
#define KUBERNETES_LABEL "app.kubernetes.io/instance" /* the Job's name, on it and its pods */
#define DEFAULT_GPU_RESOURCE "nvidia.com/gpu"
#define POD_WORKDIR "/tunectl"
#define DEFAULT_TIME_S 86400.0
#define KUBECTL_TIMEOUT_S 120.0
#define DEFAULT_WAIT_S 1800.0
#define STRAGGLER_MS 60000.0 /* how long pods that run wait for the others */
#define FIRST_POLL_MS 200.0
#define LAST_POLL_MS 5000.0

enum { MAX_FAILED_POLLS = 5, GRACE_S = 5, KEPT_AFTER_END_S = 60 };

struct pod_states {
    struct strings running;
    char obstacle[512], told[512]; /* why some pod does not run yet, and what the user last heard */
    int failed_polls;
};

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

static bool make_job(const struct host *host, const char *name, json_t **out, struct error *err) {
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

/* Reads a list of the Job and its pods. Fails if one of them can never run. */
static bool read_pods(const json_t *items, struct pod_states *into, struct error *err) {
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

static char *job_name(const struct lease *lease) {
    return xprintf("tunectl-%s", lease->id.text);
}

/* `command` is how to run kubectl, and `words` have no spaces of their own. */
static bool kubectl(const struct strings *command, const char *words, struct process *process,
                    struct error *err) {
    AUTO_STRINGS struct strings argv = {0};
    strings_add_all(&argv, command);
    strings_split(&argv, words, " ");
    process->argv = (const char *const *)argv.items;
    process->timeout_s = KUBECTL_TIMEOUT_S;
    if (!process_run(process, err))
        return error_hint(err, "kubectl must work on this machine; tunectl_kubectl can name it");
    return process->status == 0 ||
           error_set(err, ERROR_HOST, "kubectl failed: %s",
                     process->errors.length ? text_trim(process->errors.data)
                                            : process_describe(process->status).text);
}

/* The Job must be deleted where it was made, whatever the user's current context is by then. */
static void pin_cluster(struct strings *command) {
    AUTO_PROCESS struct process view = {0};
    struct error ignored; /* inside a cluster there is no context */
    bool viewed = kubectl(command, "config view --minify --output=json", &view, &ignored);
    AUTO_JSON json_t *config = viewed ? json_loads(buf_text(&view.out), 0, NULL) : NULL;
    const json_t *context = json_array_get(json_object_get(config, "contexts"), 0);
    if (json_get_text(context, "name", NULL))
        strings_adopt(command, xprintf("--context=%s", json_get_text(context, "name", "")));
}

static bool read_command(const struct host *host, struct strings *command, struct error *err) {
    if (getenv("KUBECONFIG")) {
        strings_add(command, "env");
        strings_adopt(command, xprintf("KUBECONFIG=%s", getenv("KUBECONFIG")));
    }
    if (!json_object_get(host->vars, "tunectl_kubectl"))
        strings_add(command, "kubectl");
    return host_var_words(host, "tunectl_kubectl", command, err) &&
           route_kubectl_options(host, command, err);
}

/* A trial run first: if the cluster is out of reach or refuses, there is nothing to delete. */
static bool ask(struct lease *lease, const struct listener *listener, struct error *err) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_JSON json_t *job = NULL;
    AUTO_STRINGS struct strings command = {0};
    int wake_fd = listener->catch_signals();
    if (!make_job(&lease->host, name, &job, err) || !read_command(&lease->host, &command, err))
        return false;
    pin_cluster(&command);
    AUTO_FREE char *manifest = json_canonical(job);
    AUTO_PROCESS struct process trial = {
        .input = manifest, .dir = lease->host.dir, .stop_fd = &wake_fd};
    if (!kubectl(&command,
                 "create --dry-run=server --filename=- --output=jsonpath={.metadata.namespace}",
                 &trial, err))
        return false;
    strings_adopt(&command, xprintf("--namespace=%s", buf_text(&trial.out)));
    strings_add_all(&lease->command, &command);
    AUTO_PROCESS struct process create = {.input = manifest, .dir = lease->host.dir};
    if (!lease_save(lease, err) || !kubectl(&command, "create --filename=-", &create, err))
        return false;
    listener->progress("%s: created the Job %s", lease->host.name, name);
    return true;
}

static bool list(const struct lease *lease, const char *what, json_t **out, struct error *err) {
    AUTO_FREE char *words = xprintf("get %s --output=json", what);
    AUTO_PROCESS struct process get = {.dir = lease->host.dir};
    if (!kubectl(&lease->command, words, &get, err))
        return false;
    AUTO_JSON json_t *answer = json_loads(buf_text(&get.out), 0, NULL);
    *out = json_share(json_object_get(answer, "items"));
    return *out || error_set(err, ERROR_HOST, "kubectl printed no list");
}

/* A quota or a missing priority class keeps pods from being made, and only an event says so. */
static void find_why_no_pod(const struct lease *lease, struct pod_states *pods) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_FREE char *what =
        xprintf("events --field-selector=reason=FailedCreate,involvedObject.name=%s", name);
    AUTO_JSON json_t *events = NULL;
    struct error ignored;
    if (list(lease, what, &events, &ignored))
        snprintf(pods->obstacle, sizeof pods->obstacle, "%s",
                 json_get_text(json_array_get(events, 0), "message", ""));
}

static bool poll_pods(const struct lease *lease, const struct listener *listener,
                      struct pod_states *pods, struct error *err) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_FREE char *what = xprintf("jobs,pods --selector=" KUBERNETES_LABEL "=%s", name);
    AUTO_JSON json_t *items = NULL;
    if (!list(lease, what, &items, err))
        return ++pods->failed_polls < MAX_FAILED_POLLS;
    pods->failed_polls = 0;
    strings_release(&pods->running);
    *pods->obstacle = '\0';
    if (!read_pods(items, pods, err))
        return false;
    if (json_array_size(items) == 1)
        find_why_no_pod(lease, pods);
    if (*pods->obstacle && !text_equal(pods->obstacle, pods->told)) {
        listener->progress("%s: waiting for a pod: %s", lease->host.name, pods->obstacle);
        snprintf(pods->told, sizeof pods->told, "%s", pods->obstacle);
    }
    return true;
}

static bool wait_for_pods(const struct lease *lease, const struct listener *listener,
                          struct pod_states *pods, struct error *err) {
    int64_t wanted = 1;
    double wait_s = DEFAULT_WAIT_S;
    if (!launcher_count(&lease->host, "tunectl_kubernetes_pods", &wanted, err) ||
        !launcher_duration(&lease->host, "tunectl_launch_timeout", &wait_s, err))
        return false;
    double deadline_ms = clock_ms() + wait_s * 1e3, gap_ms = FIRST_POLL_MS;
    while (poll_pods(lease, listener, pods, err)) {
        size_t running = pods->running.count;
        if (running)
            deadline_ms = fmin(deadline_ms, clock_ms() + STRAGGLER_MS);
        if (running >= (size_t)wanted || (running && clock_ms() >= deadline_ms))
            return true;
        if (clock_ms() >= deadline_ms) {
            error_set(err, ERROR_HOST, "no pod ran within %s%s%s", text_of_seconds(wait_s).text,
                      *pods->told ? ": " : "", pods->told);
            return error_hint(err, "if the cluster is only busy, raise tunectl_launch_timeout");
        }
        if (poll(&(struct pollfd){listener->catch_signals(), POLLIN, 0}, 1, (int)gap_ms))
            return error_set(err, ERROR_HOST, "the wait for a pod was interrupted");
        gap_ms = fmin(gap_ms * 1.5, LAST_POLL_MS);
    }
    return false;
}

static struct host host_of_pod(const struct lease *lease, const char *pod, size_t number) {
    AUTO_FREE char *suffix = xprintf("%zu", number);
    struct host host = lease_derive_host(lease, suffix);
    json_t *prefix = strings_to_json(&lease->command);
    AUTO_JSON json_t *rest = json_pack("[ss s o s]", "exec", "--stdin",
                                       "--container=" KUBERNETES_CONTAINER, json_text(pod), "--");
    json_array_extend(prefix, rest);
    json_object_set_new(host.vars, "tunectl_exec", prefix);
    json_set_text(host.vars, "tunectl_transport", "exec");
    if (!json_object_get(host.vars, "tunectl_queue_dir"))
        json_set_text(host.vars, "tunectl_queue_dir", "none");
    return host;
}

static bool await(struct lease *lease, const struct listener *listener, struct host_list *into,
                  struct error *err) {
    struct pod_states pods = {0};
    bool running = wait_for_pods(lease, listener, &pods, err);
    for (size_t i = 0; running && i < pods.running.count; i++)
        *APPEND(into->items, into->count) = host_of_pod(lease, pods.running.items[i], i + 1);
    strings_release(&pods.running);
    return running;
}

static bool give_back(const struct lease *lease, struct error *err) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_FREE char *words =
        xprintf("delete job %s --ignore-not-found --cascade=background --wait=false", name);
    AUTO_PROCESS struct process delete = {
        .dir = lease->host.dir && fs_is_dir(lease->host.dir) ? lease->host.dir : NULL};
    return kubectl(&lease->command, words, &delete, err);
}

const struct lease_kind kubernetes_leases = {ask, await, give_back};
