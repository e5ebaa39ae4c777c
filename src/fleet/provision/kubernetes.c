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

enum { MAX_FAILED_LOOKS = 5 };

static char *job_name(const struct lease *lease) {
    return xprintf("tunectl-%s", lease->id.text);
}

/* `command` is how to run kubectl, and `words` have no spaces of their own. */
static bool kubectl(const json_t *command, const char *words, struct process *process,
                    struct error *err) {
    AUTO_STRINGS struct strings argv = {0};
    strings_add_json(&argv, command);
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

static const json_t *command_of(const struct lease *lease) {
    return json_object_get(lease->record, "command");
}

/* The Job must be deleted where it was made, whatever the user's current context is by then. */
static void pin_cluster(json_t *command) {
    AUTO_PROCESS struct process view = {0};
    struct error ignored; /* inside a cluster there is no context */
    bool viewed = kubectl(command, "config view --minify --output=json", &view, &ignored);
    AUTO_JSON json_t *config = viewed ? json_loads(buf_text(&view.out), 0, NULL) : NULL;
    const json_t *context = json_array_get(json_object_get(config, "contexts"), 0);
    if (json_get_text(context, "name", NULL))
        json_array_append_new(command,
                              json_sprintf("--context=%s", json_get_text(context, "name", "")));
}

static bool read_command(const struct host *host, json_t *command, struct error *err) {
    AUTO_STRINGS struct strings words = {0};
    if (getenv("KUBECONFIG")) {
        strings_add(&words, "env");
        strings_adopt(&words, xprintf("KUBECONFIG=%s", getenv("KUBECONFIG")));
    }
    if (!json_object_get(host->vars, "tunectl_kubectl"))
        strings_add(&words, "kubectl");
    if (!host_var_words(host, "tunectl_kubectl", &words, err) ||
        !route_kubectl_options(host, &words, err))
        return false;
    for (size_t i = 0; i < words.count; i++)
        json_array_append_new(command, json_text(words.items[i]));
    return true;
}

/* A trial run first: if the cluster is out of reach or refuses, there is nothing to delete. */
static bool ask(struct lease *lease, const struct lease_watch *watch, struct error *err) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_JSON json_t *job = NULL, *command = json_array();
    if (!kubernetes_job_make(&lease->host, name, &job, err) ||
        !read_command(&lease->host, command, err))
        return false;
    pin_cluster(command);
    AUTO_FREE char *manifest = json_canonical(job);
    AUTO_PROCESS struct process trial = {
        .input = manifest, .dir = lease->host.dir, .stop_fd = &watch->wake_fd};
    if (!kubectl(command,
                 "create --dry-run=server --filename=- --output=jsonpath={.metadata.namespace}",
                 &trial, err))
        return false;
    json_array_append_new(command, json_sprintf("--namespace=%s", buf_text(&trial.out)));
    json_set_shared(lease->record, "command", command);
    AUTO_PROCESS struct process create = {.input = manifest, .dir = lease->host.dir};
    if (!lease_save(lease, err) || !kubectl(command, "create --filename=-", &create, err))
        return false;
    AUTO_FREE char *message = xprintf("created the Job %s", name);
    watch->tell(lease, message);
    return true;
}

static bool list(const struct lease *lease, const char *what, json_t **out, struct error *err) {
    AUTO_FREE char *words = xprintf("get %s --output=json", what);
    AUTO_PROCESS struct process get = {.dir = lease->host.dir};
    if (!kubectl(command_of(lease), words, &get, err))
        return false;
    AUTO_JSON json_t *answer = json_loads(buf_text(&get.out), 0, NULL);
    *out = json_share(json_object_get(answer, "items"));
    return *out || error_set(err, ERROR_HOST, "kubectl printed no list");
}

/* A quota or a missing priority class keeps pods from being made, and only an event says so. */
static void find_why_no_pod(const struct lease *lease, struct pod_census *census) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_FREE char *what =
        xprintf("events --field-selector=reason=FailedCreate,involvedObject.name=%s", name);
    AUTO_JSON json_t *events = NULL;
    struct error ignored;
    if (list(lease, what, &events, &ignored))
        snprintf(census->obstacle, sizeof census->obstacle, "%s",
                 json_get_text(json_array_get(events, 0), "message", ""));
}

struct vigil {
    struct pod_census census;
    int failed_looks;
    char told[sizeof((struct pod_census){0}).obstacle];
};

