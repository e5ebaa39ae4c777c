/* Runs the search over recorded times, with this build's payload and no host. */
#pragma once

#include "base/listener.h"
#include "protocol/order.h"

#define REPLAY_JOB "replay" /* in place of a job's id */

struct replay_request {
    const char *path;
    struct strings warm; /* the recordings of other devices or shapes */
    struct options options;
    int64_t parallel;
    void (*hear_trial)(const json_t *event);
};

/* Gives the caller the `best` event, or NULL if every trial failed, and the `finish` event. */
MUST_USE bool search_replay(const struct replay_request *request, const struct listener *listener,
                            json_t **best, json_t **finish, struct error *err);
