/* A request's life, and `compiler: auto`. The first kernel of an undecided target is its deciding
 * build: it goes to the first candidate and, if that fails, to the next. The other builds go ahead
 * with the first candidate and await the decision, which delivers them or has them built again. */
#include "compile/pool/pool_parts.h"
#include "compile/toolchain/diagnostics.h"

enum {
    MAX_DECISIONS_TRIED = 3
}; /* configs that fail under all compilers; then the first is taken */

static void complete(struct pending_build *build);

void pending_build_free(struct pending_build *build) {
    for (size_t i = 0; i < build->units.count; i++)
        unit_result_free(build->results[i]);
    plan_free(build->plan);
    plan_requests_release(&build->units);
    built_release(&build->built);
    free(build->results);
    free(build->first_message);
    free(build);
}

static void discard(struct pending_build *build) {
    struct target *target = target_of(build->request.builder);
    if (target->deciding_build == build)
        target->deciding_build = NULL;
    queue_remove(&target->builds, build);
    pending_build_free(build);
}

static void deliver(struct pending_build *build) {
    struct built *built = xmalloc(sizeof *built);
    *built = build->built;
    built->request = build->request;
    build->built = (struct built){0};
    queue_push(&target_of(build->request.builder)->pool->ready, built);
    discard(build);
}

static void ask_for(struct pending_build *build, size_t index) {
    const struct build_request *request = &build->request;
    struct target *target = target_of(request->builder);
    bool decides = target->deciding_build == build;
    struct wanted_unit wanted = {target,
                                 build->compiler,
                                 build->units.items[index],
                                 request->point.config,
                                 .alone = (request->flags & BUILD_ALONE) ||
                                          request->kind != PLAN_KERNEL || decides,
                                 .urgent = (request->flags & BUILD_URGENT) || decides};
    struct error err = {0};
    if (wanted.request->on_host)
        wanted.compiler = target_host_compiler(target, wanted.request->source, &err);
    unit_result_free(TAKE(build->results[index]));
    if (!wanted.compiler) {
        build->results[index] = unit_result_failure(TRIAL_HOST_FAULT, err.message, err.hint);
        return;
    }
    struct pending_unit *unit = pending_unit_obtain(&wanted, &build->results[index]);
    if (!unit)
        return;
    build->compiled |= !unit->waiter_count;
    build->missing++;
    *APPEND(unit->waiters, unit->waiter_count) = (struct unit_waiter){build, index};
}

static void build_with(struct pending_build *build, struct compiler *compiler) {
    build->compiler = compiler;
    build->awaits_decision = false;
    for (size_t i = 0; i < build->units.count; i++)
        ask_for(build, i);
    if (!build->missing)
        complete(build);
}

static bool failed_to_compile(const struct pending_build *build) {
    return build->built.status == TRIAL_COMPILE_ERROR && !build->built.args_mismatch;
}

/* False if there is none. Otherwise the build may be gone. */
static bool try_next_compiler(struct pending_build *build) {
    struct compiler *next =
        target_next_compiler(target_of(build->request.builder), build->compiler);
    if (!next)
        return false;
    if (!build->first_message)
        build->first_message = xstrdup(build->built.message);
    build_with(build, next);
    return true;
}

/* Where all compilers fail, the config has an error of its own. It still speaks for the last if the
 * first stopped at a line that the last found nothing wrong with. */
static void decide_by(struct pending_build *build) {
    struct target *target = target_of(build->request.builder);
    const char *first = build->first_message, *last = build->built.message;
    bool is_built = build->built.status == TRIAL_OK || build->built.args_mismatch;
    target->deciding_build = NULL;
    target->decisions_tried++;
    build->was_deciding = true;
    if (is_built && !first) {
        target_decide(target, build->compiler, NULL, true);
    } else if (is_built ||
               (first && failed_to_compile(build) && diagnostics_have_place(first) &&
                diagnostics_have_place(last) && !diagnostics_share_first_place(first, last))) {
        AUTO_FREE char *cause = diagnostics_summary(first);
        AUTO_FREE char *reason =
            xprintf("using %s, because %s cannot build this file: %s",
                    build->compiler->toolchain->title, target->candidates->toolchain->title, cause);
        target_decide(target, build->compiler, reason, is_built);
    }
}

