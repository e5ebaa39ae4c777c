/* The process that compiles. It speaks as batch_message.h says. */
#pragma once

#include "base/process/child.h"
#include "compile/build_store.h"

struct worker_setup {
    const struct build_store *store;
    const char *scratch, *std_dir;
    double limit_s; /* of processor time for one compile, after which it dies of SIGPROF */
    bool full_priority;
};

void worker_main(struct channel *channel, void *setup); /* a body for child_start() */
