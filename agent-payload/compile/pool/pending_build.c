/* A request's life, and `compiler: auto`. The first kernel of an undecided target is its judge: it
 * is built by NVRTC and, if that fails, by nvcc. The others go ahead with NVRTC, and are parked
 * until the decision, which either releases them or builds them again. */
#include "compile/pool/pool_parts.h"
#include "compile/toolchain/diagnostics.h"

#include <string.h>

enum { MAX_JUDGES = 3 }; /* configs that may fail under both compilers before NVRTC is assumed */

static void complete(struct demand *demand);

void demand_free(struct demand *demand) {
    plan_free(demand->plan);
    recipes_release(&demand->recipes);
    json_decref(demand->outcomes);
    built_release(&demand->result);
    free(demand->nvrtc_message);
    free(demand);
}

static void discard(struct demand *demand) {
    struct target *target = target_of(demand->request.builder);
    if (target->judge == demand)
        target->judge = NULL;
    queue_remove(&target->demands, demand);
    demand_free(demand);
}

static void deliver(struct demand *demand) {
    struct built *built = xmalloc(sizeof *built);
    *built = demand->result;
    built->request = demand->request;
    demand->result = (struct built){0};
    queue_push(&target_of(demand->request.builder)->pool->ready, built);
    discard(demand);
}

static void ask_for(struct demand *demand, size_t index) {
    struct target *target = target_of(demand->request.builder);
    bool is_judge = target->judge == demand;
    struct module_request request = {.target = target,
                                     .compiler = demand->compiler,
                                     .recipe = json_array_get(demand->recipes.list, index),
                                     .config = demand->request.point.config,
                                     .alone = (demand->request.flags & BUILD_ALONE) ||
                                              demand->request.kind != PLAN_KERNEL || is_judge,
                                     .urgent = (demand->request.flags & BUILD_URGENT) || is_judge};
    struct error err = {0};
    if (json_get_bool(request.recipe, "host"))
        request.compiler = target_host_compiler(target, request.recipe, &err);
    json_t *outcome =
        request.compiler ? NULL : outcome_of_failure(TRIAL_HOST_FAULT, err.message, err.hint);
    struct module *module = outcome ? NULL : module_obtain(&request, &outcome);
    json_array_append_new(demand->outcomes, module ? json_null() : outcome);
    if (!module)
        return;
    demand->compiled |= !module->waiter_count;
    demand->missing++;
    *APPEND(module->waiters, module->waiter_count) = (struct waiter){demand, index};
}

static void build_with(struct demand *demand, const json_t *compiler) {
    demand->compiler = compiler;
    demand->parked = false;
    json_array_clear(demand->outcomes);
    for (size_t i = 0; i < json_array_size(demand->recipes.list); i++)
        ask_for(demand, i);
    if (!demand->missing)
        complete(demand);
}

static bool failed_to_compile(const struct demand *demand) {
    return demand->result.status == TRIAL_COMPILE_ERROR && !demand->result.args_mismatch;
}

static bool has_device_code(const struct demand *demand) {
    return !json_get_bool(json_array_get(demand->recipes.list, 0), "host");
}

static void go_on_to_nvcc(struct demand *demand) {
    free(demand->nvrtc_message);
    demand->nvrtc_message = xstrdup(demand->result.message);
    build_with(demand, target_of(demand->request.builder)->nvcc);
}

static void choose_nvcc(struct target *target, const char *nvrtc_message, bool remember) {
    AUTO_FREE char *cause = diagnostics_summary(nvrtc_message);
    AUTO_FREE char *reason = xprintf("using nvcc, because NVRTC cannot build this file: %s", cause);
    target_decide(target, target->nvcc, reason, remember);
}

/* Where both compilers fail, the config has an error of its own. It still speaks for nvcc if NVRTC
 * stopped at a line that nvcc found nothing wrong with. */
static void hear_judge(struct demand *judge) {
    struct target *target = target_of(judge->request.builder);
    const struct built *result = &judge->result;
    bool is_built = result->status == TRIAL_OK || result->args_mismatch;
    target->judge = NULL;
    target->judged++;
    judge->was_judge = true;
    if (is_built && judge->compiler == target->nvrtc)
        target_decide(target, target->nvrtc, NULL, true);
    else if (is_built)
        choose_nvcc(target, judge->nvrtc_message, true);
    else if (failed_to_compile(judge) && diagnostics_have_place(judge->nvrtc_message) &&
             diagnostics_have_place(result->message) &&
             !diagnostics_share_first_place(judge->nvrtc_message, result->message))
        choose_nvcc(target, judge->nvrtc_message, false);
}

