/* What a runner and its executor share: the tuning at hand, the deadline that the supervisor
 * enforces, and the account of time. */
#pragma once

#include "measure/outputs.h"
#include "measure/runner_request.h"
#include "platform/platform.h"

/* What no kernel need bear. One that fails there is spared it from then on. */
enum { WATCHED_CHANGED_EDGE = INPUT_KINDS, WATCHED_MISALIGNED, WATCHED_SHORTENED };

/* In memory that the supervisor shares. It learns from this whom to blame. */
struct bench_watch {
    _Atomic double deadline_ms; /* on clock_ms() */
    _Atomic int stage, entrant;
    _Atomic int input; /* an enum input_kind, or one of those above */
    _Atomic int check; /* an enum audit_check */
};

struct bench {
    struct bench_watch *watch;
    const struct platform *platform;
    const char *device_id;
    struct device_mode mode;
    const char *cuda_home;      /* the host's tunectl_cuda_home, or NULL */
    const void *executor_setup; /* what the executor's header asks for, if anything */

    struct point point; /* its config is not used */
    const char *root;   /* of the problem's files */
    char *stash_dir;    /* where a slow reference's outputs outlive a crashed runner */
    double limit_ms, reference_limit_ms;

    bool spoiled;          /* a stray write reached our own memory, so this process must end */
    bool has_seen_threads; /* in the latest launches beside other work, on the cores */
    struct profile spent;
    double max_load, busy_since_ms, rested_ms;
};

/* Starts that stage's clock: the limit of one launch, or minutes for STAGE_SETUP. */
void bench_enter(struct bench *bench, enum bench_stage stage);
/* For work of our own within a stage: what fails is still its doing, but the time is not. */
void bench_lift_deadline(struct bench *bench);
void bench_charge(struct bench *bench, enum phase phase, double since_ms);
/* From bench_pace() on, bench_rest() sleeps as needed to keep the device's load to that share. */
void bench_pace(struct bench *bench, double max_load);
void bench_rest(struct bench *bench);
