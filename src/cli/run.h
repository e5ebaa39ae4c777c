/* What `tunectl run` does, for it and for a playbook's `tune` tasks. */
#pragma once

#include "cli/attend.h"
#include "cli/flags/search_flags.h"

struct run_args {
    const char *hosts, *inventory, *tag, *name, *window;
    int64_t priority;
    struct strings baselines;
    const char *fail_slower;
    struct spec_request spec;
    struct search_request search;
    struct connection_request connection;
    double timeout_s, max_age_s;
    bool retune, detach, cancel_on_exit, dry_run;
};

extern const struct flag run_flags[];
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

struct run_context {
    const char *cache;   /* --cache, or NULL */
    struct fleet *fleet; /* connections to use and leave open, or NULL */
    bool only_waits;     /* Ctrl-C does not cancel */
};

/* Prints everything from the `job` event to the `done` event. */
enum exit_status run_tune(const struct run_args *args, const struct run_input *input,
                          const struct run_context *context);
