/* The inside of the pool, for the files of this folder alone.
 *
 * A request becomes a pending_build, which waits for one pending_unit for each unit of its plan.
 * Builds with equal unit_requests wait for the same one. Units queue in a batch_group, which
 * decides their build_mode and deals them out to the workers in compile_batches.
 *
 * Why a batched build can be trusted
 *
 * A time is worth having only if the user's own build gives the code that was timed. The shortcuts
 * change the text that the compiler sees, and that can change the code: a name may mean something
 * else in a namespace, or a macro may reach a header that has been moved before it. Reading the
 * source finds only some such cases, so the pool tests for the rest. It builds one config both by
 * the shortcut (the batched build) and as the file stands (the lone build), and compares the
 * digests of their machine code, resources and data. That is a comparison.
 *
 * A group starts in its fastest mode with PROOF_NONE. A result by that mode is held, and not given
 * out, until the group's proof is as strong as the result needs:
 *
 *   PROOF_SINGLY    a comparison has passed. This covers objects that hold one config.
 *   PROOF_TOGETHER  one has passed whose batched build shared its object with other configs, which
 *                   may affect each other. This covers all objects.
 *
 * During the first comparison the other workers build alone, so it delays nothing. (Behind heavy
 * headers they take the shortcut too, and their results are held.) Batches grow beyond one config
 * only after it, and the first such batch supplies the second comparison. Spot checks follow after
 * 64, 256, 1024 ... configs. A group makes one comparison at a time.
 *
 * If a comparison fails, or a worker finds the file unfit for the mode, the group falls back to the
 * next slower mode and to PROOF_NONE. What it holds is built again, as is any result by the old
 * mode that arrives later. If the host spoils the lone build, nothing is learnt, and the held units
 * are built alone. The mode and the proof are kept in the build store for later jobs, and a stored
 * result by a shortcut is used only under the same mode and a sufficient proof.
 *
 * All this samples. So the tuning also compares the winner with its lone build, and calls
 * stop_batching() if they differ. */
#pragma once

#include "base/map.h"
#include "base/process/child.h"
#include "compile/build_store.h"
#include "compile/pool/compile_cost.h"
#include "compile/pool/pool.h"
#include "compile/toolchain/toolchain.h"
#include "compile/worker/batch_message.h"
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
    json_t *host_files; /* today's digests of those that stored builds have read */
    bool has_std_headers;
    struct queue targets, groups;
    struct queue urgent; /* of units, which are built one at a time */
    struct queue ready;  /* of struct built */
    struct map unit_index;
    struct pending_unit **units; /* by that index; NULL once done */
    size_t unit_count;
    struct worker *workers;
    size_t workers_started;
    double busy_ms;
    bool paused;
    bool has_news; /* something was submitted since the last step */
    int wake_fd;   /* always readable */
};

/* What jobs on this host have found out about a target. */
struct target_notes {
    const char *compiler, *reason; /* what `auto` chose, and why; or NULL */
    bool alone;                    /* batching was stopped */
};

/* One problem for one architecture. */
struct target {
    struct builder builder;
    struct pool *pool;
    const struct problem *problem;
    char *arch; /* with its "a"; NULL for C */
    char *tree; /* the copy of `sources` that compilers read */
    struct source_set sources;
    struct digest key;           /* of the sources and the architecture */
    struct compiler *candidates; /* for its kernels, in the order that `auto` tries them */
    struct compiler *compiler;   /* the chosen one; NULL while `auto` is undecided */
    struct compiler *others;     /* those that its references have needed */
    struct linked_libraries libraries;
    struct digest processor; /* of what -march=native means here */
    struct target_notes notes;
    struct digest notes_key;
    json_t *stored_notes;                 /* holds the texts of `notes` */
    struct queue builds;                  /* all that are not yet delivered */
    struct pending_build *deciding_build; /* the one whose result decides `auto` */
    size_t decisions_tried;
};

struct pending_build {
    struct build_request request;
    struct plan *plan; /* NULL if there is none */
    struct plan_requests units;
    struct unit_result **results; /* one for each of those */
    size_t missing;
    struct compiler *compiler; /* for its device code */
    bool compiled;             /* not all of it came from the store */
    bool cancelled, was_deciding;
    bool awaits_decision; /* complete, but `auto` is undecided */
    char *first_message;  /* the first compiler's, once it has gone on to another */
    struct built built;
};

struct unit_waiter {
    struct pending_build *build;
    size_t index; /* among its units */
};

