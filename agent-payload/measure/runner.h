/* The process that runs users' code on one device. It answers each request with one reply.
 *
 * A request has `op`, `task`, `tuning`, `shape`, `device`, `stash`, `limit_ms`,
 * `reference_limit_ms`, and `chores` where the back end needs them. Entries are as in bench.h.
 *
 *   op         with                                       the reply adds
 *   prepare    `entry`, whose buffers it fills
 *   trial      `entry`, `best_ms`                         time_ms, samples, pruned
 *   race       `entries` (`may_win`, `stays`), `budget_ms`   `entrants`, `winner`
 *
 * One entry of a race may have the order's `baseline`. The race then goes on, up to `longest_ms`,
 * while the gate could not pass it, and its entrant gets what fingerprint_compare() finds. The
 * winner's fingerprint is the `answer` in the reply's `extras`.
 * A trial, and each entrant, also gets the figures that the objective needs.
 * Long work rests so as to keep to `max_load`, and the reply says for how long (`rested_ms`).
 * A `wary` request is `declined` if the device has foreign work.
 *
 * Every reply has `status` and `phases`, and may have `disturbed`; one that is not ok has an
 * error's fields. After a reply with `last`, the runner is gone. */
#pragma once

#include "base/child.h"
#include "executor/native/native.h"

struct task {
    struct problem *problem; /* NULL if the document was refused */
    char *root;
};

struct runner_setup {
    const struct platform *platform;
    const char *device_id;
    const struct task *tasks;
    struct bench_watch *watch;
    struct device_mode device_mode;
};

/* The body of a child, given a struct runner_setup. It opens the device at its first request. */
void runner_serve(struct channel *channel, void *setup);
