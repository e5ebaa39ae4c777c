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

/* A `trial` record as it is read without its problem. It borrows from the JSON. */
struct trial_record {
    const json_t *config;
    enum trial_status status;
    bool unknown_status; /* that of a later version */
    double time_ms;      /* INFINITY unless ok; 0 if an ok one has none */
    double compile_ms, timeout_s;
    double at; /* Unix seconds */
    int64_t samples;
    bool pruned, disturbed;
    bool cut_short; /* a host says so of a trial that it had no time to finish */
    bool confirmed; /* a compile_error that the host found to be the code's */
    struct figures figures;
    const char *message, *verdict; /* "" where it has none */
    const json_t *read;            /* see host_files.h; may be NULL */
};

struct trial_record trial_record_from_json(const json_t *json);
/* Whether it still says something under today's identity_verdict() and --timeout. */
bool trial_record_is_reusable(const struct trial_record *record, const char *verdict,
                              double timeout_s);
/* Whether it says enough for the problem's objective. */
bool trial_record_serves(const struct trial_record *record, const struct problem *problem);

#define DEFAULT_TIMEOUT_S 5.0