static void complete(struct demand *demand) {
    struct target *target = target_of(demand->request.builder);
    bool is_kernel = demand->request.kind == PLAN_KERNEL;
    if (demand->cancelled) {
        discard(demand);
        return;
    }
    if (demand->plan && is_kernel && target->compiler && demand->compiler != target->compiler) {
        build_with(demand, target->compiler);
        return;
    }
    if (demand->plan)
        program_assemble(demand);
    /* A reference is not timed, so it may use whichever compiler can build it. */
    if (failed_to_compile(demand) && demand->compiler == target->nvrtc && has_device_code(demand) &&
        (target->judge == demand || !is_kernel) && target_nvcc(target)) {
        go_on_to_nvcc(demand);
        return;
    }
    if (!is_kernel || target->compiler) {
        deliver(demand);
        return;
    }
    demand->parked = true;
    if (target->judge == demand)
        hear_judge(demand);
}

void demand_answer(struct waiter waiter, json_t *outcome) {
    struct demand *demand = waiter.demand;
    demand->cancelled |= !outcome;
    if (outcome)
        json_array_set_new(demand->outcomes, waiter.recipe, outcome);
    if (--demand->missing == 0)
        complete(demand);
}

static void make_recipes(struct demand *demand) {
    const struct build_request *request = &demand->request;
    struct plan *plan = demand->plan;
    bool surveys = request->flags & BUILD_SURVEY, is_c = !target_of(request->builder)->arch;
    struct cuda_arch arch = {request->point.device.arch, request->flags & BUILD_FOR_FAMILY
                                                             ? FEATURES_FAMILY
                                                             : FEATURES_PORTABLE};
    for (size_t i = 0; surveys && !is_c && i < plan->unit_count; i++)
        plan->units[i].target = (struct cuda_target){arch, arch, .is_given = true};
    demand->recipes = recipes_of(plan);
    for (size_t i = 0; surveys && is_c && i < json_array_size(demand->recipes.list); i++)
        json_set_bool(json_array_get(demand->recipes.list, i), "survey", true);
}

void demand_submit(const struct build_request *request) {
    struct target *target = target_of(request->builder);
    struct demand *demand = xmalloc(sizeof *demand);
    *demand = (struct demand){.request = *request, .outcomes = json_array()};
    queue_push(&target->demands, demand);
    struct error err = {0};
    if (plan_new(&request->point, request->kind, &demand->plan, &err)) {
        make_recipes(demand);
        if (!target->compiler && !target->judge && !target->judged && request->kind == PLAN_KERNEL)
            target->judge = demand;
    } else {
        demand->result = (struct built){.status = TRIAL_LAUNCH_ERROR,
                                        .message = xstrdup(err.message),
                                        .hint = err.hint[0] ? xstrdup(err.hint) : NULL};
    }
    build_with(demand, target->compiler ? target->compiler : target->nvrtc);
}

/* After a judge that decided nothing. False if it must wait for a build. */
static bool seek_decision(struct target *target) {
    struct demand *candidate = NULL;
    size_t parked = 0, unfinished = 0;
    for (size_t i = 0; i < target->demands.count; i++) {
        struct demand *demand = target->demands.items[i];
        if (demand->parked && demand->result.status == TRIAL_OK) {
            target_decide(target, target->nvrtc, NULL, true);
            return true;
        }
        if (!candidate && demand->parked && !demand->was_judge && failed_to_compile(demand))
            candidate = demand;
        parked += demand->parked;
        unfinished += !demand->parked && demand->request.kind == PLAN_KERNEL;
    }
    if (candidate && target->judged < MAX_JUDGES) {
        target->judge = candidate;
        go_on_to_nvcc(candidate);
        return true;
    }
    if (!parked || (unfinished && target->judged < MAX_JUDGES))
        return false;
    target_decide(target, target->nvrtc, NULL, false);
    return true;
}

/* What NVRTC has not started on need not wait for it to fail. */
static void withdraw_from_nvrtc(struct target *target) {
    AUTO_JSON json_t *refusal =
        outcome_of_failure(TRIAL_COMPILE_ERROR, target->builder.reason, NULL);
    for (size_t i = 0; i < target->pool->families.count; i++) {
        struct family *family = target->pool->families.items[i];
        while (family->target == target && family->compiler == target->nvrtc &&
               family->queued.count)
            module_finish(queue_take(&family->queued, 0), refusal);
    }
}

static void release_parked(struct target *target) {
    for (size_t i = 0; i < target->demands.count;) {
        struct demand *demand = target->demands.items[i];
        if (demand->parked) {
            demand->parked = false;
            complete(demand); /* which may remove it */
        } else {
            i++;
        }
    }
}

void demands_review(struct target *target) {
    while (!target->compiler)
        if (target->judge || !seek_decision(target))
            return;
    release_parked(target);
    if (target->compiler == target->nvcc && target->builder.reason)
        withdraw_from_nvrtc(target);
}
