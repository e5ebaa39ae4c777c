/* The outcome of a tuning's final race: the `result` record of docs/protocol.md. Configs stay JSON,
 * since the cache reads results without their spec. What is read borrows from the record. */
#pragma once

#include "model/problem/objective.h"
#include "protocol/finish.h"

enum { MAX_ENTRANTS = 20 };

/* How an entrant's outputs compare with the fingerprint of a baseline. */
enum answer_status { ANSWER_UNKNOWN, ANSWER_SAME, ANSWER_CHANGED, ANSWER_INCOMPARABLE };
extern const char *const answer_status_names[];

struct raced_config {
    const json_t *config;     /* NULL where there is none */
    double time_ms, error_ms; /* NAN if unknown */
    double fastest_ms;        /* 0 if unknown */
    int64_t samples;
    struct figures figures;
    enum answer_status answer_status;
    const char *message; /* how the answer differs */
};

struct raced_config raced_config_from_json(const json_t *json);
json_t *raced_config_to_json(const struct raced_config *raced);

/* How much searching stands behind a result. */
struct effort {
    const char *strategy;
    enum search_end end;
    int64_t trials, timeouts, faults;
    double seconds, budget_s, timeout_s;
};

struct effort effort_from_json(const json_t *json);
json_t *effort_to_json(const struct effort *effort);

struct result {
    const char *space, *verdict, *objective, *verified;
    int64_t streams;
    struct effort effort;
    struct raced_config finalists[MAX_ENTRANTS]; /* the winner first */
    struct raced_config entrants[MAX_ENTRANTS];  /* those that the order named */
    size_t finalist_count, entrant_count;
    struct raced_config default_config;
    bool disturbed, confirmed;
    const json_t *conditions, *supersedes, *read, *build, *answer;

    bool is_audited;            /* false in 0.1.0's */
    audit_checks audit, waived; /* those that the winner passed, and those left out on request */
    double deviation;           /* its relative RMS difference from the reference; NAN if unknown */
    const json_t *unchecked;    /* the names of buffers that were not judged; or NULL */
    bool own_shape_only;        /* it failed AUDIT_NEARBY */
};

struct result result_from_json(const json_t *record);
json_t *result_to_json(const struct result *result, json_t *record); /* adds to it, and gives it */
