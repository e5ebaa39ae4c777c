#include "supervisor/device_group.h"

#include "base/clock.h"
#include "base/fs.h"
#include "executor/native/native.h"
#include "executor/process/process_executor.h"
#include "supervisor/discovery.h"

#include <math.h>
#include <string.h>

#define UTILITY_FILE "tunectl_utility.cu"

static const struct executor *const executors[] = {
    [EXECUTOR_NATIVE] = &native_executor,
    [EXECUTOR_PROCESS] = &process_executor,
};

struct queued_tuning {
    struct tuning *tuning;
    const struct ordered_tuning *ordered;
    size_t task;
};

struct device_group {
    struct supervision *shared;
    struct device device;
    const struct platform *platform;
    struct device_slot *slots;
    size_t slot_count;
    struct queued_tuning *line;
    size_t line_length, current;
    struct discovery *discovery; /* while the current one is a program */
    double deadline_ms, stepped_ms;

    /* The platform's own kernel, built like any other. */
    struct problem *utility_problem;
    char *utility_root;
    struct binary *utility;
    struct error utility_error;
};

static bool submit_utility(struct device_group *group, struct error *err) {
    AUTO_FREE char *source = group->platform->utility_source();
    struct digest digest = sha256_of(source, strlen(source));
    AUTO_JSON json_t *document =
        json_pack("{ss ss ss ss ss s{s{ss ss si}}}", "language", "cuda", "source", UTILITY_FILE,
                  "kernel", "tunectl_utility", "block", "1", "grid", "1", "files", UTILITY_FILE,
                  "sha256", digest.hex, "code", digest.hex, "bytes", (int)strlen(source));
    group->utility_root = path_join(group->shared->job_dir, "utility");
    AUTO_FREE char *path = path_join(group->utility_root, UTILITY_FILE);
    struct build_request request = {.flags = BUILD_ALONE | BUILD_URGENT, .owner = group};
    if (!fs_make_dirs(group->utility_root, 0700, err) ||
        !fs_replace(path, source, strlen(source), 0600, err) ||
        !problem_new(document, &group->utility_problem, NULL, err))
        return false;
    json_set_bool(document, "builtin", true); /* it has no `args` for the pool to check */
    if (!pool_target(group->shared->pool, group->utility_problem, group->utility_root,
                     group->device.arch, "auto", &request.builder, err))
        return false;
    request.point =
        (struct point){group->utility_problem, json_array_get(group->utility_problem->shapes, 0),
                       group->device.traits};
    request.builder->ops->submit(&request);
    return true;
}

void group_take_utility(struct device_group *group, const struct built *built) {
    if (built->status == TRIAL_OK)
        group->utility = binary_share(built->binary);
    else
        error_set(&group->utility_error, ERROR_HOST,
                  "the compiler cannot build for this %s GPU: %s", group->device.arch,
                  built->message);
}

struct device_group *group_new(struct supervision *shared, const struct ordered_tuning *first) {
    double budget_s = shared->order->options.budget_s;
    struct device_group *group = xmalloc(sizeof *group);
    *group =
        (struct device_group){shared, first->device, platform_for(&first->device),
                              .slot_count = MAX(json_array_size(first->ids), 1),
                              .deadline_ms = budget_s > 0 ? clock_ms() + budget_s * 1e3 : INFINITY};
    group->slots = xcalloc(group->slot_count, sizeof *group->slots);
    for (size_t i = 0; i < group->slot_count; i++) {
        const char *id = json_string_value(json_array_get(first->ids, i));
        struct runner_setup setup = {.bench = {.platform = group->platform,
                                               .device_id = id ? id : "",
                                               .cuda_home = shared->order->limits.cuda_home},
                                     .tasks = shared->tasks,
                                     .job_dir = shared->job_dir};
        slot_init(&group->slots[i], &setup, &shared->profile);
        group->slots[i].claim =
            claim_new(shared->policy, id ? id : device_kind_name(group->device.kind));
    }
    return group;
}

static void leave_devices(struct device_group *group) {
    for (size_t i = 0; i < group->slot_count; i++) {
        slot_vacate(&group->slots[i], NULL);
        claim_free(TAKE(group->slots[i].claim));
    }
}

