/* A family starts with the fastest way to build, and nothing built that way is given out until one
 * config has come out the same as it does alone: first for a program of one config, then for one of
 * several. Meanwhile the other workers build alone, so the probe delays nothing. Ever rarer spot
 * checks follow. Any difference moves the family to the next slower way. */
#include "compile/pool/pool_parts.h"

#include "base/text.h"

enum { FIRST_CHECK = 64, CHECK_SPACING = 4 };
enum { SHARE_WORTH_PROBING = 4 }; /* configs left for each worker */
enum { LOOKAHEAD = 1024 };
enum { CRITICAL_SHARE = 3 }; /* a compile of over a third of a worker's remaining time goes first */

static void recall(struct family *family, const json_t *recipe) {
    const json_t *notes = family->target->notes, *noted = json_object_get(notes, family->id.hex);
    /* Each copy of a constant would lie at another address, which is part of the machine code. */
    int64_t fastest =
        json_array_size(json_object_get(recipe, "constants")) ? WAY_TRIMMED : WAY_SHARED;
    int64_t way = json_get_bool(notes, "alone") ? WAY_ALONE : json_get_int(noted, "way", fastest);
    family->way = way >= WAY_ALONE && way <= fastest ? (enum way)way : WAY_ALONE;
    family->proof = (enum proof)json_get_int(noted, "proof", PROOF_NONE);
}

static void remember(const struct family *family) {
    target_note(family->target, family->id.hex,
                json_pack("{si si}", "way", family->way, "proof", family->proof));
}

struct family *family_for(const struct module_request *request) {
    struct pool *pool = request->target->pool;
    bool alone = request->alone || json_get_bool(request->recipe, "host");
    AUTO_JSON json_t *identity = json_pack("[ssb]", recipe_family(request->recipe).hex,
                                           json_get_text(request->compiler, "build", ""), alone);
    struct digest id = json_digest(identity);
    for (size_t i = 0; i < pool->families.count; i++) {
        struct family *family = pool->families.items[i];
        if (family->target == request->target && family->compiler == request->compiler &&
            text_equal(family->id.hex, id.hex))
            return family;
    }
    struct family *family = xmalloc(sizeof *family);
    *family = (struct family){.target = request->target,
                              .compiler = request->compiler,
                              .id = id,
                              .next_check = FIRST_CHECK,
                              .pace.problem = request->target->problem};
    if (!alone)
        recall(family, request->recipe);
    queue_push(&pool->families, family);
    return family;
}

static void end_probe(struct family *family) {
    json_decref(family->probe.by_shortcut);
    json_decref(family->probe.alone);
    family->probe = (struct probe){0};
}

void family_free(struct family *family) {
    end_probe(family);
    queue_release(&family->queued);
    queue_release(&family->held);
    pace_release(&family->pace);
    free(family);
}

static enum proof proof_needed(const json_t *outcome) {
    return json_get_int(outcome, "copies", 1) > 1 ? PROOF_TOGETHER : PROOF_SINGLY;
}

bool family_trusts(const struct family *family, const json_t *outcome) {
    return outcome && json_get_int(outcome, "way", WAY_ALONE) == family->way &&
           family->proof >= proof_needed(outcome);
}

static void start_probe(struct family *family, struct module *suspect) {
    struct probe *probe = &family->probe;
    *probe = (struct probe){.active = true,
                            .suspect = suspect->held ? NULL : suspect,
                            .by_shortcut = json_incref(suspect->held)};
    struct module_request twin = {family->target,  family->compiler, suspect->recipe,
                                  suspect->config, .alone = true,    .urgent = true};
    probe->witness = module_obtain(&twin, &probe->alone);
}

void family_forget(struct family *family, const struct module *module, const json_t *outcome) {
    struct probe *probe = &family->probe;
    if (probe->witness == module && outcome) {
        probe->witness = NULL;
        probe->alone = json_share(outcome);
    } else if (probe->suspect == module || probe->witness == module) {
        end_probe(family);
    }
}

void family_fall_back(struct family *family, enum way way) {
    if (family->way <= way)
        return;
    family->way = way;
    family->proof = PROOF_NONE;
    family->was_let_down = true;
    end_probe(family);
    while (family->held.count)
        module_requeue(queue_take(&family->held, 0), false);
    remember(family);
}

static void release_trusted(struct family *family) {
    for (size_t i = 0; i < family->held.count;) {
        struct module *module = family->held.items[i];
        if (family_trusts(family, module->held))
            module_finish(queue_take(&family->held, i), module->held);
        else
            i++;
    }
}

static void conclude(struct family *family) {
    AUTO_JSON json_t *by_shortcut = TAKE(family->probe.by_shortcut);
    AUTO_JSON json_t *alone = TAKE(family->probe.alone);
    end_probe(family);
    if (outcome_status(alone) == TRIAL_HOST_FAULT) {
        while (family->held.count)
            module_requeue(queue_take(&family->held, 0), true);
    } else if (!outcomes_have_same_code(by_shortcut, alone)) {
        family_fall_back(family, (enum way)(family->way - 1));
    } else if (family->proof < proof_needed(by_shortcut)) {
        family->proof = proof_needed(by_shortcut);
        remember(family);
        release_trusted(family);
    }
}

void family_review(struct family *family) {
    for (;;) {
        if (!family->probe.active && family->held.count)
            start_probe(family, family->held.items[family->held.count - 1]);
        if (!family->probe.by_shortcut || !family->probe.alone)
            return;
        conclude(family);
    }
}