static void complete(struct pending_build *build) {
    struct target *target = target_of(build->request.builder);
    bool is_kernel = build->request.kind == PLAN_KERNEL;
    if (build->cancelled) {
        discard(build);
        return;
    }
    if (build->plan && is_kernel && target->compiler && build->compiler != target->compiler) {
        build_with(build, target->compiler);
        return;
    }
    if (build->plan)
        pending_build_assemble(build);
    /* A reference is not timed, so it may use whichever compiler can build it. */
    if (failed_to_compile(build) && !build->units.items[0]->on_host &&
        (target->deciding_build == build || !is_kernel) && try_next_compiler(build))
        return;
    if (!is_kernel || target->compiler) {
        deliver(build);
        return;
    }
    build->awaits_decision = true;
    if (target->deciding_build == build)
        decide_by(build);
}

void pending_build_answer(struct unit_waiter waiter, struct unit_result *result) {
    struct pending_build *build = waiter.build;
    build->cancelled |= !result;
    build->results[waiter.index] = unit_result_share(result);
    if (--build->missing == 0)
        complete(build);
}

static void list_units(struct pending_build *build) {
    const struct build_request *request = &build->request;
    struct plan *plan = build->plan;
    bool surveys = request->flags & BUILD_SURVEY, is_c = !target_of(request->builder)->arch;
    struct cuda_arch arch = {request->point.device.arch, request->flags & BUILD_FOR_FAMILY
                                                             ? FEATURES_FAMILY
                                                             : FEATURES_PORTABLE};
    for (size_t i = 0; surveys && !is_c && i < plan->unit_count; i++)
        plan->units[i].target = (struct cuda_target){arch, arch, .is_given = true};
    build->units = plan_requests_of(plan);
    build->results = xcalloc(build->units.count + 1, sizeof *build->results);
    for (size_t i = 0; i < build->units.count; i++)
        build->units.items[i]->survey = surveys && is_c;
}

void pending_build_submit(const struct build_request *request) {
    struct target *target = target_of(request->builder);
    target->pool->has_news = true;
    target->builder.to_come -= target->builder.to_come > 0;
    struct pending_build *build = xmalloc(sizeof *build);
    *build = (struct pending_build){.request = *request};
    queue_push(&target->builds, build);
    struct error err = {0};
    if (plan_new(&request->point, request->kind, &build->plan, &err)) {
        list_units(build);
        if (!target->compiler && !target->deciding_build && !target->decisions_tried &&
            request->kind == PLAN_KERNEL)
            target->deciding_build = build;
    } else {
        build->built = (struct built){.status = TRIAL_LAUNCH_ERROR,
                                      .message = xstrdup(err.message),
                                      .hint = err.hint[0] ? xstrdup(err.hint) : NULL};
    }
    build_with(build, target->compiler ? target->compiler : target->candidates);
}

/* After a deciding build that decided nothing. False if it must wait for a build. */
static bool seek_decision(struct target *target) {
    struct pending_build *next = NULL;
    size_t waiting = 0, unfinished = 0;
    for (size_t i = 0; i < target->builds.count; i++) {
        struct pending_build *build = target->builds.items[i];
        if (build->awaits_decision && build->built.status == TRIAL_OK) {
            target_decide(target, target->candidates, NULL, true);
            return true;
        }
        if (!next && build->awaits_decision && !build->was_deciding && failed_to_compile(build))
            next = build;
        waiting += build->awaits_decision;
        unfinished += !build->awaits_decision && build->request.kind == PLAN_KERNEL;
    }
    bool may_try = target->decisions_tried < MAX_DECISIONS_TRIED;
    if (next && may_try) {
        target->deciding_build = next;
        return try_next_compiler(next);
    }
    if (!waiting || (unfinished && may_try))
        return false;
    target_decide(target, target->candidates, NULL, false);
    return true;
}

/* What the first candidate has not started on need not wait for it to fail. */
static void withdraw_from_first(struct target *target) {
    SCOPED(unit_result) *refusal =
        unit_result_failure(TRIAL_COMPILE_ERROR, target->builder.reason, NULL);
    for (size_t i = 0; i < target->pool->groups.count; i++) {
        struct batch_group *group = target->pool->groups.items[i];
        while (group->compiler == target->candidates && group->queued.count)
            pending_unit_finish(queue_take(&group->queued, 0), refusal);
    }
}

void pending_builds_review(struct target *target) {
    while (!target->compiler)
        if (target->deciding_build || !seek_decision(target))
            return;
    for (size_t i = 0; i < target->builds.count;) {
        struct pending_build *build = target->builds.items[i];
        if (build->awaits_decision) {
            build->awaits_decision = false;
            complete(build); /* which may remove it */
        } else {
            i++;
        }
    }
    if (target->compiler != target->candidates)
        withdraw_from_first(target);
}
