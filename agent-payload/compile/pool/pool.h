/* Compiles plans in child processes, on all cores at low priority, through a cache on the host.
 * Nothing blocks: poll what pool_watch() gives, call pool_step(), then take what is built. */
#pragma once

#include "compile/builder.h"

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

/* The builder of one problem for one architecture, which the pool owns.
 * `root` holds the problem's files. `arch` is the device's ("sm_90"; ignored for C). `compiler` is
 * "nvrtc", "nvcc", "cc" or "auto", which the target's first kernel build decides: submit the
 * default config first. Fails with ERROR_HOST if the host has no such compiler. */
MUST_USE bool pool_target(struct pool *pool, const struct problem *problem, const char *root,
                          const char *arch, const char *compiler, struct builder **out,
                          struct error *err);

/* While paused it starts nothing. */
void pool_pause(struct pool *pool, bool paused);
size_t pool_running(const struct pool *pool); /* workers that are compiling */

size_t pool_watch(const struct pool *pool, struct pollfd *fds); /* needs a slot per worker */
void pool_step(struct pool *pool); /* also starts what was submitted; call at least once a second */
bool pool_take(struct pool *pool, struct built *out);

double pool_busy_ms(const struct pool *pool); /* summed over the workers */
