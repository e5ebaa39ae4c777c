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

    int64_t judged;             /* the JUDGE_VERSION that gave its status; 0 in 0.1.0's */
    bool unsteady;              /* its wrongness comes and goes */
    bool disputed;              /* it differs from the default, and nothing shows which is right */
    const char *remedy;         /* the line of `verify` that would accept it; or NULL */
    double refused_ms;          /* the time of a wrong config; 0 if it was not taken */
    const json_t *against;      /* the config that served as reference, if not the default */
    const json_t *overruled_by; /* the config whose answer took the place of this one's */
    /* From the controller, if a search ended without a winner for its sake: that search's `effort`
     * as in a result, with its `space`. */
    const json_t *searched;
};
enum { JUDGE_VERSION = 2 };

struct trial_record trial_record_from_json(const json_t *json);
/* Adds the members from `judged` on to a `trial` record, each only where it is set; gives that. */
json_t *trial_judgement_to_json(const struct trial_record *record, json_t *json);
/* Whether an earlier version called it wrong, by rules that refused right configs too. */
bool trial_record_awaits_judging(const struct trial_record *record);
/* Whether it still says something under today's identity_verdict() and --timeout. */
bool trial_record_is_reusable(const struct trial_record *record, const char *verdict,
                              double timeout_s);
/* Whether it says enough for the problem's objective. */
bool trial_record_serves(const struct trial_record *record, const struct problem *problem);

#define DEFAULT_TIMEOUT_S 5.0
