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
 * So is the verdict on a config, for which an executor only launches, copies and counts.
 * Every executor must pass tests/e2e/conformance.bats. */
#pragma once

#include "measure/bench.h"
#include "measure/outputs.h"
#include "measure/samples.h"

/* An entrant that is ready to launch. */
struct contender {
    const struct entrant *entrant;
    struct point point; /* load() may fill in its config, which a metric can read */
    void *loaded;       /* the executor's own */
    bool ran_at_once;   /* it has been checked on several streams */
};

enum side { SIDE_CONTENDER, SIDE_REFERENCE };
enum { NO_SLOT = -1, MAX_SLOTS = 16 };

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
    /* Sets the conditions of the launches that follow. The runner sets {0} before any sample. */
    enum trial_status (*arrange)(struct bench *bench, struct contender *contender,
                                 const struct scene *scene, struct arrangement *out,
                                 struct error *err);
    /* One launch of the contender or of its reference, from restored inputs, onto poisoned outputs
     * and shared memory. TRIAL_WRONG_RESULT if it wrote where it must not. Adds its time to
     * `times`, unless that is NULL or the time cannot be trusted. */
    enum trial_status (*launch)(struct bench *bench, struct contender *contender, enum side side,
                                struct samples *times, struct error *err);
    /* Describes what the last launch wrote. Unless `slot` is NO_SLOT, it keeps a copy under that
     * number in place of what it had there. Outputs come in the same order each time. */
    enum trial_status (*survey)(struct bench *bench, int slot, struct outputs *out,
                                struct error *err);
    /* Holds what the last launch wrote against a kept copy. The lists have an item for each output.
     */
    enum trial_status (*compare)(struct bench *bench, int slot, const struct yardstick *yardsticks,
                                 struct difference *out, struct error *err);
    void (*forget)(struct bench *bench, int slot);
    /* Sets `scores` to the name of an input whose values are equal wherever that output's indexes
     * differ from the kept copy's, or else to "". May be NULL. */
    enum trial_status (*find_ties)(struct bench *bench, int slot, size_t output, char scores[64],
                                   struct error *err);
    /* One time, of a contender that has been checked. */
    enum trial_status (*sample)(struct bench *bench, struct contender *contender, double *time_ms,
                                struct error *err);

    /* The rest may be NULL. */
    /* After samples: whether they have left the inputs alone. */
    enum trial_status (*check_inputs)(struct bench *bench, struct contender *contender,
                                      struct error *err);
    /* Starts a tool that looks for races in shared memory, or gives false if there is no need or no
     * tool. The second waits for it, and sets `*has_run` if it came to a verdict; given NULL, it
     * only ends the tool. */
    bool (*start_racecheck)(struct bench *bench, struct contender *contender);
    enum trial_status (*end_racecheck)(struct bench *bench, bool *has_run, struct error *err);
    /* One sample of a cost that a time does not tell (model/problem/objective.h). */
    enum trial_status (*gauge)(struct bench *bench, struct contender *contender,
                               enum objective_kind aim, double *cost, struct error *err);
    /* Right after the winner's last check: sets what the reply says about a winner. */
    enum trial_status (*annotate)(struct bench *bench, struct contender *winner,
                                  struct reply *reply, struct error *err);
    /* Right after a check: holds the outputs against a fingerprint, and says so in `raced`. */
    enum trial_status (*match_fingerprint)(struct bench *bench, struct contender *contender,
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
