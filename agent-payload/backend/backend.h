/* What measuring needs of a device. A runner process opens one device and keeps it until it ends,
 * so a back end holds that device's state itself.
 *
 * The kind of an error says whom to blame. ERROR_SPEC: the launch was refused. ERROR_KERNEL: the
 * kernel faulted, and this process is finished. Any other: the host. */
#pragma once

#include "backend/inspect.h"
#include "common/plan.h"

typedef uint64_t device_address;

/* One run of a plan's steps. */
struct launch {
    const struct plan *plan;
    const device_address *buffers; /* by the plan's index */
    bool first;                    /* this program has not run yet */

    double time_ms;
    bool trusted; /* false if the time may include something other than the kernel */
};

enum disturbance { DISTURBED_NOT, DISTURBED_BY_THROTTLING, DISTURBED_BY_FOREIGN_WORK };

struct backend {
    const char *kind; /* the device's */
    /* Compiling would disturb its times, so the two take turns. */
    bool shares_cores;

    /* The part of starting that touches no device, so that a spare runner may do it ahead. */
    bool (*load)(struct error *err);
    bool (*open)(const char *id, struct error *err);
    /* Source whose kernel tunectl_chore must be built and given to take_chores() before anything
     * is inspected or launched. NULL, with take_chores, if the back end needs none. */
    char *(*chores_source)(void);
    bool (*take_chores)(const json_t *program, struct error *err);

    bool (*allocate)(size_t size_bytes, device_address *out, struct error *err);
    void (*release)(device_address address, size_t size_bytes);
    /* These take effect in order. download() and inspect() return once they have. */
    bool (*upload)(device_address to, const void *from, size_t size_bytes, struct error *err);
    bool (*download)(void *to, device_address from, size_t size_bytes, struct error *err);
    bool (*copy)(device_address to, device_address from, size_t size_bytes, struct error *err);
    bool (*set)(device_address to, unsigned char byte, size_t size_bytes, struct error *err);
    bool (*inspect)(struct inspection *list, size_t count, struct error *err);

    /* Loads a program of compile/pool.h, refusing one that is over the device's limits. */
    bool (*bind)(const struct plan *plan, const json_t *program, void **out, struct error *err);
    void (*unbind)(void *bound);
    /* Empties the cache if the problem asks for that, runs the steps, and waits for them. */
    bool (*run)(void *bound, struct launch *launch, struct error *err);
    /* Whether the latest times were disturbed. May be NULL. */
    enum disturbance (*disturbance)(void);
};

extern const struct backend cpu_backend, cuda_backend;

const struct backend *backend_for(const json_t *device);

/* Writes the buffers' addresses into a step's arguments, and gives a pointer to each argument.
 * The caller frees the array. */
void **backend_arguments(const struct plan_step *step, const device_address *buffers);
