/* Notices throttling, and other processes' work on the GPU. */
#include "platform/cuda/gpu.h"

#include "base/clock.h"
#include "base/embed.h"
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

/* The GPU changes hands every millisecond or two; its clock may tick as seldom as every 32 us. */
enum { LISTEN_NS = 5000000, FOREIGN_GAP_NS = 150000 };

EMBED_FILE(gap_kernel, "agent-payload/platform/cuda/gap.ptx");

static const char *watched_id;
static atomic_bool throttled, has_company, has_asked;
static atomic_uint own_processes = 1;

/* On a thread, because NVML takes long to start and milliseconds to answer. */
static void *watch(void *unused) {
    (void)unused;
    nvml_device device = nvml_open(watched_id);
    while (device) {
        throttled = (nvml_throttle_reasons(device) & THROTTLED) != 0;
        has_company = nvml_process_count(device) > own_processes;
        has_asked = true;
        clock_sleep_ms(ASK_EVERY_MS);
    }
    has_asked = true;
    return NULL;
}

void monitor_start(const char *gpu_id) {
    pthread_t thread;
    watched_id = gpu_id;
    if (pthread_create(&thread, NULL, watch, NULL) == 0)
        pthread_detach(thread);
}

void monitor_expect(int processes) {
    own_processes += processes;
}

/* A runner that only observes gets its context now, which costs the GPU's memory. */
static bool load_gap_kernel(cu_function *function, cu_address *found) {
    struct error ignored;
    cu_module module = NULL;
    if (!gpu.stream) {
        if (!driver_load(&ignored) || !gpu_open_stream(watched_id, &ignored))
            return false;
        own_processes++;
    }
    return !cuda.allocate(found, sizeof(uint64_t)) && !cuda.module_load_text(&module, gap_kernel) &&
           !cuda.module_function(function, module, "tunectl_gap");
}

static bool hear_foreign_work(void) {
    static cu_function function;
    static cu_address found;
    if (!function && !load_gap_kernel(&function, &found))
        return false;
    uint64_t span_ns = LISTEN_NS, gap_ns = 0;
    struct cu_launch_config config = {{1, 1, 1}, {1, 1, 1}, .stream = gpu.stream};
    struct error ignored; /* a failed GPU fails the next launch too */
    return !gpu_launch(function, &config, (void *[]){&found, &span_ns}) &&
           cuda_platform.download(&gap_ns, found, sizeof gap_ns, &ignored) &&
           gap_ns > FOREIGN_GAP_NS;
}

enum disturbance monitor_disturbance(void) {
    static double listened_ms;
    static bool heard;
    bool unasked = !has_asked, doubtful = (unasked && gpu.stream) || has_company;
    /* A notebook that merely holds a context disturbs nothing, so listen for real work. */
    if (doubtful &&
        clock_ms() - listened_ms > (unasked ? LISTEN_UNASKED_EVERY_MS : LISTEN_EVERY_MS)) {
        heard = hear_foreign_work();
        listened_ms = clock_ms();
    }
    if (doubtful && heard)
        return DISTURBED_BY_FOREIGN_WORK;
    return throttled ? DISTURBED_BY_THROTTLING : DISTURBED_NOT;
}
