/* The compiled code of one config, as a builder gives it and a runner loads it. It never changes.
 */
#pragma once

#include "base/json.h"

/* What runs one step of the plan. */
struct binary_step {
    const char *path; /* a cubin or, for C and host functions, a shared object */
    /* The kernel. In a shared object it is a `void f(void **args)` that calls the kernel, with
     * args[i] pointing at the bytes of argument i. */
    const char *symbol;
    size_t *param_bytes, param_count;
    int64_t registers, static_shared, max_threads;
    const json_t *constants; /* {name in the spec: symbol} */
};

struct binary {
    const char *code;          /* a digest of the machine code, equal for builds that agree */
    bool batched;              /* it took a shortcut, such as sharing a module with other configs */
    bool headers_first;        /* the system headers had to precede its parameters */
    struct binary_step *steps; /* none for a kind that builds itself */
    size_t step_count;

    json_t *json; /* the same, for the way to another process; it holds the texts */
    size_t holders;
};

/* Takes the reference to `json`, whose keys are the members' names, with `params` for the sizes.
 * NULL gives NULL. */
struct binary *binary_new(json_t *json);
struct binary *binary_share(struct binary *binary);
void binary_free(struct binary *binary); /* NULL is fine */
