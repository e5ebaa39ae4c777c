/* Which mode a group builds in, the proof of it that pool_parts.h explains, and its batches. */
#include "compile/pool/pool_parts.h"

#include "base/json_fields.h"
#include "base/text.h"

#include <string.h>

enum { FIRST_CHECK = 64, CHECK_SPACING = 4 };
enum { SHARE_WORTH_COMPARING = 4 }; /* configs left for each worker */
enum { LOOKAHEAD = 1024 };
enum { CRITICAL_SHARE = 3 }; /* a compile of over a third of a worker's remaining time goes first */

static const char *const proof_names[] = {"none", "singly", "together", NULL};
static const struct json_field stored_fields[] = {
    JSON_ENUM(struct batch_group, mode, build_mode_names),
    JSON_ENUM(struct batch_group, proof, proof_names),
    {0}};

static void recall(struct batch_group *group, const struct unit_request *request) {
    /* Each copy of a constant would lie at another address, which is part of the machine code. */
    enum build_mode limit = request->constants.count ? MODE_TRIMMED : MODE_SHARED;
    enum build_mode fastest = group->mode = MIN(limit, group->compiler->toolchain->fastest_mode);
    AUTO_JSON json_t *record = build_store_get(group->target->pool->store, group->id.hex);
    json_fields_read(stored_fields, record, group);
    if (group->mode > fastest || group->target->notes.alone)
        group->mode = MODE_ALONE;
}

static void remember(const struct batch_group *group) {
    AUTO_JSON json_t *record = json_fields_write(stored_fields, group, json_object());
    build_store_put(group->target->pool->store, group->id.hex, record, true);
}

struct batch_group *batch_group_for(const struct wanted_unit *wanted) {
    struct target *target = wanted->target;
    bool alone = wanted->alone || wanted->request->on_host;
    AUTO_FREE char *identity =
        xprintf("%s %s %s %d", target->notes_key.hex, unit_request_group(wanted->request).hex,
                wanted->compiler->build, alone);
    struct digest id = sha256_of(identity, strlen(identity));
    for (size_t i = 0; i < target->pool->groups.count; i++) {
        struct batch_group *group = target->pool->groups.items[i];
        if (group->target == target && group->compiler == wanted->compiler &&
            text_equal(group->id.hex, id.hex))
            return group;
    }
    struct batch_group *group = xmalloc(sizeof *group);
    *group = (struct batch_group){target, wanted->compiler, id, .next_check = FIRST_CHECK,
                                  .cost.problem = target->problem};
    if (!alone)
        recall(group, wanted->request);
    queue_push(&target->pool->groups, group);
    return group;
}

static void end_comparison(struct batch_group *group) {
    unit_result_free(group->comparison.batched);
    unit_result_free(group->comparison.lone);
    group->comparison = (struct build_comparison){0};
}

void batch_group_free(struct batch_group *group) {
    end_comparison(group);
    queue_release(&group->queued);
    queue_release(&group->held);
    compile_cost_release(&group->cost);
    free(group);
}

static enum proof proof_needed(const struct unit_result *result) {
    return result->copies > 1 ? PROOF_TOGETHER : PROOF_SINGLY;
}

bool batch_group_trusts(const struct batch_group *group, const struct unit_result *result) {
    return result && result->mode == group->mode && group->proof >= proof_needed(result);
}

static void start_comparison(struct batch_group *group, struct pending_unit *unit) {
    struct build_comparison *comparison = &group->comparison;
    *comparison = (struct build_comparison){.active = true,
                                            .batched_build = unit->held ? NULL : unit,
                                            .batched = unit_result_share(unit->held)};
    struct wanted_unit lone = {group->target, group->compiler, unit->request,
                               unit->config,  .alone = true,   .urgent = true};
    comparison->lone_build = pending_unit_obtain(&lone, &comparison->lone);
}

