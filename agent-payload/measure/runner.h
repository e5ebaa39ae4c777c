/* The process that runs users' code on one device. It answers each request with one reply. */
#pragma once

#include "base/process/child.h"
#include "measure/executor.h"

/* A problem of the order. */
struct host_task {
    struct problem *problem; /* NULL if the document was refused */
    char *root;
};

struct runner_setup {
    const struct executor *executor;
    struct bench bench; /* as far as `executor_setup` */
    const struct host_task *tasks;
    const char *job_dir;
};

/* The body of a child, given a struct runner_setup. */
void runner_serve(struct channel *channel, void *context);
/* Where runners keep a tuning's slow outputs. The caller frees it, and removes it at the end. */
char *runner_stash_dir(const char *job_dir, int64_t tuning);
