/* Who compiles the configs of one problem for one device. The compile pool is one builder, and a
 * program that compiles its own kernels is another. Nothing blocks: the builder's owner waits for
 * the outcomes, and hands each `built` to whoever asked for it. */
#pragma once

#include "model/plan/plan.h"
#include "platform/binary.h"
#include "protocol/trial.h"

enum {
    BUILD_ALONE = 1,  /* in a module of its own, as the user's build would */
    BUILD_URGENT = 2, /* before all others */
    /* To learn what a config needs. A CUDA kernel is built for the portable form of the device's
     * target, or with BUILD_FOR_FAMILY for its family. C gives `findings` and no binary. */
    BUILD_SURVEY = 4,
    BUILD_FOR_FAMILY = 8,
};

struct build_request {
    struct builder *builder;
    struct point point;
    enum plan_kind kind;
    unsigned flags;
    void *owner; /* comes back with the outcome */
};

struct built {
    struct build_request request;
    enum trial_status status; /* ok, compile_error, launch_error (no plan) or host_fault */
    bool args_mismatch;       /* a compile_error because `args` do not fit the kernel */
    bool unknown_arch;        /* a host_fault because the toolkit does not know the device */
    struct binary *binary;    /* if ok */
    json_t *findings;         /* or, of a survey of C, a result's `build` (docs/protocol.md) */
    char *message, *hint;     /* if not: the compiler's words; the hint may be NULL */
    double compile_ms;        /* this config's share of a core's time, when it was first built */
    bool cached;
};

void built_release(struct built *built);

struct builder_ops {
    void (*submit)(const struct build_request *request);
    /* How many more requests it could use to keep every core busy. */
    size_t (*appetite)(const struct builder *builder);
    /* Drops the requests that have not been started, except urgent ones. They get no outcome. */
    void (*cancel)(struct builder *builder);
    /* These two are NULL for a builder that takes no shortcuts and makes no surveys. */
    /* From now on each config is compiled alone; remembered on this host. */
    void (*stop_batching)(struct builder *builder);
    /* False if the sources plainly come out the same for sm_90 as for sm_90a. */
    bool (*may_use_features)(const struct builder *builder);
};

/* Each builder's own struct starts with this. */
struct builder {
    const struct builder_ops *ops;
    json_t *toolchain; /* as in docs/protocol.md; NULL while `compiler: auto` is undecided */
    char *reason;      /* a sentence on why that chose nvcc, or NULL */
    /* The host's headers that its builds have read so far, beyond those of its toolchain (see
     * protocol/host_files.h); or NULL. The caller adds those of the cached trials that it uses. */
    json_t *read;
    /* The caller's estimate of the requests that will follow; each one counts it down. Batches
     * shrink toward the end, so that all cores finish together. */
    size_t to_come;
};