void batch_group_forget(struct batch_group *group, const struct pending_unit *unit,
                        struct unit_result *result) {
    struct build_comparison *comparison = &group->comparison;
    if (comparison->lone_build == unit && result) {
        comparison->lone_build = NULL;
        comparison->lone = unit_result_share(result);
    } else if (comparison->batched_build == unit || comparison->lone_build == unit) {
        end_comparison(group);
    }
}

void batch_group_fall_back(struct batch_group *group, enum build_mode mode) {
    if (group->mode <= mode)
        return;
    group->mode = mode;
    group->proof = PROOF_NONE;
    group->has_fallen_back = true;
    end_comparison(group);
    while (group->held.count)
        pending_unit_requeue(queue_take(&group->held, 0), false);
    remember(group);
}

static void release_trusted(struct batch_group *group) {
    for (size_t i = 0; i < group->held.count;) {
        struct pending_unit *unit = group->held.items[i];
        if (batch_group_trusts(group, unit->held))
            pending_unit_finish(queue_take(&group->held, i), unit->held);
        else
            i++;
    }
}

static void conclude(struct batch_group *group) {
    SCOPED(unit_result) *batched = TAKE(group->comparison.batched);
    SCOPED(unit_result) *lone = TAKE(group->comparison.lone);
    end_comparison(group);
    if (lone->status == TRIAL_HOST_FAULT) {
        while (group->held.count)
            pending_unit_requeue(queue_take(&group->held, 0), true);
    } else if (!unit_results_have_same_code(batched, lone)) {
        batch_group_fall_back(group, (enum build_mode)(group->mode - 1));
    } else if (group->proof < proof_needed(batched)) {
        group->proof = proof_needed(batched);
        remember(group);
        release_trusted(group);
    }
}

void batch_group_review(struct batch_group *group) {
    for (;;) {
        if (!group->comparison.active && group->held.count)
            start_comparison(group, group->held.items[group->held.count - 1]);
        if (!group->comparison.batched || !group->comparison.lone)
            return;
        conclude(group);
    }
}

static void learn(const struct compile_batch *batch, const struct pending_unit *unit,
                  const struct unit_result *result) {
    struct batch_group *group = batch->group;
    double cost_ms = result->compile_ms;
    /* Behind heavy headers, the time of a lone build says little about the config. */
    if (result->status != TRIAL_OK || (result->mode != group->mode && !batch->if_heavy))
        return;
    double fixed_ms = group->fixed_ms / (double)result->copies;
    compile_cost_learn(&group->cost, &unit->config, MAX(cost_ms - fixed_ms, cost_ms / 10));
}

void compile_batch_answer(const struct compile_batch *batch, struct pending_unit *unit,
                          struct unit_result *result) {
    struct batch_group *group = unit->group;
    enum build_mode mode = result->mode;
    learn(batch, unit, result);
    if (mode != MODE_ALONE && mode != group->mode) {
        pending_unit_requeue(unit, false);
        return;
    }
    if (mode != MODE_ALONE && group->comparison.batched_build == unit) {
        group->comparison.batched_build = NULL;
        group->comparison.batched = unit_result_share(result);
    }
    if (mode == MODE_ALONE || batch_group_trusts(group, result)) {
        pending_unit_finish(unit, result);
        return;
    }
    unit->held = unit_result_share(result);
    queue_push(&group->held, unit);
}

void compile_batch_end(const struct compile_batch *batch, const struct batch_reply *reply) {
    struct batch_group *group = batch->group;
    if (batch->time_fixed) {
        group->fixed_ms = reply->fixed_ms;
        group->timing_fixed = false;
    }
    if (reply->unfit)
        batch_group_fall_back(group, (enum build_mode)(batch->mode - 1));
}

size_t batch_group_size_limit(const struct batch_group *group) {
    bool batches = group->mode == MODE_SHARED && group->proof != PROOF_NONE;
    return batches ? batch_limit(group->fixed_ms, group->cost.mean_ms) : 1;
}

/* Of all targets, as they share the workers. */
static size_t configs_remaining(const struct pool *pool) {
    size_t count = 0;
    for (size_t i = 0; i < pool->groups.count; i++)
        count += ((const struct batch_group *)pool->groups.items[i])->queued.count;
    for (size_t i = 0; i < pool->targets.count; i++)
        count += ((const struct target *)pool->targets.items[i])->builder.to_come;
    return count;
}

