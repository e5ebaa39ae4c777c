/* Checking and timing the configs of one tuning, inside a runner. */
#pragma once

#include "executor/native/answer.h"

enum { MOST_UNTRUSTED = 4 }; /* launches in a row, before such a time is taken as it is */

enum bench_stage { STAGE_SETUP, STAGE_REFERENCE, STAGE_KERNEL };

/* Shared with the supervisor, which enforces the deadline and learns from it whom to blame. */
struct bench_watch {
    _Atomic double deadline_ms; /* on clock_ms() */
    _Atomic int stage, entrant;
};

enum bench_phase {
    PHASE_OPEN,
    PHASE_BUFFERS,
    PHASE_REFERENCE,
    PHASE_LOAD,
    PHASE_CHECK,
    PHASE_LAUNCH,
    PHASE_COUNT
};

struct kept_answer {
    uint64_t key;
    struct answer *answer;
};

struct bench {
    struct bench_watch *watch;
    struct point point; /* its config is not used */
    struct workspace workspace;
    struct workspace copies[MAX_STREAMS - 1]; /* for the other streams */
    const char *stash_dir; /* where a slow reference's outputs outlive a crashed runner */
    double limit_ms, reference_limit_ms; /* on one launch */
    struct kept_answer answers[8];
    size_t answers_made;
    bool spoiled; /* a stray write reached our own memory, so this process must end */
    double phase_ms[PHASE_COUNT];
    double max_load, busy_since_ms, rested_ms;
};

/* A config that is loaded on the device. */
struct contender {
    struct plan *plan;
    const struct platform *platform;
    void *bound;
    const json_t *entry;
    bool has_run;
    struct contender *peers; /* the same config, for the other streams */
    size_t peer_count;
};

void bench_release(struct bench *bench); /* frees what lies on the device */
void bench_enter(struct bench *bench, enum bench_stage stage);
/* For work of our own within a stage: what fails is still its doing, but the time is not. */
void bench_lift_deadline(struct bench *bench);
void bench_charge(struct bench *bench, enum bench_phase phase, double since_ms);
/* From bench_pace() on, bench_rest() sleeps as needed to keep the device's load to that share. */
void bench_pace(struct bench *bench, double max_load);
void bench_rest(struct bench *bench);

/* An `entry` is {config, program, reference: {config, program}}, and must outlive its contender. */
MUST_USE bool bench_plan(const struct bench *bench, const json_t *entry, enum plan_kind kind,
                         struct plan **out, struct error *err);
MUST_USE bool bench_fit(struct bench *bench, const struct plan *plan, struct error *err);
MUST_USE bool bench_load(struct bench *bench, const json_t *entry, struct contender *out,
                         struct error *err);
void contender_release(struct contender *contender);

/* Launches it once, and appends a sentence to `complaint` if it did wrong. */
MUST_USE bool bench_check(struct bench *bench, struct contender *contender, struct launch *launch,
                          struct buf *complaint, struct error *err);
/* The parts of that before and after the launch. The first may run the reference in the bench's
 * own workspace. */
MUST_USE bool bench_fetch_answer(struct bench *bench, const struct contender *contender,
                                 struct error *err);
MUST_USE bool bench_inspect(struct bench *bench, const struct contender *contender,
                            struct workspace *workspace, struct buf *complaint, struct error *err);
/* One sample of its time. */
MUST_USE bool bench_time(struct bench *bench, struct contender *contender, double *time_ms,
                         struct error *err);
