/* What a supervisor asks of a runner, and what comes of it. */
#pragma once

#include "measure/profile.h"
#include "platform/binary.h"
#include "protocol/result.h"
#include "protocol/time_limit.h"
#include "protocol/trial.h"

enum request_op {
    OP_NONE,
    OP_PREPARE, /* open the device, and fill the first entrant's buffers */
    OP_TRIAL,   /* check and time the first entrant */
    OP_RACE,    /* time them all in turn, and name the winner */
    OP_AUDIT,   /* put the first entrant through `checks` */
};

/* A config to run. A runner may not know its problem's parameters, so configs travel as JSON. */
struct entrant {
    size_t index; /* for the asker alone */
    json_t *config, *reference;
    struct binary *binary, *reference_binary; /* the second may be NULL */
    bool may_win;                             /* in a race; see race.h */
    bool stays;
    bool has_passed;         /* a trial, under this verdict and reference */
    int64_t unusable_inputs; /* as in the request, for those on which this config has crashed */
};

/* It owns its entrants and `utility`. The rest it borrows, or has in `document`. */
struct request {
    enum request_op op;
    int64_t task, tuning;
    const json_t *shape, *device;
    struct binary *utility;              /* the platform's own kernel, if it needs one */
    double limit_ms, reference_limit_ms; /* on one launch */
    double max_load;                     /* long work rests so as to keep to it */
    bool wary;                           /* decline it if the device has foreign work */
    double best_ms;                      /* a trial that is clearly slower is pruned */
    int64_t checks;                      /* of an audit: audit_checks */
    int64_t unusable_inputs; /* bits of a watch's `input`, on which the reference has crashed */
    double budget_ms;        /* of a race */
    /* The gate's earlier record of the first entrant that `stays`, or NULL. While the gate could
     * not pass that entrant, the race goes on up to `longest_ms`. */
    const json_t *baseline;
    struct time_limit limit;   /* the runner reads that record into this... */
    const json_t *fingerprint; /* ...and this, which may be NULL */
    double longest_ms;
    struct entrant entrants[MAX_ENTRANTS];
    size_t count;
    json_t *document;
};

json_t *request_to_json(const struct request *request);
struct request request_from_json(json_t *document); /* takes the reference */
void request_release(struct request *request);      /* leaves OP_NONE */

enum bench_stage { STAGE_SETUP, STAGE_REFERENCE, STAGE_KERNEL };

enum blame { BLAME_CONFIG, BLAME_DEFAULT, BLAME_UNKNOWN };

/* What the judge found out, besides a status. */
struct findings {
    /* Of a wrong result; see dispute.h. With BLAME_DEFAULT, the error says what that one does. */
    enum blame blame;
    bool unsteady;
    char remedy[256];
    char warning[512]; /* about the reference */
    char notice[256];  /* about the config */

    /* Of an audit. */
    int64_t passed; /* audit_checks */
    double deviation;
    json_t *unchecked; /* owned */
};

/* It owns `fingerprint` and `annotations`. Its texts are borrowed, or in `document`. */
struct reply {
    enum trial_status status;
    struct error error;     /* unless it is ok; then also: */
    enum bench_stage stage; /* where it failed... */
    size_t culprit;         /* ...with which entrant... */
    int input, check;       /* ...and in what, as the watch has them */
    struct findings findings;
    bool disturbed; /* by foreign work */
    bool declined;  /* for that reason */
    bool last;      /* the runner has ended */
    double rested_ms;
    struct profile spent;

    struct raced_config entrants[MAX_ENTRANTS]; /* as the request has them, without `config` */
    bool pruned;                                /* of a trial */
    int64_t winner;                             /* of a race, and about that winner: */
    json_t *fingerprint;
    const char *verified; /* NULL if it is as the problem says */
    json_t *annotations;  /* further fields for its result */
    json_t *document;
};

json_t *reply_to_json(const struct reply *reply, size_t entrant_count);
struct reply reply_from_json(json_t *document); /* takes the reference */
void reply_release(struct reply *reply);
