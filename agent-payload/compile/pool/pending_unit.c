#include "compile/pool/pool_parts.h"
#include "protocol/host_files.h"

static struct pending_unit *find_pending(const struct pool *pool, const char *key, bool alone) {
    AUTO_FREE char *name = unit_result_name(key, alone ? MODE_ALONE : MODE_SHARED);
    size_t number = 0;
    return map_get_text(&pool->unit_index, name, &number) ? pool->units[number] : NULL;
}

/* NULL also if the record is damaged, or a header that it read has changed since. */
static struct unit_result *stored_result(const struct wanted_unit *wanted, const char *key,
                                         enum build_mode mode) {
    const struct pool *pool = wanted->target->pool;
    AUTO_FREE char *name = unit_result_name(key, mode);
    AUTO_JSON json_t *record = build_store_get(pool->store, name);
    SCOPED(unit_result) *result = unit_result_read(record);
    if (!result || (result->status == TRIAL_OK && !wanted->request->survey &&
                    result->entry_count != wanted->request->entries.count))
        return NULL;
    host_files_add_all(pool->host_files, result->read);
    return host_files_agree(result->read, pool->host_files) ? TAKE(result) : NULL;
}

static struct unit_result *from_store(const struct wanted_unit *wanted,
                                      const struct batch_group *group, const char *key) {
    struct unit_result *lone = stored_result(wanted, key, MODE_ALONE);
    if (lone || group->mode == MODE_ALONE || group->proof == PROOF_NONE)
        return lone;
    SCOPED(unit_result) *batched = stored_result(wanted, key, group->mode);
    return batch_group_trusts(group, batched) ? TAKE(batched) : NULL;
}

static struct pending_unit *enqueue(const struct wanted_unit *wanted, struct batch_group *group,
                                    struct digest key) {
    struct pool *pool = wanted->target->pool;
    struct pending_unit *unit = xmalloc(sizeof *unit);
    *unit = (struct pending_unit){.key = key,
                                  .request = unit_request_share(wanted->request),
                                  .group = group,
                                  .config = wanted->config,
                                  .number = pool->unit_count,
                                  .alone = group->mode == MODE_ALONE};
    *APPEND(pool->units, pool->unit_count) = unit;
    AUTO_FREE char *name = unit_result_name(key.hex, unit->alone ? MODE_ALONE : MODE_SHARED);
    map_put_text(&pool->unit_index, name, unit->number);
    queue_push(&group->queued, unit);
    return unit;
}

struct pending_unit *pending_unit_obtain(const struct wanted_unit *wanted,
                                         struct unit_result **stored) {
    struct pool *pool = wanted->target->pool;
    struct batch_group *group = batch_group_for(wanted);
    struct digest key = target_key_for(wanted->target, wanted->compiler, wanted->request);
    struct pending_unit *unit = find_pending(pool, key.hex, true);
    if (!unit && group->mode != MODE_ALONE)
        unit = find_pending(pool, key.hex, false);
    *stored = unit ? NULL : from_store(wanted, group, key.hex);
    if (*stored)
        return NULL;
    if (!unit)
        unit = enqueue(wanted, group, key);
    if (wanted->urgent && queue_remove(&unit->group->queued, unit))
        queue_push(&pool->urgent, unit);
    return unit;
}

void pending_unit_requeue(struct pending_unit *unit, bool alone) {
    batch_group_forget(unit->group, unit, NULL);
    unit_result_free(TAKE(unit->held));
    unit->alone |= alone;
    bool is_urgent = alone;
    for (size_t i = 0; i < unit->waiter_count; i++)
        is_urgent |= unit->waiters[i].build->request.flags & BUILD_URGENT;
    queue_push(is_urgent ? &unit->group->target->pool->urgent : &unit->group->queued, unit);
}

void pending_unit_finish(struct pending_unit *unit, struct unit_result *result) {
    struct pool *pool = unit->group->target->pool;
    pool->units[unit->number] = NULL;
    for (size_t i = 0; i < pool->groups.count; i++)
        batch_group_forget(pool->groups.items[i], unit, result);
    for (size_t i = 0; i < unit->waiter_count; i++)
        pending_build_answer(unit->waiters[i], result);
    pending_unit_free(unit);
}

void pending_unit_free(struct pending_unit *unit) {
    if (!unit)
        return;
    unit_request_free(unit->request);
    unit_result_free(unit->held);
    free(unit->waiters);
    free(unit);
}
