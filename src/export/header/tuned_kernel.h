/* What a header holds of one kernel: its winners and defaults, and the builds that they need. */
#pragma once

#include "export/header/c_text.h"
#include "export/rebuild.h"
#include "model/plan/plan.h"

struct tuned_kernel {
    const struct problem *problem;
    struct c_field params[MAX_PARAMS], shape[MAX_SHAPE_VARIABLES];
    size_t param_count, shape_count; /* variants' parameters of one name share a field */

    /* A build is a config with the template arguments, defines and flags of some shape. */
    struct plan **builds;
    size_t build_count;
    struct strings build_keys;
    struct strings kernels; /* as instantiated, each once */
    size_t most_steps;

    const struct device **devices;
    size_t device_count;
    struct tuned_winner {
        const struct pick *pick;
        size_t device, build;
        int other_build;   /* the one that serves other shapes in its name, or -1 */
        struct plan *plan; /* on its own device and shape */
        struct rebuild rebuild;
    } * winners;
    size_t winner_count;
    size_t *defaults; /* builds, in the order in which to try them */
    size_t default_count;
};

#define AUTO_TUNED_KERNEL __attribute__((cleanup(tuned_kernel_release)))

/* Takes the picks of `spec`, and borrows them. */
MUST_USE bool tuned_kernel_init(struct tuned_kernel *tuned, const struct spec *spec,
                                const struct selection *selection, struct strings *notices,
                                struct error *err);
void tuned_kernel_release(struct tuned_kernel *tuned);
size_t tuned_kernel_index(const struct tuned_kernel *tuned, const char *kernel);
