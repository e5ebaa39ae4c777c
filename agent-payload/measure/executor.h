/* How a config is checked and timed. runner.c holds the one trial loop and the one race, and calls
 * an executor for each step of them. A runner process has one executor until it ends, so an
 * executor holds its own state.
 *
 *   executor/native     loads a binary and launches it on a platform
 *   executor/process    starts the user's program, and asks it to launch
 *
 * Each step gives a trial's status, with its cause in `err` unless it is ok. After TRIAL_CRASH or
 * TRIAL_HOST_FAULT the runner ends. A step may block, as the supervisor enforces the deadline of
 * bench_enter(). Throttling and foreign work are the runner's business, and not an executor's.
 * Every executor must pass tests/e2e/conformance.bats. */
#pragma once

#include "measure/bench.h"
#include "measure/samples.h"

/* An entrant that is ready to launch. */
struct contender {
    const struct entrant *entrant;
    struct point point; /* load() may fill in its config, which a metric can read */
    void *loaded;       /* the executor's own */
};

enum check_depth {
    CHECK_FIRST, /* of a trial: as thorough as the executor can be */
    CHECK_AGAIN, /* of one that has passed that */
    CHECK_AFRESH /* the same, from new inputs if other configs have spoiled them */
};

struct executor {
    /* A sample takes this many times the wall time of a native one, and is allowed that. */
    double overhead;

    /* Once, before any request. It must not take the device: a spare runner does this ahead. */
    enum trial_status (*start)(struct bench *bench, struct error *err);
    /* Returns when `request_fd` is readable, or ends the process. May be NULL. */
    void (*idle)(struct bench *bench, int request_fd);
    /* Before each request: takes the device, unless it has it. May be NULL. */
    enum trial_status (*open)(struct bench *bench, const struct request *request,
                              struct error *err);
    /* The next request is of another tuning. */
    void (*close)(struct bench *bench);
    /* Work that can overlap the first compiles. May be NULL. */
    enum trial_status (*prepare)(struct bench *bench, const struct entrant *entrant,
                                 struct error *err);

    /* These two may be NULL. unload() follows every load(), also one that failed. */
    enum trial_status (*load)(struct bench *bench, struct contender *contender, struct error *err);
    void (*unload)(struct contender *contender);
    /* Launches it and judges its outputs; the reference runs first if need be. Adds the launches'
     * times to `times`, where they can be trusted. */
    enum trial_status (*check)(struct bench *bench, struct contender *contender,
                               enum check_depth depth, struct samples *times, struct error *err);
    /* One time, of a contender that has been checked. */
    enum trial_status (*sample)(struct bench *bench, struct contender *contender, double *time_ms,
                                struct error *err);

    /* The rest may be NULL. */
    /* After samples: whether they have left the inputs alone. */
    enum trial_status (*check_inputs)(struct bench *bench, struct contender *contender,
                                      struct error *err);
    /* One sample of a cost that a time does not tell (model/problem/objective.h). */
    enum trial_status (*gauge)(struct bench *bench, struct contender *contender,
                               enum objective_kind aim, double *cost, struct error *err);
    /* Right after the winner's last check: sets what the reply says about a winner. */
    enum trial_status (*annotate)(struct bench *bench, struct contender *winner,
                                  struct reply *reply, struct error *err);
    /* Right after a check: holds the outputs against a fingerprint, and says so in `raced`. */
    enum trial_status (*compare)(struct bench *bench, struct contender *contender,
                                 const json_t *fingerprint, struct raced_config *raced,
                                 struct error *err);
};

/* Returns from a step unless another one is ok. */
#define TRY_STEP(step)                                                                             \
    do {                                                                                           \
        enum trial_status status_ = (step);                                                        \
        if (status_ != TRIAL_OK)                                                                   \
            return status_;                                                                        \
    } while (0)