void group_free(struct device_group *group) {
    leave_devices(group);
    for (size_t i = 0; i < group->slot_count; i++)
        slot_release(&group->slots[i]);
    for (size_t i = 0; i < group->line_length; i++)
        tuning_free(group->line[i].tuning);
    free(group->slots);
    free(group->line);
    problem_free(group->utility_problem);
    free(group->utility_root);
    binary_free(group->utility);
    free(group);
}

bool group_has_model(const struct device_group *group, const struct device *device) {
    return device_equal(&group->device, device);
}

static const struct problem *problem_of(const struct device_group *group,
                                        const struct queued_tuning *queued) {
    return group->shared->tasks[queued->task].problem;
}

/* A kind with a plan is launched here, and so needs the platform's kernel. */
static bool needs_utility(const struct device_group *group, const struct queued_tuning *queued) {
    return group->platform->utility_source && problem_of(group, queued)->kind->has_plan;
}

void group_add(struct device_group *group, size_t task, const struct ordered_tuning *ordered) {
    struct queued_tuning *at = APPEND(group->line, group->line_length);
    for (; at > group->line && at[-1].ordered->result_at > ordered->result_at; at--)
        *at = at[-1];
    *at = (struct queued_tuning){
        tuning_new(&group->shared->context, task, group->shared->tasks[task].problem, ordered),
        ordered, task};
    if (needs_utility(group, at) && !group->utility_root &&
        !submit_utility(group, &group->utility_error))
        group->utility_error.kind = ERROR_HOST;
}

bool group_is_over(const struct device_group *group) {
    return group->current == group->line_length;
}

static struct tuning *tuning_at_hand(const struct device_group *group) {
    struct tuning *tuning = group->discovery       ? discovery_tuning(group->discovery)
                            : group_is_over(group) ? NULL
                                                   : group->line[group->current].tuning;
    return tuning && tuning_is_active(tuning) ? tuning : NULL;
}

static void cancel(struct device_group *group) {
    if (group->discovery)
        discovery_cancel(group->discovery);
    for (size_t i = group->current; i < group->line_length; i++)
        tuning_finish(group->line[i].tuning, END_CANCELLED, "the job was cancelled");
}

void group_take_message(struct device_group *group, const struct message *message) {
    if (message->kind == MESSAGE_CANCEL)
        cancel(group);
    else if (group->discovery)
        discovery_take_message(group->discovery, message);
    for (size_t i = group->current; i < group->line_length; i++)
        if (group->line[i].ordered->id == message->tuning &&
            !problem_of(group, &group->line[i])->kind->discovers_kernels)
            tuning_take_message(group->line[i].tuning, message);
}

static void begin(struct device_group *group, const struct queued_tuning *queued) {
    struct supervision *shared = group->shared;
    const struct problem *problem = problem_of(group, queued);
    struct tuning_start start = {group->slot_count,
                                 group->platform->shares_cores,
                                 {fmax(group->deadline_ms - clock_ms(), 1),
                                  group->line_length - group->current, !group->current,
                                  shared->order->options.budget_s / (double)group->line_length}};
    if (!start.budget.is_first && clock_ms() >= group->deadline_ms) {
        tuning_give_up(queued->tuning);
        return;
    }
    for (size_t i = 0; i < group->slot_count; i++)
        slot_suit(&group->slots[i], executors[problem->kind->executor], problem);
    struct builder *builder = NULL;
    struct error err;
    if (problem->kind->discovers_kernels)
        group->discovery = discovery_new(shared, queued->task, queued->ordered, queued->tuning,
                                         &start, group->slots);
    else if (!tuning_begin(queued->tuning, &start))
        return;
    else if (pool_target(shared->pool, problem, shared->tasks[queued->task].root,
                         group->device.arch,
                         queued->ordered->compiler ? queued->ordered->compiler : problem->compiler,
                         &builder, &err))
        tuning_start_search(queued->tuning, builder);
    else
        tuning_fail(queued->tuning, &err, NULL);
}

