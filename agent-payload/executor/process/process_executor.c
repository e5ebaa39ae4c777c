#include "executor/process/process_executor.h"

#include "base/clock.h"
#include "base/process/child.h"
#include "base/process/process.h"
#include "executor/process/shim_messages.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 20, CANNOT_START = 126, MOST_UNTRUSTED = 4 };
#define FIRST_LAUNCH_MS 2e3 /* more for the reference, in which the framework warms up */

static struct {
    pid_t pid;
    struct channel channel;
    json_t *reference, *learned; /* the config by which the shim knows the outputs, and its reply */
    const struct problem *whole; /* the program's problem... */
    struct problem call;         /* ...and the same as it holds for the call at hand */
    size_t output_counts[MAX_SLOTS];
    bool is_held; /* the shim keeps the last launch's outputs undisturbed */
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
    if (program.is_held)
        channel_send(&program.channel, json_pack("{ss}", "op", "release"));
    program.is_held = false;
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

static enum trial_status take_reply(struct bench *bench, json_t *reply, json_t **out,
                                    struct error *err) {
    bench->spoiled |= json_get_bool(reply, "spoiled");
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
    program.is_held = true;
    channel_send(&program.channel, order); /* its death shows soon enough */
    for (;;) {
        AUTO_JSON json_t *message =
            is_closed ? NULL : channel_receive(&program.channel, &is_closed);
        const char *what = json_get_text(message, "say", "");
        if (text_equal(what, "reply"))
            return take_reply(bench, message, reply, err);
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

/* The shim launches the kernel's own baseline in place of that reference, if it has one. */
static json_t *order_for_side(const char *op, const struct entrant *entrant, enum side side) {
    json_t *order = order_for(op, entrant->config);
    if (side == SIDE_REFERENCE)
        json_set_shared(order, "reference", entrant->reference);
    return order;
}

/* An order whose time goes to `phase`. It leaves the blame where the last launch has put it. */
static enum trial_status consult(struct bench *bench, enum phase phase, json_t *order,
                                 json_t **reply, struct error *err) {
    double start_ms = clock_ms();
    enum trial_status status = ask(bench, bench->watch->stage, order, reply, err);
    bench_charge(bench, phase, start_ms);
    return status;
}

/* The name, and what the user told the framework, unless --verify says otherwise. */
static void adopt_call(struct bench *bench) {
    const json_t *learned = program.learned;
    struct verify_rules *rules = &program.call.verify;
    program.call = *program.whole;
    program.call.name = json_get_text(learned, "kernel", "");
    rules->rtol = isnan(rules->rtol) ? json_get_real(learned, "rtol", NAN) : rules->rtol;
    rules->atol = isnan(rules->atol) ? json_get_real(learned, "atol", NAN) : rules->atol;
    rules->trusts_reference |= json_get_bool(learned, "judges_itself");
    if (text_equal(json_get_text(learned, "verified", ""), "off"))
        rules->kind = REFERENCE_OFF;
    bench->point.problem = &program.call;
}

static enum trial_status load(struct bench *bench, struct contender *contender, struct error *err) {
    const struct entrant *entrant = contender->entrant;
    if (json_equal(program.reference, entrant->reference))
        return TRIAL_OK;
    if (bench->point.problem != &program.call)
        program.whole = bench->point.problem;
    bench->point.problem = program.whole;
    close_tuning(bench);
    bench->watch->stage = STAGE_REFERENCE;
    TRY_STEP(consult(bench, PHASE_REFERENCE, order_for_side("learn", entrant, SIDE_REFERENCE),
                     &program.learned, err));
    program.reference = json_share(entrant->reference);
    adopt_call(bench);
    return TRIAL_OK;
}

static enum trial_status arrange(struct bench *bench, struct contender *contender,
                                 const struct scene *scene, struct arrangement *out,
                                 struct error *err) {
    (void)contender;
    AUTO_JSON json_t *reply = NULL;
    json_t *order = json_pack("{ss so}", "op", "arrange", "scene", scene_to_json(scene));
    TRY_STEP(consult(bench, PHASE_BUFFERS, order, &reply, err));
    *out = arrangement_from_json(reply);
    return TRIAL_OK;
}

static enum trial_status launch(struct bench *bench, struct contender *contender, enum side side,
                                struct samples *times, struct error *err) {
    (void)times; /* Python's own time would be in it */
    AUTO_JSON json_t *reply = NULL;
    bench->watch->stage = side == SIDE_REFERENCE ? STAGE_REFERENCE : STAGE_KERNEL;
    return consult(bench, side == SIDE_REFERENCE ? PHASE_REFERENCE : PHASE_CHECK,
                   order_for_side("launch", contender->entrant, side), &reply, err);
}

static json_t *order_for_slot(const char *op, int slot) {
    return json_pack("{ss si}", "op", op, "slot", slot);
}

static enum trial_status survey(struct bench *bench, int slot, struct outputs *out,
                                struct error *err) {
    AUTO_JSON json_t *reply = NULL;
    TRY_STEP(consult(bench, PHASE_CHECK, order_for_slot("survey", slot), &reply, err));
    const json_t *outputs = json_object_get(reply, "outputs");
    out->count = MIN(json_array_size(outputs), MAX_OUTPUTS);
    for (size_t i = 0; i < out->count; i++)
        out->items[i] = output_from_json(json_array_get(outputs, i));
    if (slot != NO_SLOT)
        program.output_counts[slot] = out->count;
    return TRIAL_OK;
}

static enum trial_status compare(struct bench *bench, int slot, const struct yardstick *yardsticks,
                                 struct difference *out, struct error *err) {
    AUTO_JSON json_t *reply = NULL;
    json_t *order = order_for_slot("compare", slot), *list = json_array();
    for (size_t i = 0; i < program.output_counts[slot]; i++)
        json_array_append_new(list, yardstick_to_json(&yardsticks[i]));
    json_object_set_new(order, "yardsticks", list);
    TRY_STEP(consult(bench, PHASE_CHECK, order, &reply, err));
    for (size_t i = 0; i < program.output_counts[slot]; i++)
        out[i] = difference_from_json(json_array_get(json_object_get(reply, "differences"), i));
    return TRIAL_OK;
}

static void forget(struct bench *bench, int slot) {
    (void)bench;
    channel_send(&program.channel, order_for_slot("forget", slot));
}

static enum trial_status find_ties(struct bench *bench, int slot, size_t output, char scores[64],
                                   struct error *err) {
    AUTO_JSON json_t *reply = NULL;
    json_t *order = order_for_slot("find_ties", slot);
    json_object_set_new(order, "output", json_integer((json_int_t)output));
    TRY_STEP(consult(bench, PHASE_CHECK, order, &reply, err));
    snprintf(scores, 64, "%s", json_get_text(reply, "scores", ""));
    return TRIAL_OK;
}

static enum trial_status check_inputs(struct bench *bench, struct contender *contender,
                                      struct error *err) {
    (void)contender;
    AUTO_JSON json_t *reply = NULL;
    return consult(bench, PHASE_CHECK, json_pack("{ss}", "op", "check_inputs"), &reply, err);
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
    .load = load,
    .arrange = arrange,
    .launch = launch,
    .survey = survey,
    .compare = compare,
    .forget = forget,
    .find_ties = find_ties,
    .sample = sample,
    .check_inputs = check_inputs,
    .annotate = annotate,
};
