#include "base/clock.h"
#include "base/fs.h"
#include "base/process/process.h"
#include "compile/pool/pool_parts.h"
#include "compile/toolchain/dependencies.h"
#include "compile/toolchain/diagnostics.h"
#include "compile/worker/worker.h"

#include <signal.h>
#include <sys/wait.h>

/* Workers watch their own processor time. This bounds one that waits for ever instead. */
enum { WALL_TIME_FACTOR = 6 };

size_t workers_idle(const struct pool *pool) {
    size_t count = 0;
    for (int i = 0; i < pool->options.workers; i++)
        count += !pool->workers[i].batch.group;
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

static bool send_batch(struct worker *worker) {
    const struct compile_batch *batch = &worker->batch;
    const struct target *target = batch->group->target;
    struct batch_request request = {batch->group->compiler, target->arch, target->tree,
                                    target->sources.paths,  batch->mode,  batch->if_heavy,
                                    batch->time_fixed};
    for (size_t i = 0; i < batch->units.count; i++) {
        const struct pending_unit *unit = batch->units.items[i];
        *APPEND(request.units, request.unit_count) = unit->request;
        strings_add(&request.keys, unit->key.hex);
    }
    json_t *message = batch_request_write(&request);
    free(request.units);
    strings_release(&request.keys);
    return channel_send(&worker->child.channel, message);
}

/* A compiler that was killed once says nothing of the config, which may well be the winner. */
static bool earns_second_try(struct pending_unit *unit, const struct unit_result *result) {
    if (result->status != TRIAL_HOST_FAULT || unit->faulted)
        return false;
    unit->faulted = true;
    return true;
}

/* `failure` is the result of the units that got no reply; without one they are queued again. */
static void end_batch(struct pool *pool, struct worker *worker, const struct batch_reply *reply,
                      struct unit_result *failure) {
    struct compile_batch batch = worker->batch;
    worker->batch = (struct compile_batch){0};
    pool->busy_ms += clock_ms() - worker->started_ms;
    compile_batch_end(&batch, reply);
    for (size_t i = 0; i < batch.units.count; i++) {
        struct pending_unit *unit = batch.units.items[i];
        if (!unit)
            continue;
        AUTO_FREE char *name = unit_result_name(unit->key.hex, MODE_ALONE);
        if (failure && failure->status == TRIAL_COMPILE_ERROR)
            build_store_put(pool->store, name, failure->json, false);
        if (failure && !earns_second_try(unit, failure))
            pending_unit_finish(unit, failure);
        else
            pending_unit_requeue(unit, !reply->end);
    }
    queue_release(&batch.units);
}

void workers_assign(struct pool *pool, struct compile_batch batch) {
    struct worker *worker = pool->workers;
    while (worker->batch.group)
        worker++;
    worker->batch = batch;
    worker->started_ms = worker->heard_ms = clock_ms();
    if (worker->child.pid && send_batch(worker))
        return;
    struct error err;
    if (start(pool, worker, &err)) {
        send_batch(worker);
        return;
    }
    SCOPED(unit_result) *fault = unit_result_failure(TRIAL_HOST_FAULT, err.message, NULL);
    end_batch(pool, worker, &(struct batch_reply){0}, fault);
}

static struct unit_result *result_of_death(const struct pool *pool, int status, bool overdue) {
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (overdue || number == SIGPROF) {
        double limit_s = pool->options.limit_s * (overdue ? WALL_TIME_FACTOR : 1);
        AUTO_FREE char *message =
            xprintf("the compiler did not finish within %s", text_of_seconds(limit_s).text);
        return unit_result_failure(TRIAL_COMPILE_ERROR, message,
                                   "leave out configs that unroll this much with `require`");
    }
    bool from_outside = compilation_was_killed(number) || number == SIGXCPU;
    AUTO_FREE char *message =
        xprintf("the compiler %s %s", from_outside ? "was killed by" : "crashed with",
                process_describe(status).text);
    return unit_result_failure(
        from_outside ? TRIAL_HOST_FAULT : TRIAL_COMPILE_ERROR, message,
        number == SIGKILL ? "the host may be out of memory: lower tunectl_cpus" : NULL);
}

/* Only a lone build can be blamed on its config. What took a shortcut is built again, alone. */
static void give_up_on(struct pool *pool, struct worker *worker, bool overdue) {
    pid_t pid = worker->child.pid;
    int status = stop(worker);
    if (!worker->batch.group)
        return;
    AUTO_FREE char *output = dependencies_read_list(worker->batch.group->target->tree, pid);
    AUTO_FREE char *fault = diagnostics_host_fault(output);
    SCOPED(unit_result) *failure = NULL;
    if (worker->batch.mode == MODE_ALONE)
        failure = fault ? unit_result_failure(TRIAL_HOST_FAULT, fault, NULL)
                        : result_of_death(pool, status, overdue);
    end_batch(pool, worker, &(struct batch_reply){0}, failure);
}

static void take_reply(struct pool *pool, struct worker *worker, struct batch_reply reply) {
    struct queue *units = &worker->batch.units;
    worker->heard_ms = clock_ms();
    SCOPED(unit_result) *result = unit_result_read(reply.result);
    struct pending_unit *unit =
        result && (size_t)reply.unit < units->count ? TAKE(units->items[reply.unit]) : NULL;
    if (unit && earns_second_try(unit, result))
        pending_unit_requeue(unit, true);
    else if (unit)
        compile_batch_answer(&worker->batch, unit, result);
    if (reply.end && worker->batch.group)
        end_batch(pool, worker, &reply, NULL);
    if (reply.too_large)
        stop(worker);
}

void workers_listen(struct pool *pool) {
    double patience_ms = pool->options.limit_s * WALL_TIME_FACTOR * 1e3;
    for (int i = 0; i < pool->options.workers; i++) {
        struct worker *worker = &pool->workers[i];
        for (json_t *message; (message = child_receive(&worker->child)); json_decref(message))
            take_reply(pool, worker, batch_reply_read(message));
        if (worker->child.ended ||
            (worker->batch.group && child_is_frozen(&worker->child, worker->heard_ms)))
            give_up_on(pool, worker, false);
        else if (worker->batch.group && clock_ms() - worker->heard_ms > patience_ms)
            give_up_on(pool, worker, true);
    }
}

void workers_stop(struct pool *pool) {
    /* All at once, because each takes a while to give back its memory. */
    for (int i = 0; i < pool->options.workers; i++)
        if (pool->workers[i].child.pid)
            kill(-pool->workers[i].child.pid, SIGKILL);
    for (int i = 0; i < pool->options.workers; i++) {
        stop(&pool->workers[i]);
        queue_release(&pool->workers[i].batch.units);
    }
}
