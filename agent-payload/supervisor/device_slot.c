#include "supervisor/device_slot.h"

#include "base/clock.h"
#include "base/process/process.h"

#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define ANSWER_LIMIT_MS 120e3 /* for a runner to take up a request */
#define OWN_STALL_MS 1e3

void slot_init(struct device_slot *slot, const struct runner_setup *setup,
               struct profile *profile) {
    struct bench_watch *watch =
        mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watch == MAP_FAILED)
        abort();
    *slot = (struct device_slot){.setup = *setup, .since_ms = clock_ms(), .profile = profile};
    slot->setup.bench.watch = watch;
}

void slot_vacate(struct device_slot *slot, struct tuning *tuning) {
    child_stop(&slot->retired);
    child_stop(&slot->runner);
    child_stop(&slot->spare);
    slot->has_waiting_program = false;
    if (tuning)
        tuning_take_back(tuning, &slot->request);
    request_release(&slot->request);
}

void slot_release(struct device_slot *slot) {
    slot_vacate(slot, NULL);
    munmap(slot->setup.bench.watch, sizeof *slot->setup.bench.watch);
}

void slot_suit(struct device_slot *slot, const struct executor *executor,
               const struct problem *problem) {
    struct device_mode wanted = {problem->streams, problem->sm_percent, problem->aim == AIM_ENERGY};
    const struct device_mode *held = &slot->setup.bench.mode;
    if (executor != slot->setup.executor || wanted.streams != held->streams ||
        wanted.sm_percent != held->sm_percent || wanted.meters_energy != held->meters_energy)
        slot_vacate(slot, NULL);
    slot->setup.executor = executor;
    slot->setup.bench.mode = wanted;
    slot->prepared = false;
}

/* Only such an executor has something to look after between requests. */
static bool runs_program(const struct device_slot *slot) {
    return slot->setup.executor && slot->setup.executor->idle;
}

bool slot_start_program(struct device_slot *slot, const void *setup, int passed_fd,
                        struct error *err) {
    child_stop(&slot->retired); /* it may hold the memory that the program needs */
    slot->setup.bench.executor_setup = setup;
    slot->runner.passed_fd = passed_fd;
    slot->used = slot->has_exited = false;
    return child_start(&slot->runner, runner_serve, &slot->setup, err);
}

static bool can_deliver(const struct device_slot *slot) {
    return !runs_program(slot) || (slot->has_waiting_program && slot->advice == CLAIM_GO);
}

bool slot_is_free(const struct device_slot *slot) {
    return slot->advice == CLAIM_GO && !slot->request.op && can_deliver(slot);
}

/* Taking a context down is slow, so it overlaps the start of the next runner. */
static void retire_runner(struct device_slot *slot) {
    child_stop(&slot->retired);
    child_kill(&slot->runner);
    slot->retired = slot->runner;
    slot->runner = (struct child){0};
    slot->has_waiting_program = false;
}

/* A runner that cannot start, or does not hear, shows at the next poll. */
static void deliver(struct device_slot *slot) {
    struct bench_watch *watch = slot->setup.bench.watch;
    struct error ignored;
    slot->is_delivered = can_deliver(slot);
    if (!slot->is_delivered)
        return;
    if (!slot->runner.pid) {
        slot->used = false;
        slot->runner = slot->spare;
        slot->spare = (struct child){0};
    }
    watch->stage = STAGE_SETUP;
    watch->entrant = watch->check = watch->input = 0;
    slot->since_ms = slot->polled_ms = clock_ms();
    watch->deadline_ms = slot->since_ms + ANSWER_LIMIT_MS;
    if (slot->runner.pid || child_start(&slot->runner, runner_serve, &slot->setup, &ignored))
        channel_send(&slot->runner.channel, request_to_json(&slot->request));
    child_stop(&slot->retired);
    if (slot->has_crashed && !slot->spare.pid && !runs_program(slot))
        slot->has_crashed = child_start(&slot->spare, runner_serve, &slot->setup, &ignored);
}

void slot_send(struct device_slot *slot, struct request *request) {
    slot->sent_ms = clock_ms();
    slot->profile->ms[PHASE_COMPILES] += slot->sent_ms - slot->since_ms;
    slot->request = *request;
    slot->faulted = false;
    deliver(slot);
}

static bool is_stopped(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid;
}

static void blame_host(struct reply *reply, const char *what) {
    reply->status = TRIAL_HOST_FAULT;
    error_set(&reply->error, ERROR_HOST, "the runner %s", what);
}

static void explain_death(struct device_slot *slot, struct reply *reply) {
    int status = child_stop(&slot->runner);
    slot->has_waiting_program = false;
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM)) {
        blame_host(reply, "was killed from outside, perhaps for want of memory");
    } else if (reply->stage == STAGE_SETUP) {
        AUTO_FREE char *what =
            xprintf("ended with %s while starting", process_describe(status).text);
        blame_host(reply, what);
    } else {
        reply->status = TRIAL_CRASH;
        error_set(&reply->error, ERROR_KERNEL, "it ended the process with %s",
                  process_describe(status).text);
    }
}