static void learn(const struct job *job, const struct module *module, const json_t *outcome) {
    struct family *family = job->family;
    double cost_ms = json_get_real(outcome, "compile_ms", 0);
    bool by_usual_way = json_get_int(outcome, "way", WAY_ALONE) == family->way;
    /* Behind heavy headers, the time of a lone build says little about the config. */
    if (outcome_status(outcome) != TRIAL_OK || (!by_usual_way && !job->if_heavy))
        return;
    double fixed_ms = family->fixed_ms / (double)json_get_int(outcome, "copies", 1);
    pace_learn(&family->pace, &module->config, MAX(cost_ms - fixed_ms, cost_ms / 10));
}

void family_hear(const struct job *job, struct module *module, const json_t *outcome) {
    struct family *family = module->family;
    int64_t way = json_get_int(outcome, "way", WAY_ALONE);
    learn(job, module, outcome);
    if (way != WAY_ALONE && way != family->way) {
        module_requeue(module, false);
        return;
    }
    if (way != WAY_ALONE && family->probe.suspect == module) {
        family->probe.suspect = NULL;
        family->probe.by_shortcut = json_share(outcome);
    }
    if (way == WAY_ALONE || family_trusts(family, outcome)) {
        module_finish(module, outcome);
        return;
    }
    module->held = json_share(outcome);
    queue_push(&family->held, module);
}

void family_hear_end(const struct job *job, const json_t *end) {
    struct family *family = job->family;
    if (job->time_fixed) {
        family->fixed_ms = json_get_real(end, "fixed_ms", 0);
        family->timing_fixed = false;
    }
    if (json_get_bool(end, "unfit"))
        family_fall_back(family, (enum way)(job->way - 1));
}

size_t family_batch_limit(const struct family *family) {
    bool batches = family->way == WAY_SHARED && family->proof != PROOF_NONE;
    return batches ? batch_limit(family->fixed_ms, family->pace.mean_ms) : 1;
}

/* Of all targets, as they share the workers. */
static size_t configs_remaining(const struct pool *pool) {
    size_t count = 0;
    for (size_t i = 0; i < pool->families.count; i++)
        count += ((const struct family *)pool->families.items[i])->queued.count;
    for (size_t i = 0; i < pool->targets.count; i++)
        count += ((const struct target *)pool->targets.items[i])->builder.to_come;
    return count;
}

/* The oldest module, unless a long compile would otherwise end after all the others. */
static size_t next_in_line(const struct family *family, double remaining_ms) {
    size_t longest = 0;
    double longest_ms = 0;
    for (size_t i = 0; i < MIN(family->queued.count, LOOKAHEAD); i++) {
        const struct module *module = family->queued.items[i];
        double cost_ms = pace_ms(&family->pace, &module->config);
        longest = cost_ms > longest_ms ? i : longest;
        longest_ms = MAX(longest_ms, cost_ms);
    }
    return longest_ms * CRITICAL_SHARE > remaining_ms ? longest : 0;
}

/* Takes modules until they are expected to cost what `size` average ones do. */
static void fill_job(struct job *job, size_t size, size_t share) {
    struct family *family = job->family;
    double each_ms = family->pace.mean_ms, filled_ms = 0;
    size_t index = next_in_line(family, each_ms * (double)share);
    do {
        struct module *module = queue_take(&family->queued, index);
        queue_push(&job->modules, module);
        filled_ms += pace_ms(&family->pace, &module->config);
        index = 0;
    } while (job->modules.count < size && filled_ms < each_ms * (double)size);
    family->started += job->modules.count;
}

/* Settles how a job of a family that is not proven that far is built. True if it is the probe. */
static bool plan_probe(struct job *job, size_t remaining, size_t workers) {
    const struct family *family = job->family;
    bool is_several = job->modules.count > 1;
    if (family->proof != PROOF_NONE) {
        bool is_due =
            family->proof == PROOF_SINGLY ? is_several : family->started >= family->next_check;
        return is_due && !family->probe.active &&
               (family->proof == PROOF_SINGLY || remaining >= SHARE_WORTH_PROBING * workers);
    }
    bool is_worthwhile = remaining + family->started > workers + 2;
    if (!is_worthwhile || (family->probe.active && family->was_let_down))
        job->way = WAY_ALONE;
    /* Building alone behind heavy headers would cost more than waiting for the probe does. */
    job->if_heavy = family->probe.active && job->way != WAY_ALONE;
    return is_worthwhile && !family->probe.active;
}

struct job family_next_job(struct family *family, size_t idle_workers) {
    const struct pool *pool = family->target->pool;
    size_t workers = (size_t)pool->options.workers, remaining = configs_remaining(pool), size = 1;
    bool may_join = family->proof == PROOF_TOGETHER || family->probe.active ||
                    remaining >= SHARE_WORTH_PROBING * workers;
    if (family_batch_limit(family) > 1 && may_join)
        size = batch_size((struct batch_facts){family->fixed_ms, family->pace.mean_ms,
                                               family->queued.count, remaining, workers,
                                               idle_workers});
    struct job job = {family, .way = family->way};
    fill_job(&job, size, (remaining + workers - 1) / workers);
    if (job.way != WAY_ALONE && plan_probe(&job, remaining, workers)) {
        if (family->started >= family->next_check)
            family->next_check = family->started * CHECK_SPACING;
        start_probe(family, job.modules.items[job.modules.count - 1]);
    }
    job.time_fixed =
        job.way == WAY_SHARED && !job.if_heavy && family->fixed_ms == 0 && !family->timing_fixed;
    family->timing_fixed |= job.time_fixed;
    return job;
}

struct job family_job_for(struct module *urgent) {
    struct family *family = urgent->family;
    bool alone = urgent->alone || family->proof == PROOF_NONE;
    struct job job = {family, .way = alone ? WAY_ALONE : family->way};
    queue_push(&job.modules, urgent);
    return job;
}
