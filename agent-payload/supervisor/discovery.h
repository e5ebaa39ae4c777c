/* Runs a Python program, and tunes each autotuned kernel that it calls while that call waits.
 *
 * Each becomes an ordinary tuning. The shim within the program stands in for the compile pool and
 * for the runner; so a config that faults or hangs costs a restart of the program, which then runs
 * up to the same call with the winners so far. docs/python.md lists the messages. */
#pragma once

#include "executor/process/program_process.h"
#include "tuning/tuning.h"

/* `own` stands for the program in the order, and is finished on return. `*next_id` is the id for
 * the first kernel found. False if the job was cancelled. */
bool program_run(struct tuning *own, double budget_ms, int64_t *next_id);

/* The rest is for its parts. */

#define OWN_WORK_LIMIT_MS 900e3 /* for all but a launch: compiling, saving and comparing */

/* The kernel that is being tuned. */
struct call {
    struct problem *problem;
    json_t *ordered;
    struct tuning tuning;
    json_t *extras; /* for its result */
    json_t *choice; /* the config for the program to go on with */
    json_t *times;  /* [config, time_ms] of those that ran, for the program to look at */
    json_t *slow;   /* where none works, one that only took too long */
    struct digest id;
    bool attached; /* the program waits in this call */

    struct build_request *builds; /* those that the shim owes */
    size_t build_count;

    size_t reference_row;
    json_t *request; /* being measured, or to be repeated */
    bool has_reference;
    bool used;    /* since its start, the program has launched another config */
    bool faulted; /* the host has already failed this request once */

    json_t *batch;      /* what Helion wants measured */
    size_t batch_done;  /* how much of it was, when that last grew... */
    double batch_at_ms; /* ...which was then */
    bool alone;         /* the other hosts of its share have fallen silent */
};

struct program {
    struct job *job;
    struct tuning *own;
    int64_t *next_id;
    struct script script;
    struct device_claim *claim;
    struct call *call;
    json_t *decisions; /* the order that answers each call, by its id */
    size_t tuned;      /* calls that the cache did not answer */
    json_t *outlines;  /* of its files (model/python/python_source.h) */
    bool passed_over;  /* since its start, it has made a call while another was to be tuned */
    int lost_calls;    /* those that it did not make again after a restart */
    double deadline_ms;
    double silent_until_ms; /* it runs a config that may never end; INFINITY otherwise */
    const char *end;
    struct error error;
    struct error unfit; /* why the first call that could not become a tuning did not */
};

/* program.c. The shim's next message, or NULL; meanwhile it tends the journal and the inbox. */
json_t *program_listen(struct program *program, int wait_ms);
void program_take_message(struct program *program, json_t *message);
void program_send(struct program *program, json_t *order); /* takes the reference */
int program_stop(struct program *program);                 /* gives its waitpid() status */

/* program_calls.c */
void calls_take_found(struct program *program, json_t *found);
void calls_take_unfit(struct program *program, const char *kernel, const char *why);
void calls_take_abandoned(struct program *program, const char *why);
void calls_take_built(struct call *call, const json_t *message);
void calls_step(struct program *program);
void calls_close(struct program *program); /* once its tuning has finished */

/* program_batch.c */
void batch_step(struct program *program);

/* program_measure.c. Carries out one request of the tuning's, if it has one. */
bool measure_next(struct program *program);
