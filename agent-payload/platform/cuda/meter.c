/* The GPU's mean power, from NVML's energy counter. That moves in steps, so a thread watches for
 * them, and the power is taken between two steps. */
#include "platform/cuda/gpu.h"

#include "base/clock.h"
#include "platform/cuda/nvml.h"

#include <pthread.h>
#include <stdatomic.h>

#define SETTLING_MS 50.0 /* for the power to follow the load */
#define LEAST_SPAN_MS 280.0
#define PATIENCE_MS 5e3
#define ASK_EVERY_MS 0.5

static struct {
    nvml_device device;
    pthread_t thread;
    atomic_bool done;
    double watts;
} meter;

struct reading {
    unsigned long long millijoules;
    double at_ms;
};

static bool no_counter(struct error *err) {
    error_set(err, ERROR_HOST, "NVML gives no count of this GPU's energy");
    return error_hint(err, "`objective: energy` needs NVML, and a whole GPU of sm_70 or later");
}

bool meter_open(const char *gpu_id, struct error *err) {
    unsigned long long millijoules = 0;
    meter.device = nvml_open(gpu_id);
    return (meter.device && nvml.energy && nvml.energy(meter.device, &millijoules) == 0) ||
           no_counter(err);
}

/* The counter's first step after `from_ms`. */
static bool await_step(double from_ms, struct reading *out) {
    unsigned long long before = 0;
    if (from_ms > clock_ms())
        clock_sleep_ms(from_ms - clock_ms());
    if (nvml.energy(meter.device, &before) != 0)
        return false;
    do {
        clock_sleep_ms(ASK_EVERY_MS);
        out->at_ms = clock_ms();
        if (out->at_ms > from_ms + PATIENCE_MS || nvml.energy(meter.device, &out->millijoules) != 0)
            return false;
    } while (out->millijoules == before);
    return out->millijoules > before;
}

static void *watch(void *unused) {
    struct reading first, last;
    if (await_step(clock_ms() + SETTLING_MS, &first) &&
        await_step(first.at_ms + LEAST_SPAN_MS, &last))
        meter.watts = (double)(last.millijoules - first.millijoules) / (last.at_ms - first.at_ms);
    meter.done = true;
    return unused;
}

bool meter_start(struct error *err) {
    meter.done = false;
    meter.watts = 0;
    return pthread_create(&meter.thread, NULL, watch, NULL) == 0 ||
           error_set(err, ERROR_HOST, "cannot start a thread to read the energy");
}

bool meter_is_done(void) {
    return meter.done;
}

bool meter_stop(double *watts, struct error *err) {
    pthread_join(meter.thread, NULL);
    *watts = meter.watts;
    return meter.watts > 0 || no_counter(err);
}
