/* What measuring needs of a device. A runner process opens one device and keeps it until it ends,
 * so a back end holds that device's state itself.
 *
 * The kind of an error says whom to blame. ERROR_SPEC: the launch was refused. ERROR_KERNEL: the
 * kernel faulted, and this process is finished. Any other: the host. */
#pragma once

#include "model/plan/plan.h"
#include "platform/inspect.h"

typedef uint64_t device_address;

/* One run of a plan's steps. */
struct launch {
    const struct plan *plan;
    const device_address *buffers; /* by the plan's index */
    bool first;                    /* this program has not run yet */

    bool trusted; /* false if the time may include something other than the kernel */
    double time_ms;
};

/* What a problem asks of a runner's hold on its device, which cannot change once it is open. */
struct device_mode {
    int streams;
    double sm_percent;
    bool meters_energy;
};

enum disturbance { DISTURBED_NOT, DISTURBED_BY_THROTTLING, DISTURBED_BY_FOREIGN_WORK };

struct platform {
    const char *kind; /* the device's */
    /* Compiling would disturb its times, so the two take turns. */
    bool shares_cores;

    /* The part of starting that touches no device, so that a spare runner may do it ahead. */
    bool (*load)(const struct device_mode *device_mode, struct error *err);
    bool (*open)(const char *id, struct error *err);
    /* Source whose kernel tunectl_chore must be built and given to take_utility() before anything
     * is inspected or launched. NULL, with take_utility, if the back end needs none. */
    char *(*utility_source)(void);
    bool (*take_utility)(const json_t *program, struct error *err);

    bool (*allocate)(size_t size_bytes, device_address *out, struct error *err);
    void (*release)(device_address address, size_t size_bytes);
    /* These take effect in order. download() and inspect() return once they have. */
    bool (*upload)(device_address to, const void *from, size_t size_bytes, struct error *err);
    bool (*download)(void *to, device_address from, size_t size_bytes, struct error *err);
    bool (*copy)(device_address to, device_address from, size_t size_bytes, struct error *err);
    bool (*set)(device_address to, unsigned char byte, size_t size_bytes, struct error *err);
    bool (*inspect)(struct inspection *list, size_t count, struct error *err);

    /* Loads a program of compile/pool/pool.h, refusing one that is over the device's limits. */
    bool (*bind)(const struct plan *plan, const json_t *program, void **out, struct error *err);
    void (*unbind)(void *bound);
    /* Empties the cache if the problem asks for that, runs the steps, and waits for them. */
    bool (*run)(void *bound, struct launch *launch, struct error *err);

    /* These are for what only a GPU's problem may ask; other back ends leave them NULL. */
    /* Runs each program on a stream of its own. The first launch gets the time of them all. */
    bool (*run_together)(void **bound, struct launch *launches, size_t count, struct error *err);
    /* Queues the steps of the program that ran last once more, untimed; wait() waits for them. */
    bool (*repeat)(void *bound, const struct launch *launch, struct error *err);
    bool (*wait)(struct error *err);
    /* The mean power of whatever runs from the start until the meter is done. */
    bool (*meter_start)(struct error *err);
    bool (*meter_is_done)(void);
    bool (*meter_stop)(double *watts, struct error *err);

    /* Whether the latest times were disturbed. May be NULL. */
    enum disturbance (*disturbance)(void);
};

extern const struct platform cpu_platform, cuda_platform;

const struct platform *platform_for(const json_t *device);

/* Writes the buffers' addresses into a step's arguments, and gives a pointer to each argument.
 * The caller frees the array. */
void **platform_arguments(const struct plan_step *step, const device_address *buffers);
