#include "relay/relay_state.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/toolchain.h"
#include "compile/toolchain/toolkit.h"
#include "executor/process/interpreter.h"
#include "host/facts.h"
#include "host/workdir.h"
#include "jobdir/folder.h"
#include "jobdir/job_control.h"
#include "jobdir/liveness.h"
#include "jobdir/node.h"
#include "jobdir/slurm.h"
#include "protocol/host_files.h"
#include "relay/shipped.h"
#include "relay/tidy.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <unistd.h>

static json_t *news_named(const char *name) {
    return json_pack("{ss}", "news", name);
}

static json_t *refusal(const struct error *err) {
    json_t *news = news_named("refused");
    json_set_error(news, err);
    /* To the controller, this machine's files and processes are the host's fault. */
    if (err->kind == ERROR_SYSTEM)
        json_set_text(news, "kind", error_kind_name(ERROR_HOST));
    return news;
}

static const char *stream_of(const json_t *request) {
    return json_get_text(request, "stream", "");
}

static void unfollow(struct relay *relay, const char *stream) {
    for (size_t i = relay->following_count; i-- > 0;)
        if (text_equal(stream_of(relay->followings[i].request), stream))
            relay_drop_following(relay, i);
}

static bool find_job(const struct relay *relay, const json_t *request, char **dir,
                     struct error *err) {
    *dir = folder_find(&relay->setup->workdirs, stream_of(request));
    return *dir || error_set(err, ERROR_MISSING, "the job's folder is not on the host");
}

static void pass_on(void *context, const json_t *request, json_t *answer, const struct error *err) {
    relay_tell(context, request, answer ? json_incref(answer) : refusal(err));
}

/* Answers `missing` and sets `*asked` if the controller has to send some of `names` first. */
static bool ask_for_blobs(struct relay *relay, const json_t *request, const struct strings *names,
                          bool *asked, struct error *err) {
    AUTO_JSON json_t *missing = json_array();
    if (!relay->workdir) {
        *err = relay->no_workdir;
        return false;
    }
    if (!blobs_find_missing(&relay->intake, names, missing, err))
        return false;
    *asked = json_array_size(missing);
    if (*asked)
        relay_tell(relay, request, json_pack("{ss sO}", "news", "missing", "blobs", missing));
    return true;
}

static json_t *gpus_for_jobs(const struct relay *relay) {
    json_t *gpus = NULL;
    struct error ignored;
    if (!relay->limits.uses_slurm)
        return facts_list_gpus(relay->limits.gpus, relay->workdir, &gpus, &ignored) ? gpus : NULL;
    AUTO_JSON json_t *node = node_recall(relay->workdir, &relay->limits);
    return json_share(json_object_get(node, "gpus"));
}

/* The request's architecture, else that of the first GPU; NULL without one. */
static char *arch_for(const struct relay *relay, const json_t *request) {
    const char *arch = json_get_text(request, "arch", NULL);
    AUTO_JSON json_t *gpus = arch ? NULL : gpus_for_jobs(relay);
    if (!arch)
        arch = device_of(json_object_get(json_array_get(gpus, 0), "device")).arch;
    return *arch ? xstrdup(arch) : NULL;
}

static json_t *ask_interpreter(const struct relay *relay) {
    AUTO_FREE char *path = NULL;
    json_t *toolchain = NULL;
    struct error err;
    if (!interpreter_find(&relay->limits, &path, &toolchain, &err))
        return refusal(&err);
    return json_pack("{ss s[o]}", "news", "toolchains", "toolchains", toolchain);
}

static json_t *ask_toolchains(void *context, const json_t *request) {
    const struct relay *relay = context;
    const json_t *toolkit = json_object_get(request, "toolkit");
    SCOPED(problem) *problem = NULL;
    json_t *toolchains = NULL;
    struct error err;
    if (!problem_new(json_object_get(request, "problem"), &problem, NULL, &err) ||
        (toolkit && !shipped_install(relay->workdir, toolkit, &err)))
        return refusal(&err);
    if (problem->kind->builds_itself)
        return ask_interpreter(relay);
    if (relay->workdir)
        shipped_use(relay->workdir);
    AUTO_FREE char *arch = problem->language == LANGUAGE_CUDA ? arch_for(relay, request) : NULL;
    AUTO_FREE char *build_dir = relay->workdir ? path_join(relay->workdir, WORKDIR_BUILD) : NULL;
    struct toolchain_site site = {relay->limits.cuda_home, relay->limits.env, build_dir};
    double changed_s = 0;
    if (toolchains_for_arch(problem, &site, arch, &toolchains, &changed_s, &err)) {
        json_t *files = json_object();
        host_files_add_all(files, json_object_get(request, "files"));
        return json_pack("{ss so so sf}", "news", "toolchains", "toolchains", toolchains, "files",
                         files, "unchanged_s", clock_unix_s() - changed_s);
    }
    json_t *news = refusal(&err);
    if (arch && !text_equal(problem->compiler, "nvcc"))
        json_set_text(news, "wants_toolkit", facts_machine());
    return news;
}

