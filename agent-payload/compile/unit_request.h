/* All that a compiler sees of one unit of a plan. Plans that differ only in shape or launch have
 * equal requests, and so share one compile. A request never changes once it is shared. */
#pragma once

#include "model/plan/plan.h"

/* How a unit is compiled. Each mode is faster than the one before, and further from the user's own
 * build; the last two are the "shortcuts". */
enum build_mode {
    MODE_ALONE,   /* the file as it is */
    MODE_TRIMMED, /* system headers first, precompiled; the file's other kernels left out */
    MODE_SHARED,  /* that, with a namespace for each of several configs */
};
extern const char *const build_mode_names[];

struct unit_request {
    const char *source, *prelude;
    struct plan_symbol *symbols;
    size_t symbol_count;
    struct strings flags, include_dirs;
    struct strings entries;       /* kernels or functions, as C++ names them */
    struct strings constants;     /* the names of the plan's __constant__ buffers */
    const char *arch, *code_arch; /* as in struct cuda_target; NULL for the device's default */
    bool on_host;                 /* it becomes a shared object */
    bool survey;                  /* it wants processor_survey() in place of an object */

    struct arena arena;
    size_t holders;
};

struct unit_request *unit_request_share(struct unit_request *request);
void unit_request_free(struct unit_request *request);
json_t *unit_request_write(const struct unit_request *request);
struct unit_request *unit_request_read(const json_t *json); /* borrows its texts */

/* Adds the names of its kernels, without namespaces and template arguments. */
void unit_request_kernel_names(const struct unit_request *request, struct strings *names);
/* Of what requests must have in common to be built by one shortcut. */
struct digest unit_request_group(const struct unit_request *request);

struct plan_requests {
    struct unit_request **items;
    size_t count;
    struct step_place {
        size_t request, entry;
    } * places; /* one for each step of the plan */
};

struct plan_requests plan_requests_of(const struct plan *plan);
void plan_requests_release(struct plan_requests *requests);
