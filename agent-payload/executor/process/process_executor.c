#include "executor/process/process_executor.h"

#include "base/clock.h"
#include "base/process/child.h"
#include "base/process/process.h"

#include <math.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 20, CANNOT_START = 126, MOST_UNTRUSTED = 4 };
#define FIRST_LAUNCH_MS 2e3 /* more for the reference, in which the framework warms up */

static struct {
    pid_t pid;
    struct channel channel;
    json_t *reference, *learned; /* the config whose outputs the shim holds, and its reply */
} program;

static enum trial_status start(struct bench *bench, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        !program_start(bench->executor_setup, bench->device_id, ends[1], &program.pid, err))
        _exit(CANNOT_START); /* no request could come to carry the error */
    close(ends[1]);
    program.channel.fd = ends[0];
    if (bench->platform->observe)
        bench->platform->observe(bench->device_id);
    return TRIAL_OK;
}

/* Waits a moment for `fd`. The socket cannot tell that the program has ended: it closes before the
 * end, or stays open in the program's children. */
static bool has_ended(const struct bench *bench, int fd, bool *is_readable, int *status) {
    *is_readable = poll(&(struct pollfd){fd, POLLIN, 0}, 1, TICK_MS) > 0;
    if (*is_readable)
        return false;
    program_limit_log(bench->executor_setup, bench->device_id);
    return waitpid(program.pid, status, WNOHANG) == program.pid;
}

static void idle(struct bench *bench, int request_fd) {
    int status = 0;
    for (bool is_readable = false; !is_readable;) {
        if (!has_ended(bench, request_fd, &is_readable, &status))
            continue;
        if (WIFSIGNALED(status))
            raise(WTERMSIG(status));
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
    }
}

static void close_tuning(struct bench *bench) {
    (void)bench;
    json_decref(TAKE(program.reference));
    json_decref(TAKE(program.learned));
}

static enum trial_status explain_death(struct bench *bench, int status, bool in_compile,
                                       struct error *err) {
    bench->spoiled = true;
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM)) {
        error_format(err, ERROR_HOST,
                     "the program was killed from outside, perhaps for want of memory");
        return TRIAL_HOST_FAULT;
    }
    error_format(err, ERROR_KERNEL, "%s ended the program with %s",
                 in_compile ? "compiling it" : "it", process_describe(status).text);
    return in_compile ? TRIAL_COMPILE_ERROR : TRIAL_CRASH;
}

static enum trial_status take_reply(json_t *reply, json_t **out, struct error *err) {
    enum trial_status status = trial_status_named(json_get_text(reply, "status", ""));
    if (status == TRIAL_OK)
        *out = json_incref(reply);
    else
        error_format(err, status == TRIAL_HOST_FAULT ? ERROR_HOST : ERROR_KERNEL, "%s",
                     json_get_text(reply, "message", ""));
    return status;
}

/* Only a launch runs against the stage's limit. Takes the reference to `order`. */
static enum trial_status ask(struct bench *bench, enum bench_stage stage, json_t *order,
                             json_t **reply, struct error *err) {
    bool in_compile = false, is_closed = false, is_readable = false;
    int status = 0;
    bench_lift_deadline(bench);
    bench->watch->stage = stage;
    channel_send(&program.channel, order); /* its death shows soon enough */
    for (;;) {
        AUTO_JSON json_t *message =
            is_closed ? NULL : channel_receive(&program.channel, &is_closed);
        const char *what = json_get_text(message, "say", "");
        if (text_equal(what, "reply"))
            return take_reply(message, reply, err);
        if (!message &&
            has_ended(bench, is_closed ? -1 : program.channel.fd, &is_readable, &status))
            return explain_death(bench, status, in_compile, err);
        if (!message)
            continue;
        in_compile = text_equal(what, "compile");
        if (!text_equal(what, "launch")) {
            bench_lift_deadline(bench);
            continue;
        }
        bench_enter(bench, stage);
        if (stage == STAGE_REFERENCE)
            bench->watch->deadline_ms = bench->watch->deadline_ms + FIRST_LAUNCH_MS;
    }
}

static json_t *order_for(const char *op, const json_t *config) {
    return json_pack("{ss sO}", "op", op, "config", config);
}

static enum trial_status learn_reference(struct bench *bench, const json_t *config,
                                         struct error *err) {
    if (json_equal(program.reference, config))
        return TRIAL_OK;
    close_tuning(bench);
    double start_ms = clock_ms();
    TRY_STEP(ask(bench, STAGE_REFERENCE, order_for("reference", config), &program.learned, err));
    bench_charge(bench, PHASE_REFERENCE, start_ms);
    program.reference = json_share(config);
    return TRIAL_OK;
}

static enum trial_status check(struct bench *bench, struct contender *contender,
                               enum check_depth depth, struct samples *times, struct error *err) {
    (void)depth, (void)times; /* each starts from restored arguments, and is not timed */
    AUTO_JSON json_t *reply = NULL;
    TRY_STEP(learn_reference(bench, contender->entrant->reference, err));
    double start_ms = clock_ms();
    enum trial_status status =
        ask(bench, STAGE_KERNEL, order_for("check", contender->entrant->config), &reply, err);
    bench_charge(bench, PHASE_CHECK, start_ms);
    return status;
}

static enum trial_status sample(struct bench *bench, struct contender *contender, double *time_ms,
                                struct error *err) {
    double start_ms = clock_ms();
    bool trusted = false;
    for (int tries = 0; !trusted && tries < MOST_UNTRUSTED; tries++) {
        AUTO_JSON json_t *reply = NULL;
        TRY_STEP(
            ask(bench, STAGE_KERNEL, order_for("time", contender->entrant->config), &reply, err));
        *time_ms = fmax(json_get_real(reply, "time_ms", 0), 1e-6);
        trusted = json_get_bool(reply, "trusted");
    }
    bench_charge(bench, PHASE_LAUNCH, start_ms);
    return TRIAL_OK;
}

static enum trial_status annotate(struct bench *bench, struct contender *winner,
                                  struct reply *reply, struct error *err) {
    AUTO_JSON json_t *files = NULL;
    json_t *order = order_for("native", winner->entrant->config);
    json_set_real(order, "time_ms", reply->entrants[reply->winner].time_ms);
    TRY_STEP(ask(bench, STAGE_KERNEL, order, &files, err));
    reply->annotations = json_pack("{sO*}", "native", json_object_get(files, "native"));
    reply->verified = json_get_text(program.learned, "verified", "off");
    return TRIAL_OK;
}

const struct executor process_executor = {
    .overhead = 3,
    .start = start,
    .idle = idle,
    .close = close_tuning,
    .check = check,
    .sample = sample,
    .annotate = annotate,
};
