#include "base/clock.h"
#include "base/fs.h"
#include "base/process.h"
#include "compile/pool/pool_parts.h"
#include "compile/toolchain/dependencies.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/worker/worker.h"
#include "csource/header_walk.h"

#include <signal.h>
#include <sys/wait.h>

/* Workers watch their own processor time. This bounds one that waits for ever instead. */
enum { WALL_TIME_FACTOR = 6 };

size_t crew_idle(const struct pool *pool) {
    size_t count = 0;
    for (int i = 0; i < pool->options.workers; i++)
        count += !pool->workers[i].job.family;
    return count;
}

static int stop(struct worker *worker) {
    int status = child_stop(&worker->child);
    if (worker->scratch)
        fs_remove_tree(worker->scratch);
    free(TAKE(worker->scratch));
    return status;
}

static bool start(struct pool *pool, struct worker *worker, struct error *err) {
    stop(worker);
    AUTO_FREE char *name = xprintf("worker-%zu", pool->workers_started++);
    AUTO_FREE char *std_dir = build_store_path(pool->store, "include");
    worker->scratch = build_store_path(pool->store, name);
    struct worker_setup setup = {pool->store, worker->scratch, std_dir, pool->options.limit_s,
                                 pool->options.full_priority};
    return fs_make_dirs(worker->scratch, 0700, err) &&
           child_start(&worker->child, worker_main, &setup, err);
}

static json_t *describe(const struct job *job) {
    const struct target *target = job->family->target;
    json_t *modules = json_array();
    for (size_t i = 0; i < job->modules.count; i++) {
        const struct module *module = job->modules.items[i];
        json_array_append_new(
            modules, json_pack("{ss sO}", "key", module->key.hex, "recipe", module->recipe));
    }
    json_t *message =
        json_pack("{so so si sb sb so}", "tree", json_text(target->tree), "files",
                  strings_to_json(&target->sources.paths), "way", job->way, "if_heavy",
                  job->if_heavy, "time_fixed", job->time_fixed, "modules", modules);
    json_set_shared(message, "compiler", job->family->compiler);
    json_set_text(message, "arch", target->arch);
    return message;
}

/* A compiler that was killed once says nothing of the config, which may well be the winner. */
static bool earns_second_try(struct module *module, const json_t *outcome) {
    if (outcome_status(outcome) != TRIAL_HOST_FAULT || module->faulted)
        return false;
    module->faulted = true;
    return true;
}

/* `failure` is the outcome of the modules that got no answer; without one they are queued again. */
static void end_job(struct pool *pool, struct worker *worker, const json_t *end,
                    const json_t *failure) {
    struct job job = worker->job;
    worker->job = (struct job){0};
    pool->busy_ms += clock_ms() - worker->started_ms;
    family_hear_end(&job, end);
    for (size_t i = 0; i < job.modules.count; i++) {
        struct module *module = job.modules.items[i];
        if (module && failure && outcome_status(failure) == TRIAL_COMPILE_ERROR)
            build_store_put(pool->store, module->key.hex, failure, false);
        if (module && failure && !earns_second_try(module, failure))
            module_finish(module, failure);
        else if (module)
            module_requeue(module, !end);
    }
    queue_release(&job.modules);
}

void crew_start(struct pool *pool, struct job job) {
    struct worker *worker = pool->workers;
    while (worker->job.family)
        worker++;
    worker->job = job;
    worker->started_ms = worker->heard_ms = clock_ms();
    if (worker->child.pid && channel_send(&worker->child.channel, describe(&job)))
        return;
    struct error err;
    if (start(pool, worker, &err)) {
        channel_send(&worker->child.channel, describe(&job));
        return;
    }
    AUTO_JSON json_t *fault = outcome_of_failure(TRIAL_HOST_FAULT, err.message, NULL);
    end_job(pool, worker, NULL, fault);
}

static json_t *outcome_of_death(const struct pool *pool, int status, bool overdue) {
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (overdue || number == SIGPROF) {
        double limit_s = pool->options.limit_s * (overdue ? WALL_TIME_FACTOR : 1);
        AUTO_FREE char *message =
            xprintf("the compiler did not finish within %s", text_of_seconds(limit_s).text);
        return outcome_of_failure(TRIAL_COMPILE_ERROR, message,
                                  "leave out configs that unroll this much with `require`");
    }
    bool from_outside = compilation_was_killed(number) || number == SIGXCPU;
    AUTO_FREE char *message =
        xprintf("the compiler %s %s", from_outside ? "was killed by" : "crashed with",
                process_describe(status).text);
    return outcome_of_failure(
        from_outside ? TRIAL_HOST_FAULT : TRIAL_COMPILE_ERROR, message,
        number == SIGKILL ? "the host may be out of memory: lower tunectl_cpus" : NULL);
}

/* Only a lone build can be blamed on its config. What took a shortcut is built again, alone. */
static void bury(struct pool *pool, struct worker *worker, bool overdue) {
    pid_t pid = worker->child.pid;
    int status = stop(worker);
    if (!worker->job.family)
        return;
    AUTO_FREE char *last_words = dependencies_read_list(worker->job.family->target->tree, pid);
    AUTO_FREE char *fault = diagnostics_host_fault(last_words);
    AUTO_JSON json_t *failure = NULL;
    if (worker->job.way == WAY_ALONE)
        failure = fault ? outcome_of_failure(TRIAL_HOST_FAULT, fault, NULL)
                        : outcome_of_death(pool, status, overdue);
    end_job(pool, worker, NULL, failure);
}

static void hear(struct pool *pool, struct worker *worker, const json_t *message) {
    struct queue *modules = &worker->job.modules;
    size_t index = (size_t)json_get_int(message, "module", -1);
    worker->heard_ms = clock_ms();
    struct module *module = index < modules->count ? TAKE(modules->items[index]) : NULL;
    const json_t *outcome = json_object_get(message, "outcome");
    if (module && earns_second_try(module, outcome))
        module_requeue(module, true);
    else if (module)
        family_hear(&worker->job, module, outcome);
    if (json_get_bool(message, "end") && worker->job.family)
        end_job(pool, worker, message, NULL);
    if (json_get_bool(message, "retire"))
        stop(worker);
}

void crew_listen(struct pool *pool) {
    double patience_ms = pool->options.limit_s * WALL_TIME_FACTOR * 1e3;
    for (int i = 0; i < pool->options.workers; i++) {
        struct worker *worker = &pool->workers[i];
        for (json_t *message; (message = child_receive(&worker->child)); json_decref(message))
            hear(pool, worker, message);
        if (worker->child.ended ||
            (worker->job.family && child_is_frozen(&worker->child, worker->heard_ms)))
            bury(pool, worker, false);
        else if (worker->job.family && clock_ms() - worker->heard_ms > patience_ms)
            bury(pool, worker, true);
    }
}

void crew_stop(struct pool *pool) {
    /* All at once, because each takes a while to give back its memory. */
    for (int i = 0; i < pool->options.workers; i++)
        if (pool->workers[i].child.pid)
            kill(-pool->workers[i].child.pid, SIGKILL);
    for (int i = 0; i < pool->options.workers; i++) {
        stop(&pool->workers[i]);
        queue_release(&pool->workers[i].job.modules);
    }
}