struct pending_unit {
    struct digest key;
    struct unit_request *request;
    struct batch_group *group;
    struct config config;     /* one that has this request */
    size_t number;            /* in the order of arrival, and its place in the pool's table */
    bool alone;               /* it must be built in that mode */
    bool faulted;             /* the host has already spoiled one build of it */
    struct unit_result *held; /* by a shortcut that is not yet proven */
    struct unit_waiter *waiters;
    size_t waiter_count;
};

enum proof { PROOF_NONE, PROOF_SINGLY, PROOF_TOGETHER };

struct build_comparison {
    bool active;
    struct pending_unit *batched_build, *lone_build; /* until they give their results */
    struct unit_result *batched, *lone;
};

/* The units of a target that one shortcut could build together. */
struct batch_group {
    struct target *target;
    struct compiler *compiler;
    struct digest id;          /* also the name of its record in the store */
    struct queue queued, held; /* of units */
    enum build_mode mode;
    enum proof proof;
    struct build_comparison comparison;
    bool has_fallen_back;
    size_t started, next_check; /* counts of units */
    struct compile_cost cost;
    double fixed_ms; /* of a compile without configs; 0 until measured */
    bool timing_fixed;
};

/* Units of one group that go to a worker together. The rest is as in struct batch_request. */
struct compile_batch {
    struct batch_group *group;
    struct queue units; /* an entry becomes NULL when it is answered */
    enum build_mode mode;
    bool if_heavy, time_fixed;
};

struct worker {
    struct child child;
    char *scratch;
    struct compile_batch batch; /* its group is NULL while the worker is idle */
    double started_ms, heard_ms;
};

/* pool.c: two of the builder's operations. */
size_t pool_appetite(const struct builder *builder);
void pool_cancel(struct builder *builder);

/* target.c */
static inline struct target *target_of(const struct builder *builder) {
    return (struct target *)builder;
}

void target_free(struct target *target);
void target_decide(struct target *target, struct compiler *compiler, const char *reason,
                   bool remember);
/* The one to try when `failed` cannot build a file; NULL if there is none, or the spec forbids it.
 */
struct compiler *target_next_compiler(struct target *target, const struct compiler *failed);
/* The compiler for the host code of `source`, or NULL and the reason. */
struct compiler *target_host_compiler(struct target *target, const char *source, struct error *err);
/* Of all that decides the code. Without a request, of what all its builds by that compiler share.
 */
struct digest target_key_for(const struct target *target, const struct compiler *compiler,
                             const struct unit_request *request);

/* pending_build.c */
void pending_build_submit(const struct build_request *request);
void pending_build_answer(struct unit_waiter waiter, struct unit_result *result); /* NULL cancels */
void pending_builds_review(struct target *target); /* decides `auto` if it is time to */
void pending_build_free(struct pending_build *build);

/* assemble.c: fills in the `built` of one that has all its results. */
void pending_build_assemble(struct pending_build *build);

/* pending_unit.c */
struct wanted_unit {
    struct target *target;
    struct compiler *compiler;
    struct unit_request *request;
    struct config config;
    bool alone, urgent;
};
/* The unit that will give that result, queued now if need be; or NULL, with the result from the
 * store in `*stored`. */
struct pending_unit *pending_unit_obtain(const struct wanted_unit *wanted,
                                         struct unit_result **stored);
void pending_unit_requeue(struct pending_unit *unit, bool alone);
void pending_unit_finish(struct pending_unit *unit, struct unit_result *result); /* and frees it */
void pending_unit_free(struct pending_unit *unit);

/* batch_group.c */
struct batch_group *batch_group_for(const struct wanted_unit *wanted);
void batch_group_free(struct batch_group *group);
bool batch_group_trusts(const struct batch_group *group, const struct unit_result *result);
size_t batch_group_size_limit(const struct batch_group *group);
void batch_group_forget(struct batch_group *group, const struct pending_unit *unit,
                        struct unit_result *result);
void batch_group_review(struct batch_group *group); /* starts and concludes comparisons */
void batch_group_fall_back(struct batch_group *group, enum build_mode mode);
struct compile_batch compile_batch_next(struct batch_group *group, size_t idle_workers);
struct compile_batch compile_batch_of_one(struct pending_unit *urgent);
void compile_batch_answer(const struct compile_batch *batch, struct pending_unit *unit,
                          struct unit_result *result);
void compile_batch_end(const struct compile_batch *batch, const struct batch_reply *reply);

/* workers.c */
size_t workers_idle(const struct pool *pool);
void workers_assign(struct pool *pool, struct compile_batch batch); /* one must be idle */
void workers_listen(struct pool *pool);
void workers_stop(struct pool *pool);
