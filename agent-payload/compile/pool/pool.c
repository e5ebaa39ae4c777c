#include "compile/pool/pool_parts.h"

#include <sys/eventfd.h>

enum { DEFAULT_LIMIT_S = 300, DEFAULT_CACHE_BYTES = 1 << 30 };
/* For each worker: batches to have at hand, and configs among which to spot the long compiles. */
enum { BATCHES_AHEAD = 2, CONFIGS_AHEAD = 8 };

struct pool *pool_new(const struct pool_options *options) {
    struct pool *pool = xcalloc(1, sizeof *pool);
    pool->options =
        (struct pool_options){.workers = MAX(options->workers, 1),
                              .cuda_home = xstrdup_or_null(options->cuda_home),
                              .cache_dir = xstrdup(options->cache_dir),
                              .env = xstrdup_or_null(options->env),
                              .full_priority = options->full_priority,
                              .limit_s = options->limit_s > 0 ? options->limit_s : DEFAULT_LIMIT_S};
    pool->workers = xcalloc(pool->options.workers, sizeof *pool->workers);
    pool->host_files = json_object();
    pool->wake_fd = eventfd(1, EFD_CLOEXEC);
    if (!build_store_new(options->cache_dir,
                         options->cache_bytes ? options->cache_bytes : DEFAULT_CACHE_BYTES,
                         &pool->store, &pool->store_error))
        error_format_context(&pool->store_error, "cannot open the cache of builds");
    else if (options->rebuild)
        build_store_keep_to_own(pool->store);
    return pool;
}

void pool_free(struct pool *pool) {
    if (!pool)
        return;
    workers_stop(pool);
    for (struct built built; pool_take(pool, &built);)
        built_release(&built);
    for (size_t i = 0; i < pool->unit_count; i++)
        pending_unit_free(pool->units[i]);
    for (size_t i = 0; i < pool->groups.count; i++)
        batch_group_free(pool->groups.items[i]);
    for (size_t i = 0; i < pool->targets.count; i++)
        target_free(pool->targets.items[i]);
    queue_release(&pool->groups);
    queue_release(&pool->targets);
    queue_release(&pool->urgent);
    queue_release(&pool->ready);
    map_release(&pool->unit_index);
    build_store_free(pool->store);
    fd_close(&pool->wake_fd);
    free((char *)pool->options.cuda_home);
    free((char *)pool->options.cache_dir);
    free((char *)pool->options.env);
    json_decref(pool->host_files);
    free(pool->units);
    free(pool->workers);
    free(pool);
}

size_t pool_appetite(const struct builder *builder) {
    const struct target *target = target_of(builder);
    const struct pool *pool = target->pool;
    size_t queued = 0, batch = 1;
    for (size_t i = 0; i < pool->groups.count; i++) {
        const struct batch_group *group = pool->groups.items[i];
        if (group->target != target)
            continue;
        queued += group->queued.count;
        batch = MAX(batch, batch_group_size_limit(group));
    }
    size_t each =
        MAX(BATCHES_AHEAD * batch, target->builder.to_come && target->arch ? CONFIGS_AHEAD : 0U);
    size_t wanted = each * (size_t)pool->options.workers + workers_idle(pool);
    /* Before "auto" is decided nothing comes out, so what has gone in must count too. */
    size_t present = target->compiler ? queued : MAX(queued, target->builds.count / 2);
    return wanted > present ? wanted - present : 0;
}

static bool serves_comparison(const struct pool *pool, const struct pending_unit *unit) {
    for (size_t i = 0; i < pool->groups.count; i++)
        if (((const struct batch_group *)pool->groups.items[i])->comparison.lone_build == unit)
            return true;
    return false;
}

static void cancel_in(struct pool *pool, struct queue *queue, const struct target *target) {
    for (size_t i = queue->count; i-- > 0;) {
        struct pending_unit *unit = queue->items[i];
        size_t kept = 0;
        for (size_t k = 0; k < unit->waiter_count; k++) {
            const struct build_request *request = &unit->waiters[k].build->request;
            if (request->builder == &target->builder && !(request->flags & BUILD_URGENT))
                pending_build_answer(unit->waiters[k], NULL);
            else
                unit->waiters[kept++] = unit->waiters[k];
        }
        unit->waiter_count = kept;
        if (!kept && !serves_comparison(pool, unit))
            pending_unit_finish(queue_take(queue, i), NULL);
    }
}

void pool_cancel(struct builder *builder) {
    struct target *target = target_of(builder);
    struct pool *pool = target->pool;
    target->builder.to_come = 0;
    cancel_in(pool, &pool->urgent, target);
    for (size_t i = 0; i < pool->groups.count; i++)
        cancel_in(pool, &((struct batch_group *)pool->groups.items[i])->queued, target);
}

void pool_pause(struct pool *pool, bool paused) {
    pool->has_news |= pool->paused && !paused;
    pool->paused = paused;
}

size_t pool_running(const struct pool *pool) {
    return (size_t)pool->options.workers - workers_idle(pool);
}

size_t pool_watch(const struct pool *pool, struct pollfd *fds) {
    if (pool->has_news) { /* the caller's poll must not sleep before the next step */
        fds[0] = (struct pollfd){pool->wake_fd, POLLIN, 0};
        return 1;
    }
    size_t count = 0;
    for (int i = 0; i < pool->options.workers; i++)
        if (pool->workers[i].child.pid)
            fds[count++] = child_watch(&pool->workers[i].child);
    return count;
}

static size_t oldest_number(const struct batch_group *group) {
    return group->queued.count ? ((const struct pending_unit *)group->queued.items[0])->number
                               : SIZE_MAX;
}

static bool start_next(struct pool *pool) {
    size_t idle = workers_idle(pool);
    if (pool->paused || !idle)
        return false;
    if (pool->urgent.count) {
        workers_assign(pool, compile_batch_of_one(queue_take(&pool->urgent, 0)));
        return true;
    }
    struct batch_group *oldest = NULL;
    for (size_t i = 0; i < pool->groups.count; i++)
        if (oldest_number(pool->groups.items[i]) < (oldest ? oldest_number(oldest) : SIZE_MAX))
            oldest = pool->groups.items[i];
    if (oldest)
        workers_assign(pool, compile_batch_next(oldest, idle));
    return oldest;
}

static void review(struct pool *pool) {
    for (size_t i = 0; i < pool->groups.count; i++)
        batch_group_review(pool->groups.items[i]);
    for (size_t i = 0; i < pool->targets.count; i++)
        pending_builds_review(pool->targets.items[i]);
}

void pool_step(struct pool *pool) {
    pool->has_news = false;
    workers_listen(pool);
    do
        review(pool);
    while (start_next(pool));
}

bool pool_take(struct pool *pool, struct built *out) {
    if (!pool->ready.count)
        return false;
    AUTO_FREE struct built *built = queue_take(&pool->ready, 0);
    *out = *built;
    return true;
}

double pool_busy_ms(const struct pool *pool) {
    return pool->busy_ms;
}