/* Tells the claim how the request went. False if it met foreign work and is to be made again. */
static bool reply_stands(struct device_slot *slot, const struct request *request,
                         const struct reply *reply) {
    double spent_ms = clock_ms() - slot->sent_ms;
    claim_count_work(slot->claim, spent_ms - reply->rested_ms);
    if (request->op == OP_PREPARE)
        return true;
    if (!reply->disturbed) {
        slot->wary = false;
        claim_count_peace(slot->claim, spent_ms);
        return true;
    }
    slot->wary = claim_step_aside(slot->claim);
    return !slot->wary && !reply->declined;
}

static void take_replies(struct device_group *group) {
    for (struct device_slot *slot = group->slots; slot < group->slots + group->slot_count; slot++) {
        struct request request;
        struct reply reply;
        if (!slot_poll(slot, &request, &reply))
            continue;
        struct tuning *tuning = tuning_at_hand(group);
        if (tuning && reply_stands(slot, &request, &reply))
            tuning_take_reply(tuning, &request, &reply);
        else if (tuning)
            tuning_take_back(tuning, &request);
        request_release(&request);
        reply_release(&reply);
    }
}

/* A trial or an audit may end first, and so must compiles on the cores. A race is held again later.
 * A program that waits in a call uses the device no more, and need not be started again. */
static void try_to_leave(struct device_group *group, struct device_slot *slot) {
    if (((slot->request.op == OP_TRIAL || slot->request.op == OP_AUDIT) && slot->is_delivered) ||
        (group->platform->shares_cores && pool_running(group->shared->pool)))
        return;
    if (slot->request.op || !slot->has_waiting_program)
        slot_vacate(slot, tuning_at_hand(group));
    claim_leave(slot->claim);
    slot->advice = claim_step(slot->claim, true);
}

/* Whether it wants a device, and has none. */
static bool is_paused(const struct device_group *group) {
    bool waits = false;
    for (size_t i = 0; i < group->slot_count; i++) {
        if (group->slots[i].advice != CLAIM_WAIT && group->slots[i].advice != CLAIM_IDLE)
            return false;
        waits |= group->slots[i].advice == CLAIM_WAIT;
    }
    return waits;
}

static void excuse_wait(struct device_group *group, double waited_ms) {
    group->deadline_ms += waited_ms;
    group->shared->profile.ms[PHASE_QUEUE] += waited_ms;
    for (size_t i = 0; i < group->slot_count; i++)
        group->slots[i].since_ms += waited_ms;
    if (tuning_at_hand(group))
        tuning_excuse(tuning_at_hand(group), waited_ms);
}

static void step_claims(struct device_group *group) {
    double now_ms = clock_ms();
    excuse_wait(group, is_paused(group) ? now_ms - group->stepped_ms : 0);
    group->stepped_ms = now_ms;
    for (size_t i = 0; i < group->slot_count; i++) {
        struct device_slot *slot = &group->slots[i];
        slot->advice = claim_step(slot->claim,
                                  !group->discovery || discovery_wants_device(group->discovery, i));
        if (slot->advice == CLAIM_LEAVE)
            try_to_leave(group, slot);
        if (slot->advice == CLAIM_WAIT && slot->runner.pid && claim_is_outranked(slot->claim))
            slot_vacate(slot, tuning_at_hand(group));
    }
}

static void send_request(const struct device_group *group, struct device_slot *slot,
                         struct request *request) {
    request->max_load = group->shared->order->limits.max_load;
    slot_send(slot, request);
}

/* On the cores, a wave of configs is compiled, then measured, and only then is the next asked for.
 */
static bool may_compile(const struct device_group *group, const struct tuning *tuning) {
    struct tuning_counts counts = tuning_counts(tuning);
    return !journal_is_stalled(group->shared->journal) &&
           (!group->platform->shares_cores || !counts.in_flight || !counts.evaluated);
}

static void step_tuning(struct device_group *group, struct tuning *tuning) {
    /* The devices open and the buffers fill while the first configs compile. */
    for (struct device_slot *slot = group->slots; slot < group->slots + group->slot_count; slot++) {
        if (slot->prepared || !slot->setup.executor->prepare || !slot_is_free(slot))
            continue;
        struct request request = tuning_prepare_request(tuning);
        slot->prepared = true;
        send_request(group, slot, &request);
    }
    tuning_step(tuning, may_compile(group, tuning));
}

