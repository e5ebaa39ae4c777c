#include "backend/cuda/nvml.h"

#include <dlfcn.h>
#include <pthread.h>

struct nvml_library nvml;

static bool loaded;

static void load(void) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        library = dlopen("/usr/local/nvidia/lib64/libnvidia-ml.so.1", RTLD_NOW);
    bool whole = library != NULL;
#define LOAD(member, symbol, parameters)                                                           \
    nvml.member = whole ? dlsym(library, #symbol) : NULL;                                          \
    whole = nvml.member != NULL;
    NVML_FUNCTIONS(LOAD)
#undef LOAD
#define LOAD(member, symbol, parameters) nvml.member = whole ? dlsym(library, #symbol) : NULL;
    NVML_OPTIONAL_FUNCTIONS(LOAD)
#undef LOAD
    loaded = whole && nvml.init() == 0;
}

nvml_device nvml_open(const char *gpu_id) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    nvml_device device = NULL;
    return loaded && nvml.device_by_uuid(gpu_id, &device) == 0 ? device : NULL;
}

unsigned nvml_process_count(nvml_device device) {
    unsigned count = 0;
    return nvml.processes(device, &count, NULL) == NVML_LIST_IS_LONGER ? count : 0;
}
