#include "platform/cuda/nvml.h"

#include "platform/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

struct nvml_library nvml;

static bool loaded;

static void load(void) {
    void *library = driver_open_library("libnvidia-ml.so.1");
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

unsigned long long nvml_throttle_reasons(nvml_device device) {
    unsigned long long reasons = 0;
    __auto_type ask = nvml.throttle_reasons ? nvml.throttle_reasons : nvml.clock_reasons;
    return ask && ask(device, &reasons) == 0 ? reasons : 0;
}
