/* Where a problem's kernel comes from, and what follows from that. Other code asks a problem's kind
 * about the property that it cares for, and never which kind it is.
 *
 *   spec      a C or CUDA kernel with its spec                          spec_kind.c
 *   program   a user's program, which calls kernels that nobody named   python/python_problem.c
 *   listed    a kernel found in a program, with its list of configs     the same
 *   open      one whose framework makes up configs as it searches       the same */
#pragma once

#include "base/json.h"
#include "model/config.h"

struct problem;
struct point;

enum executor_name { EXECUTOR_NATIVE, EXECUTOR_PROCESS };

struct kind {
    /* Its shapes, space and cache key are known before any host has run it. */
    bool has_spec;
    /* A config can be turned into units to compile and steps to launch (model/plan/plan.h). */
    bool has_plan;
    /* Running it gives further problems, and it has no configs of its own. */
    bool discovers_kernels;
    /* It is one of those. Only running its program again can reach it. */
    bool is_discovered;
    /* Its configs are not known ahead: reading one adds its values, even to a const problem. */
    bool searches_itself;
    /* The user's process compiles it, and the compile pool does not. */
    bool builds_itself;
    enum executor_name executor;

    /* Fills the problem in from its document. `*culprit` may be set to the node at fault. */
    bool (*read)(struct problem *problem, bool from_user, const json_t **culprit,
                 struct error *err);
    void (*release)(struct problem *problem); /* may be NULL */
    /* See identity.h. */
    json_t *(*identity)(const struct problem *problem);
    struct digest (*space)(const struct problem *problem);
    struct digest (*verdict)(const struct point *default_point);
    /* See problem.h. Without `exact`, 2 may stand for 2.0. */
    json_t *(*config_to_json)(const struct problem *problem, const struct config *config);
    bool (*config_from_json)(const struct problem *problem, const json_t *json, bool exact,
                             struct config *out);
};

extern const struct kind spec_kind, program_kind;
const struct kind *program_kind_of(const json_t *document); /* one of the other three, or NULL */

/* The kind of a problem's document, or of its identity as the cache keeps it. */
const struct kind *kind_of(const json_t *document);
