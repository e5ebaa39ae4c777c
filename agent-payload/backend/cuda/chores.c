/* Launches the payload's own kernel, inspect.cu. */
#include "backend/cuda/gpu.h"

#include "common/embed.h"

#include <string.h>

EMBED_FILE(inspect_header, "agent-payload/backend/inspect.h");
EMBED_FILE(inspect_kernel, "agent-payload/backend/cuda/inspect.cu");

enum { CHORE_INSPECT, CHORE_FLUSH, CHORE_LISTEN };
enum { THREADS = 256, BLOCKS_PER_SM = 8, LIST_LENGTH = 64 };
/* The GPU changes hands every millisecond or two; its clock may tick as seldom as every 32 us. */
enum { LISTEN_NS = 5000000, FOREIGN_GAP_NS = 150000 };

static struct {
    cu_function function;
    unsigned blocks;
    cu_address asked, found, ballast;
    size_t ballast_bytes;
} chores;

char *chores_source(void) {
    const char *after_pragma = strchr(strstr(inspect_header, "#pragma once"), '\n');
    return xprintf("%s%s", after_pragma, inspect_kernel);
}

bool chores_take(const json_t *program, struct error *err) {
    if (chores.function)
        return true;
    const json_t *step = json_array_get(json_object_get(program, "steps"), 0);
    const char *what = "cannot set up the GPU";
    size_t list_bytes = LIST_LENGTH * sizeof(struct inspection);
    cu_module module = NULL;
    chores.blocks = BLOCKS_PER_SM * driver_attribute(gpu.device, DEVICE_SM_COUNT);
    chores.ballast_bytes = MAX(2 * (size_t)driver_attribute(gpu.device, DEVICE_L2_BYTES), 1U << 20);
    if (!cuda_ok(cuda.module_load(&module, json_get_text(step, "path", "")),
                 "the driver cannot load what the compiler built", err))
        return error_hint(err,
                          "upgrade the driver, or point tunectl_cuda_home at an older toolkit");
    return cuda_ok(cuda.allocate(&chores.asked, list_bytes), what, err) &&
           cuda_ok(cuda.allocate(&chores.found, list_bytes), what, err) &&
           cuda_ok(cuda.allocate(&chores.ballast, chores.ballast_bytes), what, err) &&
           cuda_ok(cuda.set(chores.ballast, 0, chores.ballast_bytes, gpu.stream), what, err) &&
           cuda_ok(
               cuda.module_function(&chores.function, module, json_get_text(step, "symbol", "")),
               what, err);
}

static bool queue_chore(int chore, unsigned rows, cu_address in, inspect_word amount,
                        struct error *err) {
    void *arguments[] = {&chore, &in, &chores.found, &amount};
    bool alone = chore == CHORE_LISTEN;
    struct cu_launch_config config = {
        {alone ? 1 : chores.blocks, rows, 1}, {alone ? 1 : THREADS, 1, 1}, .stream = gpu.stream};
    return cuda_ok(gpu_launch(chores.function, &config, arguments),
                   "cannot launch tunectl's own kernel", err);
}

bool chores_inspect(struct inspection *list, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++)
        list[i].first = UINT64_MAX;
    for (size_t done = 0; done < count; done += LIST_LENGTH) {
        size_t rows = MIN(count - done, LIST_LENGTH), bytes = rows * sizeof *list;
        const char *what = "cannot inspect the buffers";
        if (!cuda_ok(cuda.upload(chores.asked, list + done, bytes, gpu.stream), what, err) ||
            !cuda_backend.copy(chores.found, chores.asked, bytes, err) ||
            !queue_chore(CHORE_INSPECT, rows, chores.asked, 0, err) ||
            !cuda_backend.download(list + done, chores.found, bytes, err))
            return false;
    }
    return true;
}

bool chores_queue_flush(struct error *err) {
    return queue_chore(CHORE_FLUSH, 1, chores.ballast, chores.ballast_bytes, err);
}

bool chores_hear_foreign_work(void) {
    struct error ignored; /* a failed GPU fails the next launch too */
    inspect_word gap_ns = 0;
    return queue_chore(CHORE_LISTEN, 1, 0, LISTEN_NS, &ignored) &&
           cuda_backend.download(&gap_ns, chores.found, sizeof gap_ns, &ignored) &&
           gap_ns > FOREIGN_GAP_NS;
}