/* The oldest unit, unless a long compile would otherwise end after all the others. */
static size_t next_in_line(const struct batch_group *group, double remaining_ms) {
    size_t longest = 0;
    double longest_ms = 0;
    for (size_t i = 0; i < MIN(group->queued.count, LOOKAHEAD); i++) {
        const struct pending_unit *unit = group->queued.items[i];
        double cost_ms = compile_cost_ms(&group->cost, &unit->config);
        longest = cost_ms > longest_ms ? i : longest;
        longest_ms = MAX(longest_ms, cost_ms);
    }
    return longest_ms * CRITICAL_SHARE > remaining_ms ? longest : 0;
}

/* Takes units until they are expected to cost what `size` average ones do. */
static void fill_batch(struct compile_batch *batch, size_t size, size_t share) {
    struct batch_group *group = batch->group;
    double each_ms = group->cost.mean_ms, filled_ms = 0;
    size_t index = next_in_line(group, each_ms * (double)share);
    do {
        struct pending_unit *unit = queue_take(&group->queued, index);
        queue_push(&batch->units, unit);
        filled_ms += compile_cost_ms(&group->cost, &unit->config);
        index = 0;
    } while (batch->units.count < size && filled_ms < each_ms * (double)size);
    group->started += batch->units.count;
}

/* True if the batch starts a comparison. Without any proof yet, it may be built alone instead. */
static bool adjust_for_proof(struct compile_batch *batch, size_t remaining, size_t workers) {
    const struct batch_group *group = batch->group;
    bool is_several = batch->units.count > 1;
    if (group->proof != PROOF_NONE) {
        bool is_due =
            group->proof == PROOF_SINGLY ? is_several : group->started >= group->next_check;
        return is_due && !group->comparison.active &&
               (group->proof == PROOF_SINGLY || remaining >= SHARE_WORTH_COMPARING * workers);
    }
    bool is_worthwhile = remaining + group->started > workers + 2;
    if (!is_worthwhile || (group->comparison.active && group->has_fallen_back))
        batch->mode = MODE_ALONE;
    /* Building alone behind heavy headers would cost more than waiting for the comparison does. */
    batch->if_heavy = group->comparison.active && batch->mode != MODE_ALONE;
    return is_worthwhile && !group->comparison.active;
}

struct compile_batch compile_batch_next(struct batch_group *group, size_t idle_workers) {
    const struct pool *pool = group->target->pool;
    size_t workers = (size_t)pool->options.workers, remaining = configs_remaining(pool), size = 1;
    bool may_join = group->proof == PROOF_TOGETHER || group->comparison.active ||
                    remaining >= SHARE_WORTH_COMPARING * workers;
    if (batch_group_size_limit(group) > 1 && may_join)
        size =
            batch_size((struct batch_facts){group->fixed_ms, group->cost.mean_ms,
                                            group->queued.count, remaining, workers, idle_workers});
    struct compile_batch batch = {group, .mode = group->mode};
    fill_batch(&batch, size, (remaining + workers - 1) / workers);
    if (batch.mode != MODE_ALONE && adjust_for_proof(&batch, remaining, workers)) {
        if (group->started >= group->next_check)
            group->next_check = group->started * CHECK_SPACING;
        start_comparison(group, batch.units.items[batch.units.count - 1]);
    }
    batch.time_fixed = batch.mode == MODE_SHARED && !batch.if_heavy && group->fixed_ms == 0 &&
                       !group->timing_fixed;
    group->timing_fixed |= batch.time_fixed;
    return batch;
}

struct compile_batch compile_batch_of_one(struct pending_unit *urgent) {
    struct batch_group *group = urgent->group;
    bool alone = urgent->alone || group->proof == PROOF_NONE;
    struct compile_batch batch = {group, .mode = alone ? MODE_ALONE : group->mode};
    queue_push(&batch.units, urgent);
    return batch;
}