/* False once the current one has finished. */
static bool step_current(struct device_group *group, bool *moved) {
    const struct queued_tuning *queued = &group->line[group->current];
    const struct error *hindrance = sharing_error(group->shared->policy);
    if (needs_utility(group, queued) && group->utility_error.kind)
        hindrance = &group->utility_error;
    if (!group->discovery && tuning_is_waiting(queued->tuning))
        begin(group, queued);
    if (hindrance && group->discovery)
        discovery_fail(group->discovery, hindrance);
    else if (hindrance)
        tuning_fail(queued->tuning, hindrance, NULL);
    if (group->discovery)
        *moved |= discovery_listen(group->discovery, group->deadline_ms);
    if (tuning_at_hand(group))
        step_tuning(group, tuning_at_hand(group));
    if (group->discovery)
        *moved |= discovery_act(group->discovery, group->deadline_ms);
    return tuning_is_active(queued->tuning) || tuning_is_waiting(queued->tuning);
}

static void put_away(struct device_group *group, const struct queued_tuning *queued) {
    /* A tuning that failed may have left a launch running. */
    for (size_t i = 0; i < group->slot_count; i++)
        if (group->slots[i].request.op || group->discovery)
            slot_vacate(&group->slots[i], NULL);
    discovery_free(TAKE(group->discovery));
    tuning_trim(queued->tuning);
    AUTO_FREE char *stash = runner_stash_dir(group->shared->job_dir, queued->ordered->id);
    fs_remove_tree(stash);
}

bool group_step(struct device_group *group) {
    bool moved = false;
    if (group_is_over(group))
        return moved;
    take_replies(group);
    step_claims(group);
    for (; !group_is_over(group); group->current++) {
        if (step_current(group, &moved))
            return moved;
        put_away(group, &group->line[group->current]);
    }
    leave_devices(group); /* other groups may go on for hours */
    return moved;
}

static bool is_measuring(const struct device_group *group) {
    for (size_t i = 0; i < group->slot_count; i++)
        if (group->slots[i].request.op > OP_PREPARE)
            return true;
    return false;
}

bool group_wants_quiet(const struct device_group *group) {
    const struct tuning *tuning = tuning_at_hand(group);
    if (!tuning || !group->platform->shares_cores)
        return false;
    if (group->slots[0].advice == CLAIM_WAIT || group->slots[0].advice == CLAIM_LEAVE)
        return true;
    struct tuning_counts counts = tuning_counts(tuning);
    bool wave_is_built = !counts.compiling || !counts.evaluated;
    return is_measuring(group) || (wave_is_built && tuning_has_work(tuning));
}

bool group_dispatch(struct device_group *group) {
    struct tuning *tuning = tuning_at_hand(group);
    if (!tuning || journal_is_stalled(group->shared->journal))
        return false;
    bool with_utility = needs_utility(group, &group->line[group->current]);
    if ((with_utility && !group->utility) ||
        (group->platform->shares_cores &&
         (!group_wants_quiet(group) || pool_running(group->shared->pool))))
        return false;
    size_t evaluated = tuning_counts(tuning).evaluated;
    for (size_t i = 0; i < group->slot_count && tuning_is_active(tuning); i++) {
        struct device_slot *slot = &group->slots[i];
        struct request request;
        if (!slot_is_free(slot) || !tuning_next_request(tuning, &request))
            continue;
        request.utility = with_utility ? binary_share(group->utility) : NULL;
        request.wary = slot->wary;
        send_request(group, slot, &request);
    }
    return tuning_counts(tuning).evaluated != evaluated;
}

size_t group_watch(const struct device_group *group, struct pollfd *fds) {
    for (size_t i = 0; fds && i < group->slot_count; i++) {
        fds[2 * i] = child_watch(&group->slots[i].runner);
        fds[2 * i + 1] =
            (struct pollfd){group->discovery ? discovery_fd(group->discovery, i) : -1, POLLIN, 0};
    }
    return 2 * group->slot_count;
}
