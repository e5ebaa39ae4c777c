/* Leases of pods, through the user's kubectl. */
#include "fleet/provision/lease.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process.h"
#include "fleet/link/launcher.h"
#include "fleet/provision/kubernetes_job.h"
#include "transport/ssh/route.h"

#include <math.h>
#include <stdio.h>

#define KUBECTL_TIMEOUT_S 120.0
#define DEFAULT_WAIT_S 1800.0
#define STRAGGLER_MS 60000.0 /* how long pods that run wait for the others */
#define FIRST_POLL_MS 200.0
#define LAST_POLL_MS 5000.0

enum { MAX_FAILED_POLLS = 5 };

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
    if (!kubernetes_job_make(&lease->host, name, &job, err) ||
        !read_command(&lease->host, &command, err))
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

struct pod_wait {
    struct pod_states pods;
    int failed_polls;
    char told[sizeof((struct pod_states){0}).obstacle];
};

static bool poll_pods(const struct lease *lease, const struct listener *listener,
                      struct pod_wait *wait, struct error *err) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_FREE char *what = xprintf("jobs,pods --selector=" KUBERNETES_LABEL "=%s", name);
    AUTO_JSON json_t *items = NULL;
    if (!list(lease, what, &items, err))
        return ++wait->failed_polls < MAX_FAILED_POLLS;
    wait->failed_polls = 0;
    struct pod_states *pods = &wait->pods;
    strings_release(&pods->running);
    *pods = (struct pod_states){0};
    if (!kubernetes_read_pods(items, pods, err))
        return false;
    if (json_array_size(items) == 1)
        find_why_no_pod(lease, pods);
    if (*pods->obstacle && !text_equal(pods->obstacle, wait->told)) {
        listener->progress("%s: waiting for a pod: %s", lease->host.name, pods->obstacle);
        snprintf(wait->told, sizeof wait->told, "%s", pods->obstacle);
    }
    return true;
}

static bool wait_for_pods(const struct lease *lease, const struct listener *listener,
                          struct pod_wait *wait, struct error *err) {
    int64_t wanted = 1;
    double wait_s = DEFAULT_WAIT_S;
    if (!launcher_count(&lease->host, "tunectl_kubernetes_pods", &wanted, err) ||
        !launcher_duration(&lease->host, "tunectl_launch_timeout", &wait_s, err))
        return false;
    double deadline_ms = clock_ms() + wait_s * 1e3, gap_ms = FIRST_POLL_MS;
    while (poll_pods(lease, listener, wait, err)) {
        size_t running = wait->pods.running.count;
        if (running)
            deadline_ms = fmin(deadline_ms, clock_ms() + STRAGGLER_MS);
        if (running >= (size_t)wanted || (running && clock_ms() >= deadline_ms))
            return true;
        if (clock_ms() >= deadline_ms) {
            error_set(err, ERROR_HOST, "no pod ran within %s%s%s", text_of_seconds(wait_s).text,
                      *wait->told ? ": " : "", wait->told);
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
    struct pod_wait wait = {0};
    bool running = wait_for_pods(lease, listener, &wait, err);
    for (size_t i = 0; running && i < wait.pods.running.count; i++)
        *APPEND(into->items, into->count) = host_of_pod(lease, wait.pods.running.items[i], i + 1);
    strings_release(&wait.pods.running);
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
