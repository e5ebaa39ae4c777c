/* Compiles plans in child processes, on all cores at low priority, through a cache on the host.
 * Nothing blocks: poll what pool_watch() gives, call pool_step(), then take what is built. */
#pragma once

#include "model/plan/plan.h"
#include "protocol/trial.h"

#include <poll.h>

struct pool_options {
    int workers;
    const char *cache_dir; /* shared by jobs, and kept under a size limit */
    const char *cuda_home; /* or NULL to search */
    bool full_priority;    /* for when nothing is being measured beside it */
    double limit_s;        /* processor time for one compile; 0 is 300 */
    size_t cache_bytes;    /* 0 is 1 GiB */
    const char *env;       /* the digest of tunectl_env, or NULL */
    bool rebuild;          /* take nothing that other jobs have built */
};

struct pool;
/* Workers are forked as needed, and die with the caller, which must have no threads. */
struct pool *pool_new(const struct pool_options *options);
void pool_free(struct pool *pool);
DEFINE_SCOPED(pool);

/* The builds of one problem for one architecture. The pool owns it. */
struct target;
struct build_request;
/* `root` holds the problem's files. `arch` is the device's ("sm_90"; ignored for C). `compiler` is
 * "nvrtc", "nvcc", "cc" or "auto", which the target's first kernel build decides: submit the
 * default config first. Fails with ERROR_HOST if the host has no such compiler. */
MUST_USE bool pool_target(struct pool *pool, const struct problem *problem, const char *root,
                          const char *arch, const char *compiler, struct target **out,
                          struct error *err);
/* The pool does not build a Python kernel, which only its program can. It keeps the requests for
 * the caller. */
bool target_take_deferred(struct target *target, struct build_request *out);
/* The toolchain of docs/protocol.md, or NULL while "auto" is undecided. */
const json_t *target_toolchain(const struct target *target);
/* The host's headers that its builds have read so far, beyond those of its toolchain (see
 * protocol/host_files.h); or NULL. The caller adds those of the cached trials that it relies on. */
const json_t *target_files_read(const struct target *target);
void target_add_files_read(struct target *target, const json_t *files);
/* A sentence on why "auto" chose nvcc, or NULL. */
const char *target_reason(const struct target *target);
/* False if its sources plainly come out the same for sm_90 as for sm_90a. */
bool target_may_use_features(const struct target *target);
/* From now on each config is compiled alone; remembered on this host. */
void target_stop_batching(struct target *target);

enum {
    BUILD_ALONE = 1,  /* in a program of its own, as the user's build would */
    BUILD_URGENT = 2, /* before all others */
    /* To learn what a config needs. A CUDA kernel is built for the portable form of the device's
     * target, or with BUILD_FOR_FAMILY for its family. For C the program is the findings of
     * compile/toolchain/processor.h. */
    BUILD_SURVEY = 4,
    BUILD_FOR_FAMILY = 8,
};

struct build_request {
    struct target *target;
    struct point point;
    enum plan_kind kind;
    unsigned flags;
    void *owner; /* comes back with the result */
};

/* A program is what a runner loads:
 *   {"code": a digest of the machine code, equal for a batched and a lone build that agree,
 *    "batched": whether it took a shortcut, such as sharing a module with other configs,
 *    "headers_first": as in an outcome (compile/unit_request.h),
 *    "steps": [{"path": a cubin or, for C and host functions, a shared object,
 *               "symbol": the kernel; in a shared object a `void f(void **args)` that calls it
 *                         with args[i] pointing at the bytes of argument i,
 *               "params": [bytes of each parameter], "registers", "static_shared", "max_threads",
 *               "constants": {name in the spec: symbol}}]} */
struct built {
    struct build_request request;
    enum trial_status status; /* ok, compile_error, launch_error (no plan) or host_fault */
    bool args_mismatch;       /* a compile_error because `args` do not fit the kernel */
    bool unknown_arch;        /* a host_fault because the toolkit does not know the device */
    json_t *program;          /* if ok */
    char *message, *hint;     /* if not: the compiler's words; the hint may be NULL */
    double compile_ms;        /* this config's share of a core's time, when it was first built */
    bool cached;
};

void pool_submit(struct pool *pool, const struct build_request *request);
/* Says that about `count` more requests will follow those submitted so far; each submission counts
 * it down. Batches shrink toward the end, so that all cores finish together. */
void pool_expect(struct pool *pool, struct target *target, size_t count);
/* How many more requests it could use to keep every core busy with well-sized batches. */
size_t pool_appetite(const struct pool *pool, const struct target *target);
/* Drops the requests of `target` that no worker holds, except urgent ones; none of them is built.
 */
void pool_cancel(struct pool *pool, struct target *target);
/* While paused it starts nothing. */
void pool_pause(struct pool *pool, bool paused);
size_t pool_running(const struct pool *pool); /* workers that are compiling */

size_t pool_watch(const struct pool *pool, struct pollfd *fds); /* needs a slot per worker */
void pool_step(struct pool *pool); /* also starts what was submitted; call at least once a second */
bool pool_take(struct pool *pool, struct built *out);
void built_release(struct built *built);

double pool_busy_ms(const struct pool *pool); /* summed over the workers */
