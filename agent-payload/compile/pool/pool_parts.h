/* The inside of the pool. A request becomes a *demand* for one *module* per unit of its plan;
 * demands with equal recipes wait on the same module. Modules queue in *families*, which decide how
 * they are built, and the *crew* of workers builds them. */
#pragma once

#include "base/child.h"
#include "base/map.h"
#include "compile/build_store.h"
#include "compile/pool/pace.h"
#include "compile/pool/pool.h"
#include "compile/unit_request.h"
#include "compile/worker/source_set.h"

/* Pointers in order, each at most once. */
struct queue {
    void **items;
    size_t count;
};

void queue_push(struct queue *queue, void *item);
void *queue_take(struct queue *queue, size_t index);
bool queue_remove(struct queue *queue, const void *item); /* false if it was not there */
void queue_release(struct queue *queue);

struct pool {
    struct pool_options options;
    struct build_store *store; /* NULL if it could not be opened, for this reason: */
    struct error store_error;
    json_t *libraries;  /* see toolchain_site */
    json_t *host_files; /* today's digests of those that stored builds have read */
    char *std_dir;      /* once it is written */
    struct queue targets, families;
    struct queue urgent; /* of modules, which are built one at a time */
    struct queue ready;  /* of struct built */
    struct map module_index;
    struct module **modules; /* those in flight, by that index; NULL once done */
    size_t module_count;
    struct worker *workers;
    size_t workers_started;
    double busy_ms;
    bool paused;
    bool has_news; /* something was submitted since the last step */
    int wake_fd;   /* always readable */
};

struct target {
    struct builder builder;
    struct pool *pool;
    const struct problem *problem;
    char *arch; /* with its "a"; NULL for C */
    char *tree; /* the copy of `sources` that compilers read */
    struct source_set sources;
    struct digest key;         /* of the sources and the architecture */
    json_t *nvrtc, *nvcc, *cc; /* those that it may use, as far as they have been looked for */
    json_t *processor;         /* what -march=native means here */
    const json_t *compiler;    /* of its kernels; NULL while "auto" is undecided */
    json_t *notes;             /* what earlier jobs on this host found out */
    struct digest notes_key;
    struct queue demands; /* all that are not yet delivered */
    struct demand *judge; /* the one whose fate decides "auto" */
    size_t judged;        /* how many have failed to */
};

struct demand {
    struct build_request request;
    struct plan *plan; /* NULL if there is none */
    struct recipes recipes;
    const json_t *compiler; /* for its device code */
    json_t *outcomes;       /* one for each recipe */
    size_t missing;
    bool compiled; /* not all of it came from the store */
    bool cancelled, was_judge;
    bool parked;         /* complete, and waiting for "auto" to be decided */
    char *nvrtc_message; /* once it has gone on to nvcc */
    struct built result;
};

struct waiter {
    struct demand *demand;
    size_t recipe;
};

struct module {
    struct digest key;
    json_t *recipe;
    struct family *family;
    struct config config; /* one that has this recipe */
    size_t number;        /* in the order of arrival, and its place in the pool's table */
    bool alone;           /* it must be built that way */
    bool faulted;         /* the host has already spoiled one build of it */
    json_t *held;         /* its outcome by a shortcut that is not yet proven */
    struct waiter *waiters;
    size_t waiter_count;
};

/* How far a family's way is known to give the code of a lone build. */
enum proof { PROOF_NONE, PROOF_SINGLY, PROOF_TOGETHER };

/* One config, built both by the shortcut and alone. */
struct probe {
    bool active;
    struct module *suspect, *witness; /* while they are being built */
    json_t *by_shortcut, *alone;
};

struct family {
    struct target *target;
    const json_t *compiler;
    struct digest id;
    struct queue queued, held; /* of modules */
    enum way way;
    enum proof proof;
    struct probe probe;
    bool was_let_down;          /* by a faster way */
    size_t started, next_check; /* counts of modules */
    struct pace pace;
    double fixed_ms; /* 0 until measured */
    bool timing_fixed;
};

/* Modules of one family that go to a worker together. */
struct job {
    struct family *family;
    struct queue modules; /* an entry becomes NULL when it is answered */
    enum way way;
    bool if_heavy, time_fixed;
};

struct worker {
    struct child child;
    char *scratch;
    struct job job; /* its family is NULL while the worker is idle */
    double started_ms, heard_ms;
};

/* pool.c: the builder's operations. */
void pool_submit(const struct build_request *request);
size_t pool_appetite(const struct builder *builder);
void pool_cancel(struct builder *builder);

/* target.c */
static inline struct target *target_of(const struct builder *builder) {
    return (struct target *)builder;
}

void target_free(struct target *target);
void target_decide(struct target *target, const json_t *compiler, const char *reason,
                   bool remember);
void target_note(struct target *target, const char *key, json_t *value); /* takes `value` */
const json_t *target_nvcc(struct target *target); /* NULL if it has none, or may not use it */
/* The compiler for a recipe's host code, or NULL and the reason. */
const json_t *target_host_compiler(struct target *target, const json_t *recipe, struct error *err);
struct digest target_key_for(const struct target *target, const json_t *compiler,
                             const json_t *recipe);

/* demand.c */
void demand_submit(const struct build_request *request);
/* Takes a reference to `outcome`; NULL cancels the demand. */
void demand_answer(struct waiter waiter, json_t *outcome);
void demands_review(struct target *target); /* decides "auto" if it is time to */
void demand_free(struct demand *demand);

/* program.c: fills in the result of a demand that has all its outcomes. */
void program_assemble(struct demand *demand);

/* module.c */
struct module_request {
    struct target *target;
    const json_t *compiler;
    json_t *recipe;
    struct config config;
    bool alone, urgent;
};
/* The module in flight that will answer the request, queued now if need be; or NULL, with the
 * outcome from the store in `*stored`. */
struct module *module_obtain(const struct module_request *request, json_t **stored);
void module_requeue(struct module *module, bool alone);
void module_finish(struct module *module, const json_t *outcome); /* answers, and frees it */
void module_free(struct module *module);

/* family.c */
struct family *family_for(const struct module_request *request);
void family_free(struct family *family);
bool family_trusts(const struct family *family, const json_t *outcome);
size_t family_batch_limit(const struct family *family);
struct job family_next_job(struct family *family, size_t idle_workers);
struct job family_job_for(struct module *urgent);
void family_hear(const struct job *job, struct module *module, const json_t *outcome);
void family_hear_end(const struct job *job, const json_t *end); /* NULL if the worker died */
void family_forget(struct family *family, const struct module *module, const json_t *outcome);
void family_review(struct family *family); /* acts on its probe */
void family_fall_back(struct family *family, enum way way);

/* crew.c */
size_t crew_idle(const struct pool *pool);
void crew_start(struct pool *pool, struct job job); /* there must be an idle worker */
void crew_listen(struct pool *pool);
void crew_stop(struct pool *pool);
