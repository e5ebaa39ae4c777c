/* Counts a spec's configs and compiles them, with this build's payload and no host. */
#pragma once

#include "base/listener.h"
#include "protocol/trial.h"
#include "spec/spec.h"

#define CHECK_DEFAULT_ARCH "sm_90"

/* A build that failed, and stands for `count` that failed alike. */
struct check_failure {
    enum check_role { CHECK_CONFIG, CHECK_DEFAULT, CHECK_REFERENCE } role;
    enum trial_status status;
    const char *arch, *message, *hint;
    const json_t *shape, *config;
    bool args_mismatch, unknown_arch;
    int64_t count;
};

struct check_request {
    const struct spec *spec;
    struct strings archs; /* none: those that the spec names, else the default */
    bool all;             /* every config, not only the default */
    const char *cuda_home;
    /* Called for each architecture: with the fields of its `check` event, and the failures so far
     * that would not stop a run. */
    void (*report)(const struct check_request *request, const json_t *summary,
                   const struct check_failure *failures, size_t count);
};

/* Fails for what would stop a run. `*compiled` is false if no compiler was found. */
MUST_USE bool spec_check(const struct check_request *request, const struct listener *listener,
                         bool *compiled, struct error *err);
char *check_failure_subject(const struct check_failure *failure); /* "BM=64 at M=1"; to be freed */
