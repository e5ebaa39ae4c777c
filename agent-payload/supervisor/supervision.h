/* What the parts of a supervisor share while it carries out an order. */
#pragma once

#include "compile/pool/pool.h"
#include "measure/runner.h"
#include "queue/sharing_policy.h"
#include "tuning/tuning.h"

struct supervision {
    const struct order *order;
    const char *job_dir;
    struct journal *journal;
    struct sharing_policy *policy;
    struct pool *pool;
    struct host_task *tasks;
    struct order_context context;
    struct profile profile;
    double program_compile_ms; /* outside the pool */
    int64_t next_tuning_id;    /* for the next kernel that a program calls */
};
