#include "supervisor/discovery.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "executor/process/interpreter.h"
#include "tuning/profile.h"

#include <inttypes.h>
#include <math.h>

enum { TICK_MS = 20, MOST_LOST_CALLS = 3 };

static void read_inbox(struct program *program) {
    struct call *call = program->call;
    for (json_t *message; (message = journal_next_message(program->job->journal));) {
        if (text_equal(json_get_text(message, "message", ""), "cancel"))
            program->end = "cancelled";
        else if (call &&
                 json_get_int(message, "tuning", -1) == json_get_int(call->ordered, "id", 0))
            share_take_message(&call->tuning, message);
        json_decref(message);
    }
}

json_t *program_listen(struct program *program, int wait_ms) {
    json_t *message = script_listen(&program->script, wait_ms);
    if (message && !text_equal(json_get_text(message, "say", ""), "built"))
        return message;
    journal_tick(program->job->journal);
    read_inbox(program);
    claim_step(program->claim);
    program->job->program_compile_ms += json_get_real(message, "compile_ms", 0);
    if (message && program->call && program->call->attached)
        calls_take_built(program->call, message);
    return message;
}

void program_send(struct program *program, json_t *order) {
    if (program->script.child.pid)
        channel_send(&program->script.child.channel, order); /* its death shows soon enough */
    else
        json_decref(order);
}

int program_stop(struct program *program) {
    struct call *call = program->call;
    if (call) {
        call->attached = call->has_reference = call->used = false;
        json_decref(TAKE(call->batch));
    }
    return child_stop(&program->script.child);
}

void program_take_message(struct program *program, json_t *message) {
    const char *what = json_get_text(message, "say", "");
    struct call *call = program->call && program->call->attached ? program->call : NULL;
    program->silent_until_ms = INFINITY;
    if (text_equal(what, "found")) {
        calls_take_found(program, message);
    } else if (text_equal(what, "unfit")) {
        calls_take_unfit(program, json_get_text(message, "kernel", ""),
                         json_get_text(message, "message", ""));
    } else if (text_equal(what, "abandoned")) {
        calls_take_abandoned(program, json_get_text(message, "message", ""));
    } else if (text_equal(what, "refusal")) {
        error_format(&program->error, ERROR_HOST, "%s", json_get_text(message, "message", ""));
        error_format_hint(&program->error, "set tunectl_python to a Python with those versions");
        program->end = "failed";
    } else if (call && text_equal(what, "batch")) {
        json_decref(call->batch);
        call->batch = json_share(json_object_get(message, "configs"));
        call->batch_done = 0;
        call->batch_at_ms = clock_ms();
    } else if (call && text_equal(what, "searched") && !call->tuning.end) {
        call->tuning.end = "converged";
    }
}

/* True if the program is to run once more, for the calls that had to wait behind that one. */
static bool give_up_call(struct program *program) {
    struct error err;
    error_format(&err, ERROR_KERNEL, "after a restart, the program did not call it on that key");
    error_format_hint(&err, "seed what decides its shapes, and let it start from scratch");
    tuning_fail(&program->call->tuning, &err, NULL);
    calls_close(program);
    return program->passed_over && ++program->lost_calls < MOST_LOST_CALLS;
}

static void take_exit(struct program *program) {
    const char *name = json_get_text(program->script.document, "kernel", "");
    bool was_waiting = program->call && program->call->attached;
    int status = program_stop(program);
    AUTO_BUF struct buf tail = {0};
    script_append_log_tail(&program->script, &tail);
    struct error *err = &program->error;
    if (status || was_waiting) {
        error_format(err, ERROR_KERNEL, "it ended with %s%s%s", process_describe(status).text,
                     tail.length ? "; the end of its output:\n" : "", buf_text(&tail));
        error_format_hint(err, "files that it needs travel with --include; arguments go after --");
    } else if (program->call) {
        if (give_up_call(program))
            return;
    } else if (program->unfit.kind) {
        *err = program->unfit;
    } else if (!json_object_size(program->decisions)) {
        const char *only = json_get_text(program->script.document, "only", NULL);
        error_format(err, ERROR_KERNEL, "it called no autotuned kernel%s%s", only ? " named " : "",
                     only ? only : "");
        error_format_hint(err,
                          "%s must call one that has several configs, in its own process and "
                          "outside torch.compile",
                          name);
    } else if (tail.length) {
        AUTO_FREE char *message = xprintf("the end of %s's output:\n%s", name, tail.data);
        tuning_note(program->own, "detail", message);
    }
    program->end = err->kind ? "failed" : program->tuned ? "exhausted" : "cached";
}

