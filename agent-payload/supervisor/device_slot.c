#include "supervisor/device_slot.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/process.h"
#include "tuning/profile.h"

#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define ANSWER_LIMIT_MS 120e3 /* for a runner to take up a request */
#define OWN_STALL_MS 1e3

void station_init(struct station *station, const struct platform *platform, const char *device_id,
                  const struct task *tasks, json_t *profile) {
    struct bench_watch *watch =
        mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watch == MAP_FAILED)
        abort();
    *station = (struct station){
        .setup = {platform, device_id, tasks, watch}, .since_ms = clock_ms(), .profile = profile};
}

void station_vacate(struct station *station) {
    child_stop(&station->retired);
    child_stop(&station->runner);
    child_stop(&station->spare);
    json_decref(TAKE(station->request));
}

void station_release(struct station *station) {
    station_vacate(station);
    munmap(station->setup.watch, sizeof *station->setup.watch);
}

void station_suit(struct station *station, const struct problem *problem) {
    struct device_mode wanted = {problem->streams, problem->sm_percent, problem->aim == AIM_ENERGY};
    const struct device_mode *held = &station->setup.device_mode;
    if (wanted.streams != held->streams || wanted.sm_percent != held->sm_percent ||
        wanted.meters_energy != held->meters_energy)
        station_vacate(station);
    station->setup.device_mode = wanted;
}

/* Taking a context down is slow, so it overlaps the start of the next runner. */
static void retire_runner(struct station *station) {
    child_stop(&station->retired);
    child_kill(&station->runner);
    station->retired = station->runner;
    station->runner = (struct child){0};
}

/* A runner that cannot start, or does not hear, shows at the next poll. */
static void deliver(struct station *station) {
    struct bench_watch *watch = station->setup.watch;
    struct error ignored;
    if (!station->runner.pid) {
        station->used = false;
        station->runner = station->spare;
        station->spare = (struct child){0};
    }
    watch->stage = STAGE_SETUP;
    watch->entrant = 0;
    station->since_ms = station->polled_ms = clock_ms();
    watch->deadline_ms = station->since_ms + ANSWER_LIMIT_MS;
    if (station->runner.pid ||
        child_start(&station->runner, runner_serve, &station->setup, &ignored))
        channel_send(&station->runner.channel, json_incref(station->request));
    child_stop(&station->retired);
    if (station->has_crashed && !station->spare.pid)
        station->has_crashed =
            child_start(&station->spare, runner_serve, &station->setup, &ignored);
}

void station_send(struct station *station, json_t *request) {
    profile_add(station->profile, "waiting for compiles", clock_ms() - station->since_ms);
    station->request = request;
    station->faulted = false;
    deliver(station);
}

static bool is_stopped(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid;
}

static void blame_host(struct outcome *outcome, const char *what) {
    outcome->status = TRIAL_HOST_FAULT;
    error_set(&outcome->error, ERROR_HOST, "the runner %s", what);
}

static void explain_death(struct station *station, struct outcome *outcome) {
    int status = child_stop(&station->runner);
    bool killed =
        WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
    if (killed) {
        blame_host(outcome, "was killed from outside, perhaps for want of memory");
    } else if (outcome->stage == STAGE_SETUP) {
        AUTO_FREE char *what =
            xprintf("ended with %s while starting", process_describe(status).text);
        blame_host(outcome, what);
    } else {
        outcome->status = TRIAL_CRASH;
        error_set(&outcome->error, ERROR_KERNEL, "it ended the process with %s",
                  process_describe(status).text);
    }
}

static void explain_overrun(struct station *station, struct outcome *outcome) {
    const char *key = outcome->stage == STAGE_REFERENCE ? "reference_limit_ms" : "limit_ms";
    double limit_ms = json_get_real(station->request, key, 0);
    if (is_stopped(station->runner.pid) || child_is_frozen(&station->runner, station->since_ms)) {
        blame_host(outcome, "was stopped from outside");
    } else if (outcome->stage == STAGE_SETUP) {
        blame_host(outcome, "hung while starting; is the driver well?");
    } else {
        outcome->status = TRIAL_TIMEOUT;
        error_set(&outcome->error, ERROR_KERNEL, "one launch took more than %s",
                  text_of_ms(limit_ms).text);
        error_hint(&outcome->error, "if it is merely slow, raise --timeout");
    }
    retire_runner(station);
}

static void read_reply(struct station *station, struct outcome *outcome) {
    outcome->status = trial_status_named(json_get_text(outcome->reply, "status", ""));
    if (outcome->status != TRIAL_OK)
        json_get_error(outcome->reply, &outcome->error);
    if (json_get_bool(outcome->reply, "last"))
        retire_runner(station);
}

static bool is_overdue(struct station *station) {
    struct bench_watch *watch = station->setup.watch;
    double now_ms = clock_ms(), gap_ms = now_ms - station->polled_ms;
    station->polled_ms = now_ms;
    /* If we stood still, so perhaps did the runner: the whole host may have been suspended. */
    if (gap_ms > OWN_STALL_MS)
        watch->deadline_ms = watch->deadline_ms + gap_ms;
    return now_ms > watch->deadline_ms || child_is_frozen(&station->runner, station->since_ms);
}

static void account(struct station *station, const struct outcome *outcome) {
    double spent_ms = clock_ms() - station->since_ms;
    station->since_ms += spent_ms;
    const char *phase = NULL;
    json_t *part = NULL, *phases = json_object_get(outcome->reply, "phases");
    if (outcome->status == TRIAL_CRASH || !phases) {
        profile_add(station->profile, "crashes and timeouts", spent_ms);
    } else if (json_object_get(station->request, "entries")) {
        profile_add(station->profile, "the final race", spent_ms);
    } else {
        json_object_foreach (phases, phase, part) {
            /* A spare did some of its opening before it was asked. */
            double part_ms = fmin(json_number_value(part), spent_ms);
            profile_add(station->profile, phase, part_ms);
            spent_ms -= part_ms;
        }
        profile_add(station->profile, "messages", spent_ms);
    }
}

static bool should_repeat(const struct station *station, const struct outcome *outcome) {
    if (outcome->status == TRIAL_HOST_FAULT)
        return !station->faulted;
    return outcome->status == TRIAL_CRASH && station->used;
}

bool station_poll(struct station *station, struct outcome *out) {
    if (!station->request) {
        child_stop(&station->retired);
        /* Nothing comes from an idle runner but its death. */
        json_decref(child_receive(&station->runner));
        if (station->runner.ended)
            child_stop(&station->runner);
        return false;
    }
    json_t *reply = child_receive(&station->runner);
    if (!reply && station->runner.pid && !station->runner.ended && !is_overdue(station))
        return false;
    const struct bench_watch *watch = station->setup.watch;
    struct outcome outcome = {.reply = reply, .stage = watch->stage, .entrant = watch->entrant};
    if (reply)
        read_reply(station, &outcome);
    else if (!station->runner.pid)
        blame_host(&outcome, "could not be started; the host is out of memory or processes");
    else if (station->runner.ended)
        explain_death(station, &outcome);
    else
        explain_overrun(station, &outcome);
    account(station, &outcome);
    station->has_crashed |= outcome.status == TRIAL_CRASH || outcome.status == TRIAL_TIMEOUT;

    if (should_repeat(station, &outcome)) {
        json_decref(reply);
        station->faulted |= outcome.status == TRIAL_HOST_FAULT;
        deliver(station);
        return false;
    }
    station->used |= !text_equal(json_get_text(station->request, "op", ""), "prepare");
    outcome.request = TAKE(station->request);
    *out = outcome;
    return true;
}
