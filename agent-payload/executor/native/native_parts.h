/* What the files of the native executor share. Its functions give false on a failure, whose kind
 * says whom to blame (platform/platform.h), and append a sentence to `complaint` if a kernel ran
 * and wrote where it must not. */
#pragma once

#include "executor/native/kept_outputs.h"
#include "executor/native/native.h"

enum { MOST_UNTRUSTED = 4 }; /* launches in a row, before such a time is taken as it is */

/* What lies on the device for the tuning at hand. */
extern struct native {
    struct workspace workspace;
    struct workspace copies[MAX_STREAMS - 1]; /* for the other streams */
    struct kept_outputs *slots[MAX_SLOTS];
    json_t *nearby_shape;        /* while the scene is on that */
    const struct plan *launched; /* by the last checked launch */
    struct plan *reference_plan; /* which may be that */
    void *reference_bound;
    const struct platform *reference_platform;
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
    struct loaded_config *nearby; /* the same config on the nearby shape, or NULL */
    json_t *nearby_shape;         /* which that borrows */
};

/* launches.c */
/* The plan of the entrant, or of its reference, with its arguments fitted to the binary. */
MUST_USE bool native_plan(const struct bench *bench, const struct entrant *entrant,
                          enum plan_kind kind, struct plan **out, struct error *err);
MUST_USE bool native_fit(struct bench *bench, const struct plan *plan, struct error *err);
MUST_USE bool native_load(struct bench *bench, const struct entrant *entrant,
                          struct loaded_config *out, struct error *err);
void native_unload(struct loaded_config *loaded);
/* One run in the workspace's scene, against that stage's limit. A checked one starts from poison,
 * and is followed by a look at the guards and the inputs. */
MUST_USE bool native_run(struct bench *bench, struct workspace *workspace, void *bound,
                         enum bench_stage stage, struct launch *launch, struct buf *complaint,
                         struct error *err);
/* It is checked unless `complaint` is NULL. */
MUST_USE bool native_launch(struct bench *bench, struct loaded_config *loaded,
                            struct launch *launch, struct buf *complaint, struct error *err);
MUST_USE bool native_time(struct bench *bench, struct loaded_config *loaded, double *time_ms,
                          struct error *err);

/* reference.c: puts the right answer into the workspace, from a reference of any kind. */
MUST_USE bool reference_launch(struct bench *bench, const struct entrant *entrant,
                               struct buf *complaint, struct error *err);
void reference_unload(void);

/* other_shapes.c: shapes that the entrant's binaries serve too. The caller frees them. */
/* That of a scene with `nearby`; or NULL. */
json_t *nearby_shape(const struct bench *bench, const struct entrant *entrant, bool shortened);
json_t *smaller_shape(const struct bench *bench, const struct entrant *entrant); /* if it can */

/* gauge.c: see executor.h. */
MUST_USE bool gauge_sample(struct bench *bench, struct loaded_config *loaded,
                           enum objective_kind aim, double *cost, struct error *err);
/* A checked launch on each stream, all at once, each with its own workspace. */
MUST_USE bool gauge_launch_at_once(struct bench *bench, struct loaded_config *loaded,
                                   struct buf *complaint, struct error *err);

/* racecheck.c: see executor.h. */
/* Between trials: has the tool start up ahead, if that config may need it. */
void racecheck_prepare(const struct bench *bench, const struct loaded_config *loaded);
bool racecheck_start(struct bench *bench, struct contender *contender);
enum trial_status racecheck_end(struct bench *bench, bool *has_run, struct error *err);
