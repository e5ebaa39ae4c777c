/* What measuring needs of a device. A runner process opens one device and keeps it until it ends,
 * so a platform holds that device's state itself.
 *
 * The kind of an error says whom to blame. ERROR_SPEC: the launch was refused. ERROR_KERNEL: the
 * kernel faulted, and this process is finished. Any other: the host. */
#pragma once

#include "model/plan/plan.h"
#include "platform/binary.h"
#include "platform/inspect.h"

#define RACE_ON_PURPOSE "tunectl_race_on_purpose"

typedef uint64_t device_address;

/* One run of a plan's steps. */
struct launch {
    const struct plan *plan;
    const device_address *buffers; /* by the plan's index */
    bool first;                    /* this binary has not run yet */
    bool is_checked; /* what earlier launches left in shared memory is poisoned first */
    bool is_crowded; /* other work upsets its timing, so that a race shows */

    bool trusted; /* false if the time may include something other than the kernel */
    double time_ms;
    bool used_threads; /* of a crowded launch on the cores */
};

enum memory_use {
    MEMORY_BUFFER,
    MEMORY_COPY,  /* no kernel but ours sees it, so it may lie on the host if the device is full */
    MEMORY_FENCED /* whole pages, with nothing mapped on either side */
};

/* What a problem asks of a runner's hold on its device, which cannot change once it is open. */
struct device_mode {
    int streams;
    double sm_percent;
    bool meters_energy;
};

enum disturbance { DISTURBED_NOT, DISTURBED_BY_THROTTLING, DISTURBED_BY_FOREIGN_WORK };

struct platform {
    /* Compiling would disturb its times, so the two take turns. */
    bool shares_cores;

    /* The part of starting that touches no device, so that a spare runner may do it ahead. */
    bool (*load)(const struct device_mode *device_mode, struct error *err);
    bool (*open)(const char *id, struct error *err);
    /* Source whose kernel tunectl_utility must be built and given to take_utility() before anything
     * is inspected or launched. NULL, with take_utility, if the platform needs none. */
    char *(*utility_source)(void);
    bool (*take_utility)(const struct binary *binary, struct error *err);

    size_t alignment;           /* the most that a kernel may assume of a buffer */
    size_t (*page_bytes)(void); /* 0 if it cannot fence memory */
    bool (*allocate)(size_t size_bytes, enum memory_use use, device_address *out,
                     struct error *err);
    void (*release)(device_address address, size_t size_bytes);
    /* These take effect in order. download() and inspect() return once they have. */
    bool (*upload)(device_address to, const void *from, size_t size_bytes, struct error *err);
    bool (*download)(void *to, device_address from, size_t size_bytes, struct error *err);
    bool (*copy)(device_address to, device_address from, size_t size_bytes, struct error *err);
    bool (*set)(device_address to, unsigned char byte, size_t size_bytes, struct error *err);
    bool (*inspect)(struct inspection *list, size_t count, struct error *err);

    /* Loads a binary, which must outlive it, refusing one that is over the device's limits. */
    bool (*bind)(const struct plan *plan, const struct binary *binary, void **out,
                 struct error *err);
    void (*unbind)(void *bound);
    /* Empties the cache if the problem asks for that, runs the steps, and waits for them. */
    bool (*run)(void *bound, struct launch *launch, struct error *err);

    /* These are for what only a GPU's problem may ask; other platforms leave them NULL. */
    /* Runs each binary on a stream of its own. The first launch gets the time of them all. */
    bool (*run_together)(void **bound, struct launch *launches, size_t count, struct error *err);
    /* Queues the steps of the binary that ran last once more, untimed; wait() waits for them. */
    bool (*repeat)(void *bound, const struct launch *launch, struct error *err);
    bool (*wait)(struct error *err);
    /* The mean power of whatever runs from the start until the meter is done. */
    bool (*meter_start)(struct error *err);
    bool (*meter_is_done)(void);
    bool (*meter_stop)(double *watts, struct error *err);

    /* Loads the kernel RACE_ON_PURPOSE, and with `now` runs it. */
    bool (*race_on_purpose)(bool now, struct error *err);
    /* So many more processes of ours, or fewer, hold the device idle. They are no foreign work. */
    void (*expect_processes)(int more);

    /* In place of load() and open(), where another process makes the launches: starts to watch
     * the device, on which that one process is expected. NULL if there is no disturbance(). */
    void (*observe)(const char *id);
    /* Whether the latest times were disturbed. May be NULL. */
    enum disturbance (*disturbance)(void);
};

extern const struct platform cpu_platform, cuda_platform;

static inline const struct platform *platform_for(const struct device *device) {
    return device->kind == DEVICE_CPU ? &cpu_platform : &cuda_platform;
}

/* Writes the buffers' addresses into a step's arguments, and gives a pointer to each argument.
 * The caller frees the array. */
void **platform_arguments(const struct plan_step *step, const device_address *buffers);
