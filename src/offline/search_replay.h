/* Runs the search over recorded times, with this build's payload and no host. */
#pragma once

#include "base/listener.h"
#include "protocol/order.h"

#define REPLAY_JOB "replay" /* in place of a job's id */

struct search_replay {
    const char *path;
    struct strings warm; /* the recordings of other devices or shapes */
    struct options options;
    int64_t parallel;
    void (*hear_trial)(const json_t *event);
    const struct listener *listener;

    json_t *best, *finish; /* its last events, for the caller to free; no `best` if all failed */
};

MUST_USE bool search_replay_run(struct search_replay *replay, struct error *err);
