/* Launches the payload's own kernel, inspect.cu. */
#include "platform/cuda/gpu.h"

#include "base/embed.h"

#include <string.h>

EMBED_FILE(inspect_header, "agent-payload/platform/inspect.h");
EMBED_FILE(inspect_kernel, "agent-payload/platform/cuda/inspect.cu");

enum { UTILITY_INSPECT, UTILITY_FLUSH };
enum { THREADS = 256, BLOCKS_PER_SM = 8, LIST_LENGTH = 64 };

static struct {
    cu_function function;
    unsigned blocks;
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
                   err);
}

static bool queue_utility(int function, unsigned rows, cu_address in, inspect_word amount,
                          struct error *err) {
    void *arguments[] = {&function, &in, &utility.found, &amount};
    struct cu_launch_config config = {
        {utility.blocks, rows, 1}, {THREADS, 1, 1}, .stream = gpu.stream};
    return cuda_ok(gpu_launch(utility.function, &config, arguments),
                   "cannot launch tunectl's own kernel", err);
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

bool utility_queue_flush(struct error *err) {
    return queue_utility(UTILITY_FLUSH, 1, utility.ballast, utility.ballast_bytes, err);
}
