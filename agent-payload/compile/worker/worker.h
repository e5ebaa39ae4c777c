/* The process that compiles. It is sent one job at a time:
 *
 *   {"compiler", "arch", "tree", "files": [the tree's], "way",
 *    "if_heavy": take that way only where it saves reading large headers,
 *    "time_fixed": also measure what a program costs before its first config,
 *    "modules": [{"key", "recipe"}]}
 *
 * and answers {"module": its index, "outcome"} for each, in any order, then {"end": true}. That
 * last may add "fixed_ms"; "retire", if the process has grown large; and "unfit", if the file
 * cannot be built that way, in which case modules may be left without an answer. */
#pragma once

#include "base/child.h"
#include "compile/build_store.h"

struct worker_setup {
    const struct build_store *store;
    const char *scratch, *std_dir;
    double limit_s; /* of processor time for one compile, after which it dies of SIGPROF */
    bool full_priority;
};

void worker_main(struct channel *channel, void *setup); /* a body for child_start() */