static void explain_overrun(struct device_slot *slot, struct reply *reply) {
    double limit_ms =
        reply->stage == STAGE_REFERENCE ? slot->request.reference_limit_ms : slot->request.limit_ms;
    if (is_stopped(slot->runner.pid) || child_is_frozen(&slot->runner, slot->since_ms)) {
        blame_host(reply, "was stopped from outside");
    } else if (reply->stage == STAGE_SETUP) {
        blame_host(reply, "hung while starting; is the driver well?");
    } else {
        reply->status = TRIAL_TIMEOUT;
        error_set(&reply->error, ERROR_KERNEL, "one launch took more than %s",
                  text_of_ms(limit_ms).text);
        error_hint(&reply->error, "if it is merely slow, raise --timeout");
    }
    retire_runner(slot);
}

static bool is_overdue(struct device_slot *slot) {
    struct bench_watch *watch = slot->setup.bench.watch;
    double now_ms = clock_ms(), gap_ms = now_ms - slot->polled_ms;
    slot->polled_ms = now_ms;
    /* If we stood still, so perhaps did the runner: the whole host may have been suspended. */
    if (gap_ms > OWN_STALL_MS)
        watch->deadline_ms = watch->deadline_ms + gap_ms;
    return now_ms > watch->deadline_ms || child_is_frozen(&slot->runner, slot->since_ms);
}

static void account(struct device_slot *slot, const struct reply *reply) {
    double spent_ms = clock_ms() - slot->since_ms, *total_ms = slot->profile->ms;
    slot->since_ms += spent_ms;
    if (reply->status == TRIAL_CRASH || !reply->document) {
        total_ms[PHASE_CRASHES] += spent_ms;
    } else if (slot->request.op == OP_RACE || slot->request.op == OP_AUDIT) {
        total_ms[slot->request.op == OP_RACE ? PHASE_RACE : PHASE_AUDIT] += spent_ms;
    } else {
        for (size_t phase = 0; phase < PHASE_COUNT; phase++) {
            /* A spare did some of its opening before it was asked. */
            double part_ms = fmin(reply->spent.ms[phase], spent_ms);
            total_ms[phase] += part_ms;
            spent_ms -= part_ms;
        }
        total_ms[PHASE_MESSAGES] += spent_ms;
    }
}

static bool should_repeat(const struct device_slot *slot, const struct reply *reply) {
    if (reply->status == TRIAL_HOST_FAULT)
        return !slot->faulted;
    /* These checks are meant to make a kernel fault, right after a launch that did not. */
    bool was_provoked = reply->check == AUDIT_BOUNDS || reply->check == AUDIT_NEARBY ||
                        reply->check == AUDIT_REPEATS;
    return reply->status == TRIAL_CRASH && slot->used && !was_provoked;
}

/* Nothing comes from an idle runner but its death. */
static void tend_idle_runner(struct device_slot *slot) {
    child_stop(&slot->retired);
    json_decref(child_receive(&slot->runner));
    if (slot->runner.ended) {
        slot->exit_status = child_stop(&slot->runner);
        slot->has_exited = true;
        slot->has_waiting_program = false;
    }
    if (slot->request.op)
        deliver(slot);
}

bool slot_poll(struct device_slot *slot, struct request *request, struct reply *reply) {
    if (!slot->request.op || !slot->is_delivered) {
        tend_idle_runner(slot);
        return false;
    }
    json_t *document = child_receive(&slot->runner);
    if (!document && slot->runner.pid && !slot->runner.ended && !is_overdue(slot))
        return false;
    *reply = document ? reply_from_json(document) : (struct reply){0};
    reply->stage = slot->setup.bench.watch->stage;
    reply->culprit = slot->setup.bench.watch->entrant;
    reply->input = slot->setup.bench.watch->input;
    reply->check = slot->setup.bench.watch->check;
    if (reply->last)
        retire_runner(slot);
    else if (!document && !slot->runner.pid)
        blame_host(reply, "could not be started; the host is out of memory or processes");
    else if (!document)
        (slot->runner.ended ? explain_death : explain_overrun)(slot, reply);
    account(slot, reply);
    slot->has_crashed |= reply->status == TRIAL_CRASH || reply->status == TRIAL_TIMEOUT;

    if (should_repeat(slot, reply)) {
        slot->faulted |= reply->status == TRIAL_HOST_FAULT;
        reply_release(reply);
        deliver(slot);
        return false;
    }
    slot->used |= slot->request.op != OP_PREPARE && slot->runner.pid;
    *request = slot->request;
    slot->request = (struct request){0};
    return true;
}