static bool describe(struct relay *relay, json_t *request, struct error *err) {
    static const struct probe_kind kind = {ask_toolchains, pass_on};
    const json_t *toolkit = json_object_get(request, "toolkit");
    AUTO_STRINGS struct strings blobs = {0};
    bool asked = false;
    blobs_of_files(json_object_get(toolkit, "files"), &blobs);
    if (toolkit && (!shipped_check_driver(toolkit, toolkit_driver_series(), err) ||
                    !ask_for_blobs(relay, request, &blobs, &asked, err)))
        return false;
    if (!asked)
        probes_add(&relay->probes, &kind, relay, request);
    return true;
}

static bool submit(struct relay *relay, json_t *request, struct error *err) {
    json_t *order = json_object_get(request, "order");
    AUTO_FREE char *dir = folder_find(&relay->setup->workdirs, stream_of(request));
    bool tied = json_get_bool(request, "tied");
    if (tied && relay->tie[0] < 0 && pipe2(relay->tie, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    if (!dir) {
        AUTO_STRINGS struct strings blobs = {0};
        bool asked = false;
        blobs_of_order(order, &blobs);
        if (!ask_for_blobs(relay, request, &blobs, &asked, err) || asked)
            return asked;
        json_set_shared(order, "limits", relay->limits.document);
        json_set_bool(order, "tied", tied);
        if (!folder_create(relay->workdir, stream_of(request), order, err) ||
            !find_job(relay, request, &dir, err))
            return false;
    }
    if (!job_control_launch(dir, relay->setup->payload, relay->limits.uses_slurm,
                            tied ? relay->tie[0] : -1, err))
        return false;
    relay_tell(relay, request, news_named("submitted"));
    return true;
}

static bool follow(struct relay *relay, json_t *request, struct error *err) {
    AUTO_FREE char *dir = NULL;
    unfollow(relay, stream_of(request));
    if (!find_job(relay, request, &dir, err))
        return false;
    if (relay->inotify_fd < 0)
        relay->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    *APPEND(relay->followings, relay->following_count) = (struct following){
        follower_new(dir, json_get_int(request, "after", 0), relay->setup->greeting.lost_after_s,
                     relay->inotify_fd),
        json_incref(request),
    };
    relay_tell(relay, request, news_named("following"));
    return true;
}

static bool status(struct relay *relay, json_t *request, struct error *err) {
    AUTO_FREE char *dir = NULL;
    struct liveness liveness = {0};
    if (find_job(relay, request, &dir, err))
        liveness = liveness_read(dir, relay->setup->greeting.lost_after_s, NULL);
    json_t *news = news_named("status");
    json_set_text(news, "state", dir ? job_state_name(liveness.state) : "missing");
    json_set_int(news, "seq", liveness.seq);
    json_set_text(news, "queued", *liveness.queued ? liveness.queued : NULL);
    relay_tell(relay, request, news);
    return true;
}

static bool post(struct relay *relay, json_t *request, struct error *err) {
    AUTO_FREE char *dir = NULL;
    if (!find_job(relay, request, &dir, err) ||
        !job_control_post(dir, json_object_get(request, "message"), err))
        return false;
    relay_tell(relay, request, news_named("posted"));
    return true;
}

/* A supervisor that still runs, or is woken here, takes the loss of its folder for a `cancel`. */
static bool release(struct relay *relay, json_t *request, struct error *err) {
    if (relay->workdir)
        folder_mark_released(relay->workdir, stream_of(request));
    AUTO_FREE char *dir = folder_find(&relay->setup->workdirs, stream_of(request));
    unfollow(relay, stream_of(request));
    if (dir) {
        liveness_signal(dir, SIGCONT);
        slurm_cancel(dir); /* it may have been requeued */
    }
    if (dir && !workdir_discard(dir))
        return error_errno(err, "cannot remove '%s'", dir);
    relay_tell(relay, request, news_named("released"));
    return true;
}

static json_t *ask_clean(void *context, const json_t *request) {
    const struct relay *relay = context;
    struct cleaning cleaning = {json_get_bool(request, "unfetched"),
                                relay->setup->greeting.lost_after_s};
    for (size_t i = 0; i < relay->setup->workdirs.count; i++)
        if (workdir_is_private(relay->setup->workdirs.items[i]))
            tidy_all(relay->setup->workdirs.items[i], &cleaning);
    json_t *news = news_named("cleaned");
    json_set_int(news, "freed_bytes", cleaning.freed_bytes);
    json_set_int(news, "live_jobs", cleaning.live_jobs);
    json_set_int(news, "unfetched_jobs", cleaning.unfetched_jobs);
    return news;
}

static bool clean(struct relay *relay, json_t *request, struct error *err) {
    static const struct probe_kind kind = {ask_clean, pass_on};
    (void)err;
    probes_add(&relay->probes, &kind, relay, request);
    return true;
}

void relay_answer(struct relay *relay, json_t *request) {
    /* Each tells its answer, now or later, or fails and so is refused. */
    static const struct {
        const char *name;
        bool (*serve)(struct relay *relay, json_t *request, struct error *err);
    } requests[] = {
        {"describe", describe}, {"submit", submit},   {"follow", follow}, {"status", status},
        {"post", post},         {"release", release}, {"clean", clean},
    };
    const char *name = json_get_text(request, "request", "");
    struct error err;
    error_set(&err, ERROR_USAGE, "unknown request '%s'", name);
    for (size_t i = 0; i < ARRAY_LEN(requests); i++)
        if (text_equal(requests[i].name, name) && requests[i].serve(relay, request, &err))
            return;
    relay_tell(relay, request, refusal(&err));
}
