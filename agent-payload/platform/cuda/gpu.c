#include "platform/cuda/gpu.h"

#include "base/clock.h"
#include "base/embed.h"
#include "base/text.h"

#include <math.h>

#define SPIN_MS 0.5

EMBED_FILE(race_kernel, "agent-payload/platform/cuda/race.ptx");

struct gpu gpu;

bool gpu_wait(struct error *err) {
    double start_ms = clock_ms();
    unsigned result = 0;
    while ((result = cuda.stream_query(gpu.stream)) == RESULT_NOT_READY) {
        double waited_ms = clock_ms() - start_ms;
        if (waited_ms > SPIN_MS)
            clock_sleep_ms(fmin(waited_ms / 200, 5));
    }
    return cuda_ok(result, "the GPU failed", err);
}

unsigned gpu_launch(cu_function function, const struct cu_launch_config *config, void **arguments) {
    return cuda.launch((const struct CUlaunchConfig_st *)config, function, arguments, NULL);
}

static bool gpu_load(const struct device_mode *device_mode, struct error *err) {
    gpu.device_mode = *device_mode;
    /* Streams that share one of the driver's queues wait for each other. */
    if (device_mode->streams > 1)
        setenv("CUDA_DEVICE_MAX_CONNECTIONS", device_mode->streams <= 8 ? "8" : "32", 1);
    return driver_load(err);
}

static bool find_device(const char *id, struct error *err) {
    for (int index = 0; cuda.device_get(&gpu.device, index) == 0; index++)
        if (text_equal(driver_gpu_id(gpu.device).text, id))
            return true;
    error_set(err, ERROR_HOST, "the GPU %s is gone", id);
    return error_hint(err, "check that nvidia-smi lists it");
}

bool gpu_open_stream(const char *id, struct error *err) {
    cu_context context = NULL;
    if (!find_device(id, err) ||
        !cuda_ok(cuda.context_retain(&context, gpu.device), "cannot open the GPU", err) ||
        (gpu.device_mode.sm_percent > 0 &&
         !partition_open(gpu.device_mode.sm_percent, &context, err)) ||
        !cuda_ok(cuda.context_set(context), "cannot open the GPU", err) ||
        !cuda_ok(cuda.stream_create(&gpu.stream, STREAM_NON_BLOCKING), "cannot open the GPU", err))
        return false;
    return true;
}

static bool gpu_open(const char *id, struct error *err) {
    if (!gpu_open_stream(id, err))
        return false;
    monitor_start(id);
    return timing_open(err) && (!gpu.device_mode.meters_energy || meter_open(id, err));
}

static bool gpu_upload(device_address to, const void *from, size_t size_bytes, struct error *err) {
    return cuda_ok(cuda.upload(to, from, size_bytes, gpu.stream), "cannot upload", err) &&
           gpu_wait(err);
}

static bool gpu_download(void *to, device_address from, size_t size_bytes, struct error *err) {
    return cuda_ok(cuda.download(to, from, size_bytes, gpu.stream), "cannot download", err) &&
           gpu_wait(err);
}

static bool gpu_copy(device_address to, device_address from, size_t size_bytes, struct error *err) {
    return cuda_ok(cuda.copy(to, from, size_bytes, gpu.stream), "cannot copy a buffer", err);
}

static bool gpu_set(device_address to, unsigned char byte, size_t size_bytes, struct error *err) {
    return cuda_ok(cuda.set(to, byte, size_bytes, gpu.stream), "cannot clear a buffer", err);
}

static bool gpu_race_on_purpose(bool now, struct error *err) {
    static cu_function function;
    cu_module module = NULL;
    const char *what = "cannot test the race checker";
    if (!function &&
        (!cuda_ok(cuda.module_load_text(&module, race_kernel), what, err) ||
         !cuda_ok(cuda.module_function(&function, module, RACE_ON_PURPOSE), what, err)))
        return false;
    struct cu_launch_config config = {{1, 1, 1}, {64, 1, 1}, .stream = gpu.stream};
    return !now || (cuda_ok(gpu_launch(function, &config, NULL), what, err) && gpu_wait(err));
}

const struct platform cuda_platform = {
    .load = gpu_load,
    .open = gpu_open,
    .utility_source = utility_source,
    .take_utility = utility_take,
    .alignment = 32,
    .page_bytes = gpu_page_bytes,
    .allocate = gpu_allocate,
    .release = gpu_release,
    .upload = gpu_upload,
    .download = gpu_download,
    .copy = gpu_copy,
    .set = gpu_set,
    .inspect = utility_inspect,
    .bind = gpu_binary_bind,
    .unbind = gpu_binary_unbind,
    .run = timing_run,
    .run_together = timing_run_together,
    .repeat = timing_repeat,
    .wait = gpu_wait,
    .meter_start = meter_start,
    .meter_is_done = meter_is_done,
    .meter_stop = meter_stop,
    .race_on_purpose = gpu_race_on_purpose,
    .expect_processes = monitor_expect,
    .observe = monitor_start,
    .disturbance = monitor_disturbance,
};
