/* What the files of the native executor share. Its functions give false on a failure, whose kind
 * says whom to blame (platform/platform.h), and append a sentence to `complaint` if a kernel ran
 * and did wrong. */
#pragma once

#include "executor/native/answer.h"
#include "executor/native/native.h"

enum { MOST_UNTRUSTED = 4 }; /* launches in a row, before such a time is taken as it is */

/* What lies on the device for the tuning at hand. */
extern struct native {
    struct workspace workspace;
    struct workspace copies[MAX_STREAMS - 1]; /* for the other streams */
    struct kept_answer {
        uint64_t key;
        struct answer *answer;
    } answers[8];
    size_t answers_made;
} native;

/* A config that is loaded on the device. */
struct loaded_config {
    struct plan *plan;
    const struct platform *platform;
    void *bound;
    const struct entrant *entrant;
    bool has_run;
    struct loaded_config *peers; /* the same config, for the other streams */
    size_t peer_count;
};

/* launches.c */
/* The plan of the entrant, or of its reference, with its arguments fitted to the binary. */
MUST_USE bool native_plan(const struct bench *bench, const struct entrant *entrant,
                          enum plan_kind kind, struct plan **out, struct error *err);
MUST_USE bool native_fit(struct bench *bench, const struct plan *plan, struct error *err);
MUST_USE bool native_load(struct bench *bench, const struct entrant *entrant,
                          struct loaded_config *out, struct error *err);
void native_unload(struct loaded_config *loaded);
/* Launches it once, and judges it. */
MUST_USE bool native_check(struct bench *bench, struct loaded_config *loaded, struct launch *launch,
                           struct buf *complaint, struct error *err);
/* The parts of that before and after the launch. The first may run the reference. */
MUST_USE bool native_fetch_answer(struct bench *bench, const struct loaded_config *loaded,
                                  struct error *err);
MUST_USE bool native_inspect(struct bench *bench, const struct loaded_config *loaded,
                             struct workspace *workspace, struct buf *complaint, struct error *err);
MUST_USE bool native_time(struct bench *bench, struct loaded_config *loaded, double *time_ms,
                          struct error *err);

/* reference.c: the right answer, from a reference of any kind. `key` names it in the stash. */
MUST_USE bool reference_answer(struct bench *bench, const struct entrant *entrant, uint64_t key,
                               struct answer **out, struct error *err);

/* gauge.c: see executor.h. There is no cost if there is a complaint. */
MUST_USE bool gauge_sample(struct bench *bench, struct loaded_config *loaded,
                           enum objective_kind aim, double *cost, struct buf *complaint,
                           struct error *err);
