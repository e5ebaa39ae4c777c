/* From the flags of `tunectl run`, or of a playbook's `tune`, to a job that has its hosts:
 * run_check_args(), run_input_load(), run_start(); follow `job`; run_release(). */
#pragma once

#include "fleet/provision/provision.h"
#include "fleet/query/host_query.h"
#include "protocol/order.h"

/* The flags of every command that connects to a job's hosts. */
struct connection_args {
    double reconnect_s;
    const char *remote;
};

/* What a command has to know of the hosts' devices. */
enum fleet_need { FLEET_NEEDS_NOTHING, FLEET_NEEDS_CPUS, FLEET_NEEDS_GPUS };
struct fleet *run_fleet_new(double reconnect_s, enum fleet_need need,
                            const struct listener *listener);

struct run_args {
    const char *hosts, *inventory, *tag, *name;
    struct strings baselines;
    const char *fail_slower;
    struct spec_request spec;
    struct options options;
    struct connection_args connection;
    double max_age_s;
    bool retune, detach, cancel_on_exit, dry_run;
};

MUST_USE bool run_check_args(const struct run_args *args, struct error *err);

/* A job's kernels. A file that is refused costs the others nothing. {0} is empty. */
struct run_input {
    struct spec_list specs;
    json_t *rejected; /* a `spec_error` event for each such file */
};

#define AUTO_RUN_INPUT __attribute__((cleanup(run_input_release)))

void run_input_load(struct run_input *input, const struct spec_request *request,
                    const struct strings *files);
void run_input_reject(struct run_input *input, const char *file, const struct error *err);
void run_input_absorb(struct run_input *input, struct run_input *more); /* which it empties */
void run_input_release(struct run_input *input);

struct run_request {
    const struct run_args *args;
    const struct run_input *input;
    const char *cache;   /* --cache, or NULL */
    struct fleet *fleet; /* connections to use and leave open, or NULL */
};

struct run {
    struct job *job; /* NULL if there is nothing to tune, or a signal came */
    enum job_mode mode;
    enum exit_status status; /* without a job */
    const json_t *rejected;  /* likewise: the `spec_error` and `host_error` events yet to be told */

    /* What the job borrows. */
    struct job_request request;
    struct host_selection selection;
    struct provision provision;
    struct fleet *own_fleet;
    json_t *baseline;
};

#define AUTO_RUN __attribute__((cleanup(run_release)))

/* Starts the job, or joins one that is at the same work. `into` starts as {0}. */
MUST_USE bool run_start(const struct run_request *request, const struct listener *listener,
                        struct run *into, struct error *err);
void run_release(struct run *run);
