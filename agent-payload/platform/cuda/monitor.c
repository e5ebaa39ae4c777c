/* Notices throttling, and other processes' work on the GPU. */
#include "platform/cuda/gpu.h"

#include "base/clock.h"
#include "platform/cuda/nvml.h"

#include <pthread.h>
#include <stdatomic.h>

/* Running into the power cap is left out: for a heavy kernel that is the normal state. */
enum {
    THROTTLED = THROTTLE_HARDWARE | THROTTLE_HEAT | THROTTLE_HARDWARE_HEAT | THROTTLE_POWER_BRAKE
};
#define ASK_EVERY_MS 100.0
#define LISTEN_EVERY_MS 25.0
#define LISTEN_UNASKED_EVERY_MS 250.0

static atomic_bool throttled, has_company, has_asked;

/* On a thread, because NVML takes long to start and milliseconds to answer. */
static void *watch(void *gpu_id) {
    nvml_device device = nvml_open(gpu_id);
    while (device) {
        throttled = (nvml_throttle_reasons(device) & THROTTLED) != 0;
        has_company = nvml_process_count(device) > 1;
        has_asked = true;
        clock_sleep_ms(ASK_EVERY_MS);
    }
    has_asked = true;
    return NULL;
}

void monitor_start(const char *gpu_id) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, watch, xstrdup(gpu_id)) == 0)
        pthread_detach(thread);
}

enum disturbance monitor_disturbance(void) {
    static double listened_ms;
    static bool heard;
    bool unasked = !has_asked, doubtful = unasked || has_company;
    /* A notebook that merely holds a context disturbs nothing, so listen for real work. */
    if (doubtful &&
        clock_ms() - listened_ms > (unasked ? LISTEN_UNASKED_EVERY_MS : LISTEN_EVERY_MS)) {
        heard = utility_hear_foreign_work();
        listened_ms = clock_ms();
    }
    if (doubtful && heard)
        return DISTURBED_BY_FOREIGN_WORK;
    return throttled ? DISTURBED_BY_THROTTLING : DISTURBED_NOT;
}
