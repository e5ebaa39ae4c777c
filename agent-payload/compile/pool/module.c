#include "compile/pool/pool_parts.h"
#include "protocol/host_files.h"

static struct module *in_flight(const struct pool *pool, const char *key, bool alone) {
    AUTO_FREE char *name = outcome_name(key, alone ? WAY_ALONE : WAY_SHARED);
    size_t number = 0;
    return map_get_text(&pool->module_index, name, &number) ? pool->modules[number] : NULL;
}

/* NULL also if a header that it read has changed since. */
static json_t *stored_outcome(const struct pool *pool, const char *name) {
    AUTO_JSON json_t *outcome = build_store_get(pool->store, name);
    json_t *read = json_object_get(outcome, "read");
    host_files_add_all(pool->host_files, read);
    return host_files_agree(read, pool->host_files) ? TAKE(outcome) : NULL;
}

static json_t *from_store(const struct family *family, const char *key) {
    const struct pool *pool = family->target->pool;
    json_t *outcome = stored_outcome(pool, key);
    if (outcome || family->way == WAY_ALONE || family->proof == PROOF_NONE)
        return outcome;
    AUTO_FREE char *name = outcome_name(key, family->way);
    AUTO_JSON json_t *by_shortcut = stored_outcome(pool, name);
    return family_trusts(family, by_shortcut) ? TAKE(by_shortcut) : NULL;
}

static struct module *module_new(const struct module_request *request, struct family *family,
                                 struct digest key) {
    struct pool *pool = request->target->pool;
    struct module *module = xmalloc(sizeof *module);
    *module = (struct module){.key = key,
                              .recipe = json_incref(request->recipe),
                              .family = family,
                              .config = request->config,
                              .number = pool->module_count,
                              .alone = family->way == WAY_ALONE};
    *APPEND(pool->modules, pool->module_count) = module;
    AUTO_FREE char *name = outcome_name(key.hex, module->alone ? WAY_ALONE : WAY_SHARED);
    map_put_text(&pool->module_index, name, module->number);
    queue_push(&family->queued, module);
    return module;
}

struct module *module_obtain(const struct module_request *request, json_t **stored) {
    struct pool *pool = request->target->pool;
    struct family *family = family_for(request);
    struct digest key = target_key_for(request->target, request->compiler, request->recipe);
    struct module *module = in_flight(pool, key.hex, true);
    if (!module && family->way != WAY_ALONE)
        module = in_flight(pool, key.hex, false);
    *stored = module ? NULL : from_store(family, key.hex);
    if (*stored)
        return NULL;
    if (!module)
        module = module_new(request, family, key);
    if (request->urgent && queue_remove(&module->family->queued, module))
        queue_push(&pool->urgent, module);
    return module;
}

void module_requeue(struct module *module, bool alone) {
    family_forget(module->family, module, NULL);
    json_decref(TAKE(module->held));
    module->alone |= alone;
    bool is_urgent = alone;
    for (size_t i = 0; i < module->waiter_count; i++)
        is_urgent |= module->waiters[i].demand->request.flags & BUILD_URGENT;
    queue_push(is_urgent ? &module->family->target->pool->urgent : &module->family->queued, module);
}

void module_finish(struct module *module, const json_t *outcome) {
    struct pool *pool = module->family->target->pool;
    pool->modules[module->number] = NULL;
    for (size_t i = 0; i < pool->families.count; i++)
        family_forget(pool->families.items[i], module, outcome);
    for (size_t i = 0; i < module->waiter_count; i++)
        demand_answer(module->waiters[i], json_share(outcome));
    module_free(module);
}

void module_free(struct module *module) {
    if (!module)
        return;
    json_decref(module->recipe);
    json_decref(module->held);
    free(module->waiters);
    free(module);
}
