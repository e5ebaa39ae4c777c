/* Launches the payload's own kernel, inspect.cu. */
#include "platform/cuda/gpu.h"

#include "base/embed.h"

#include <string.h>

EMBED_FILE(inspect_header, "agent-payload/platform/inspect.h");
EMBED_FILE(inspect_kernel, "agent-payload/platform/cuda/inspect.cu");

enum { UTILITY_INSPECT, UTILITY_FLUSH, UTILITY_POISON, UTILITY_CROWD };
enum { THREADS = 256, BLOCKS_PER_SM = 8, LIST_LENGTH = 64 };
enum {
    CROWD_THREADS = 64,
    CROWD_BYTES = 4096,
    LEAST_CROWD_CYCLES = 20000,
    CROWD_STEPS = 6,
    DELAY_CYCLES = 40000
};

static struct {
    cu_function function;
    unsigned blocks, shared_bytes;
    cu_stream crowd_stream;
    cu_address asked, found, ballast;
    size_t ballast_bytes;
} utility;

char *utility_source(void) {
    const char *after_pragma = strchr(strstr(inspect_header, "#pragma once"), '\n');
    return xprintf("%s%s", after_pragma, inspect_kernel);
}

bool utility_take(const struct binary *binary, struct error *err) {
    if (utility.function)
        return true;
    const char *what = "cannot set up the GPU";
    size_t list_bytes = LIST_LENGTH * sizeof(struct inspection);
    cu_module module = NULL;
    utility.blocks = BLOCKS_PER_SM * driver_attribute(gpu.device, DEVICE_SM_COUNT);
    utility.shared_bytes = driver_attribute(gpu.device, DEVICE_MAX_SHARED);
    utility.ballast_bytes =
        MAX(2 * (size_t)driver_attribute(gpu.device, DEVICE_L2_BYTES), 1U << 20);
    if (!cuda_ok(cuda.module_load(&module, binary->steps->path),
                 "the driver cannot load what the compiler built", err))
        return error_hint(err,
                          "upgrade the driver, or point tunectl_cuda_home at an older toolkit");
    return cuda_ok(cuda.allocate(&utility.asked, list_bytes), what, err) &&
           cuda_ok(cuda.allocate(&utility.found, list_bytes), what, err) &&
           cuda_ok(cuda.allocate(&utility.ballast, utility.ballast_bytes), what, err) &&
           cuda_ok(cuda.set(utility.ballast, 0, utility.ballast_bytes, gpu.stream), what, err) &&
           cuda_ok(cuda.module_function(&utility.function, module, binary->steps->symbol), what,
                   err) &&
           cuda_ok(cuda.function_set(utility.function, FUNCTION_MAX_DYNAMIC_SHARED,
                                     (int)utility.shared_bytes),
                   what, err);
}

static bool launch_utility(const struct cu_launch_config *config, int function, cu_address in,
                           inspect_word amount, struct error *err) {
    void *arguments[] = {&function, &in, &utility.found, &amount};
    return cuda_ok(gpu_launch(utility.function, config, arguments),
                   "cannot launch tunectl's own kernel", err);
}

static bool queue_utility(int function, unsigned rows, cu_address in, inspect_word amount,
                          struct error *err) {
    struct cu_launch_config config = {
        {utility.blocks, rows, 1}, {THREADS, 1, 1}, .stream = gpu.stream};
    return launch_utility(&config, function, in, amount, err);
}

bool utility_inspect(struct inspection *list, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++)
        list[i].first = UINT64_MAX;
    for (size_t done = 0; done < count; done += LIST_LENGTH) {
        size_t rows = MIN(count - done, LIST_LENGTH), bytes = rows * sizeof *list;
        const char *what = "cannot inspect the buffers";
        if (!cuda_ok(cuda.upload(utility.asked, list + done, bytes, gpu.stream), what, err) ||
            !cuda_platform.copy(utility.found, utility.asked, bytes, err) ||
            !queue_utility(UTILITY_INSPECT, rows, utility.asked, 0, err) ||
            !cuda_platform.download(list + done, utility.found, bytes, err))
            return false;
    }
    return true;
}

/* A block that takes all the shared memory has an SM to itself, and each SM gets several. */
bool utility_queue_poison(struct error *err) {
    struct cu_launch_config config = {
        {utility.blocks / 4, 1, 1}, {THREADS, 1, 1}, utility.shared_bytes, gpu.stream};
    return launch_utility(&config, UTILITY_POISON, 0, utility.shared_bytes, err);
}

/* Each time for another while, so that it meets another part of the kernel. */
bool utility_queue_crowd(cu_event start, struct error *err) {
    static unsigned turn;
    const char *what = "cannot start other work";
    if (!utility.crowd_stream &&
        !cuda_ok(cuda.stream_create(&utility.crowd_stream, STREAM_NON_BLOCKING), what, err))
        return false;
    struct cu_launch_config config = {{utility.blocks / BLOCKS_PER_SM, 1, 1},
                                      {CROWD_THREADS, 1, 1},
                                      CROWD_BYTES,
                                      utility.crowd_stream};
    /* Another stream starts late, so ours waits a moment, or a short kernel would be over by then.
     */
    struct cu_launch_config delay = {{1, 1, 1}, {1, 1, 1}, CROWD_BYTES, gpu.stream};
    inspect_word cycles = DELAY_CYCLES + (LEAST_CROWD_CYCLES << turn++ % CROWD_STEPS);
    return cuda_ok(cuda.event_record(start, gpu.stream), what, err) &&
           cuda_ok(cuda.stream_wait_event(utility.crowd_stream, start, 0), what, err) &&
           launch_utility(&config, UTILITY_CROWD, 0, cycles, err) &&
           launch_utility(&delay, UTILITY_CROWD, 0, DELAY_CYCLES, err);
}

bool utility_end_crowd(cu_event end, struct error *err) {
    const char *what = "cannot wait for other work";
    return cuda_ok(cuda.event_record(end, utility.crowd_stream), what, err) &&
           cuda_ok(cuda.stream_wait_event(gpu.stream, end, 0), what, err);
}

/* Under a sanitizer there is no such kernel, and nothing is timed. */
bool utility_queue_flush(struct error *err) {
    return !utility.function ||
           queue_utility(UTILITY_FLUSH, 1, utility.ballast, utility.ballast_bytes, err);
}