static bool look(const struct lease *lease, const struct lease_watch *watch, struct vigil *vigil,
                 struct error *err) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_FREE char *what = xprintf("jobs,pods --selector=" KUBERNETES_LABEL "=%s", name);
    AUTO_JSON json_t *items = NULL;
    if (!list(lease, what, &items, err))
        return ++vigil->failed_looks < MAX_FAILED_LOOKS;
    vigil->failed_looks = 0;
    struct pod_census *census = &vigil->census;
    strings_release(&census->running);
    *census = (struct pod_census){0};
    if (!kubernetes_census(items, census, err))
        return false;
    if (json_array_size(items) == 1)
        find_why_no_pod(lease, census);
    if (*census->obstacle && !text_equal(census->obstacle, vigil->told)) {
        AUTO_FREE char *message = xprintf("waiting for a pod: %s", census->obstacle);
        watch->tell(lease, message);
        snprintf(vigil->told, sizeof vigil->told, "%s", census->obstacle);
    }
    return true;
}

static bool wait_for_pods(const struct lease *lease, const struct lease_watch *watch,
                          struct vigil *vigil, struct error *err) {
    int64_t wanted = 1;
    double wait_s = DEFAULT_WAIT_S;
    if (!launcher_count(&lease->host, "tunectl_kubernetes_pods", &wanted, err) ||
        !launcher_duration(&lease->host, "tunectl_launch_timeout", &wait_s, err))
        return false;
    double deadline_ms = clock_ms() + wait_s * 1e3, gap_ms = FIRST_POLL_MS;
    while (look(lease, watch, vigil, err)) {
        size_t running = vigil->census.running.count;
        if (running)
            deadline_ms = fmin(deadline_ms, clock_ms() + STRAGGLER_MS);
        if (running >= (size_t)wanted || (running && clock_ms() >= deadline_ms))
            return true;
        if (clock_ms() >= deadline_ms) {
            error_set(err, ERROR_HOST, "no pod ran within %s%s%s", text_of_seconds(wait_s).text,
                      *vigil->told ? ": " : "", vigil->told);
            return error_hint(err, "if the cluster is only busy, raise tunectl_launch_timeout");
        }
        if (poll(&(struct pollfd){watch->wake_fd, POLLIN, 0}, 1, (int)gap_ms))
            return error_set(err, ERROR_HOST, "the wait for a pod was interrupted");
        gap_ms = fmin(gap_ms * 1.5, LAST_POLL_MS);
    }
    return false;
}

static struct host host_of_pod(const struct lease *lease, const char *pod, size_t number) {
    AUTO_FREE char *suffix = xprintf("%zu", number);
    struct host host = lease_derive_host(lease, suffix);
    json_t *prefix = json_deep_copy(command_of(lease));
    AUTO_JSON json_t *rest = json_pack("[ss s o s]", "exec", "--stdin",
                                       "--container=" KUBERNETES_CONTAINER, json_text(pod), "--");
    json_array_extend(prefix, rest);
    json_object_set_new(host.vars, "tunectl_exec", prefix);
    json_set_text(host.vars, "tunectl_transport", "exec");
    if (!json_object_get(host.vars, "tunectl_queue_dir"))
        json_set_text(host.vars, "tunectl_queue_dir", "none");
    return host;
}

static bool await(struct lease *lease, const struct lease_watch *watch, struct host_list *into,
                  struct error *err) {
    struct vigil vigil = {0};
    bool running = wait_for_pods(lease, watch, &vigil, err);
    for (size_t i = 0; running && i < vigil.census.running.count; i++)
        *APPEND(into->items, into->count) =
            host_of_pod(lease, vigil.census.running.items[i], i + 1);
    strings_release(&vigil.census.running);
    return running;
}

static bool give_back(const struct lease *lease, struct error *err) {
    AUTO_FREE char *name = job_name(lease);
    AUTO_FREE char *words =
        xprintf("delete job %s --ignore-not-found --cascade=background --wait=false", name);
    AUTO_PROCESS struct process delete = {
        .dir = lease->host.dir && fs_is_dir(lease->host.dir) ? lease->host.dir : NULL};
    return !command_of(lease) || kubectl(command_of(lease), words, &delete, err);
}

const struct lease_kind kubernetes_leases = {ask, await, give_back};