/* The program holds the device's memory, so giving up the device means starting it again. */
static enum claim_advice take_turn(struct program *program, double *waited_since_ms) {
    enum claim_advice advice = claim_step(program->claim);
    if (advice == CLAIM_LEAVE) {
        program_stop(program);
        claim_leave(program->claim);
    }
    sharing_report(program->job->policy);
    double now_ms = clock_ms();
    if (advice == CLAIM_WAIT) {
        program->deadline_ms += now_ms - *waited_since_ms;
        profile_add(program->job->profile, "waiting for a turn", now_ms - *waited_since_ms);
        if (program->call)
            tuning_excuse(&program->call->tuning, now_ms - *waited_since_ms);
    }
    *waited_since_ms = now_ms;
    return advice;
}

static bool start(struct program *program) {
    program->passed_over = false;
    program->silent_until_ms = INFINITY;
    return script_start(&program->script, &program->error);
}

static void drive(struct program *program) {
    double stepped_ms = clock_ms();
    for (bool busy = true; !program->end;) {
        enum claim_advice advice = take_turn(program, &stepped_ms);
        if (advice == CLAIM_GO && !program->script.child.pid && !start(program)) {
            program->end = "failed";
            break;
        }
        bool ended = program->script.child.pid && script_has_ended(&program->script);
        AUTO_JSON json_t *message = program_listen(program, busy ? 0 : TICK_MS);
        busy = message != NULL;
        if (message)
            program_take_message(program, message);
        else if (ended && !program->end)
            take_exit(program);
        if (program->end)
            break;
        if (program->call)
            calls_step(program);
        if (program->call && advice == CLAIM_GO && !journal_is_stalled(program->job->journal))
            busy |= measure_next(program);
        if (!program->call && clock_ms() > program->deadline_ms)
            program->end = "budget";
        if (!program->end && clock_ms() > program->silent_until_ms) {
            error_format(&program->error, ERROR_KERNEL,
                         "it has been silent for %s since it launched a config that timed out",
                         text_of_seconds(OWN_WORK_LIMIT_MS / 1e3).text);
            program->end = "failed";
        }
    }
}

static void finish(struct program *program) {
    program_stop(program);
    struct call *call = program->call;
    struct error stopped = {program->error.kind, "its program failed"};
    if (call && call->tuning.state == TUNING_ACTIVE && stopped.kind)
        tuning_fail(&call->tuning, &stopped, NULL);
    else if (call && call->tuning.state == TUNING_ACTIVE)
        tuning_finish(&call->tuning, "cancelled", "the job was cancelled");
    calls_close(program);
    claim_free(program->claim);
    json_decref(program->outlines);
    if (program->error.kind)
        tuning_fail(program->own, &program->error, NULL);
    else
        tuning_finish(program->own, program->end, NULL);
}

bool program_run(struct tuning *own, double budget_ms, int64_t *next_id) {
    struct job *job = own->job;
    AUTO_JSON json_t *interpreter = NULL, *decisions = json_object();
    AUTO_FREE char *scratch =
        xprintf("%s/programs/%" PRId64, job->site->job_dir, json_get_int(own->ordered, "id", 0));
    const char *gpu_id = json_string_value(json_array_get(json_object_get(own->ordered, "ids"), 0));
    struct program program = {.job = job,
                              .own = own,
                              .next_id = next_id,
                              .script = {.document = own->problem->document,
                                         .root = job->tasks[own->task].root,
                                         .scratch = scratch,
                                         .gpu_id = gpu_id ? gpu_id : ""},
                              .decisions = decisions,
                              .deadline_ms = clock_ms() + budget_ms,
                              .silent_until_ms = INFINITY};
    struct error err;
    if (sharing_error(job->policy)) {
        program.error = *sharing_error(job->policy);
    } else if (!interpreter_find(job->limits, &interpreter, &err)) {
        program.error = err;
    } else {
        program.script.python = json_get_text(interpreter, "path", "");
        json_t *start = tuning_event(own, "start");
        json_set_shared(start, "toolchain", json_object_get(interpreter, "toolchain"));
        journal_append(job->journal, start);
        program.claim = claim_new(job->policy, program.script.gpu_id);
        drive(&program);
    }
    finish(&program);
    return !text_equal(program.end, "cancelled");
}
