/* What became of one config, and when a recorded one may stand in for a new one. */
#pragma once

#include "model/problem/objective.h"

enum trial_status {
    TRIAL_OK,
    TRIAL_COMPILE_ERROR,
    TRIAL_LAUNCH_ERROR,
    TRIAL_WRONG_RESULT,
    TRIAL_CRASH,
    TRIAL_TIMEOUT,
    TRIAL_HOST_FAULT, /* not the config's doing; also any status that this version does not know */
};

struct trial {
    struct config config;
    enum trial_status status;
    double time_ms; /* INFINITY unless ok; for a pruned trial, only "about this slow" */
    double compile_ms;
    double timeout_s; /* the limit that a timeout ran into */
    int samples;
    bool pruned;
    bool disturbed; /* timed beside foreign work */
    struct figures figures;
};

const char *trial_status_name(enum trial_status status);
enum trial_status trial_status_named(const char *name);

/* A `trial` record of docs/protocol.md, without the fields that the job adds. */
json_t *trial_to_json(const struct problem *problem, const struct trial *trial);
/* Fails if the config is not one of the problem's, or if an ok trial has no time. */
MUST_USE bool trial_from_json(const struct problem *problem, const json_t *record,
                              struct trial *out);

/* Whether a record still says something under today's identity_verdict() and --timeout. */
bool trial_is_reusable(const json_t *record, const char *verdict, double timeout_s);

#define DEFAULT_TIMEOUT_S 5.0
