#include "platform/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

struct cuda_driver cuda;

void *driver_open_library(const char *name) {
    /* Containers and WSL keep it in folders that only a login shell's environment may name. */
    static const char *const folders[] = {"", "/usr/local/nvidia/lib64/", "/usr/local/nvidia/lib/",
                                          "/usr/lib/wsl/lib/", "/run/opengl-driver/lib/"};
    void *library = NULL;
    for (size_t i = 0; !library && i < ARRAY_LEN(folders); i++) {
        AUTO_FREE char *path = xprintf("%s%s", folders[i], name);
        library = dlopen(path, RTLD_NOW);
    }
    return library;
}

bool driver_load(struct error *err) {
    /* Blocking launches would stall behind the timing gate. */
    unsetenv("CUDA_LAUNCH_BLOCKING");
    /* A queue each for our stream and the audit's. Each further one makes a context slower to
     * create. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
    setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "1", 0);
    /* Numbers the GPUs as nvidia-smi does. */
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
    void *library = driver_open_library("libcuda.so.1");
    if (!library) {
        error_set(err, ERROR_HOST, "no NVIDIA driver: libcuda.so.1 was not found");
        return error_hint(err,
                          "tune on a host with an NVIDIA GPU (--hosts), or install the driver");
    }
    const char *missing = NULL;
#define LOAD(member, symbol, parameters)                                                           \
    cuda.member = dlsym(library, #symbol);                                                         \
    missing = cuda.member ? missing : #symbol;
    CUDA_FUNCTIONS(LOAD)
#undef LOAD
#define LOAD(member, symbol, parameters) cuda.member = dlsym(library, #symbol);
    CUDA_OPTIONAL_FUNCTIONS(LOAD)
#undef LOAD
    if (missing) {
        error_set(err, ERROR_HOST, "the NVIDIA driver is too old: it lacks %s", missing);
        return error_hint(err, "upgrade it to 525 (CUDA 12.0) or later");
    }
    unsigned result = cuda.init(0);
    if (cuda_ok(result, "the NVIDIA driver cannot start", err))
        return true;
    return error_hint(err, result == RESULT_NO_DEVICE
                               ? "check that nvidia-smi lists a GPU, and CUDA_VISIBLE_DEVICES"
                               : "check that nvidia-smi works there");
}

/* A verdict against a config is kept for good, so none of these may become one. */
static bool is_hosts_failure(unsigned result) {
    static const unsigned results[] = {RESULT_OUT_OF_MEMORY,      RESULT_DEINITIALIZED,
                                       RESULT_DEVICE_UNAVAILABLE, RESULT_NO_DEVICE,
                                       RESULT_ECC_UNCORRECTABLE,  RESULT_NVLINK_UNCORRECTABLE,
                                       RESULT_CONTAINED,          RESULT_OPERATING_SYSTEM,
                                       RESULT_EXTERNAL_DEVICE,    RESULT_UNKNOWN};
    for (size_t i = 0; i < ARRAY_LEN(results); i++)
        if (result == results[i])
            return true;
    return result >= RESULT_SYSTEM_NOT_READY && result <= RESULT_MPS_CLIENT_TERMINATED;
}

static enum error_kind kind_of(unsigned result, enum error_kind blame) {
    if (result == RESULT_ILLEGAL_ADDRESS || result == RESULT_LAUNCH_TIMEOUT ||
        result == RESULT_ASSERT || result == RESULT_TENSOR_MEMORY_LEAK ||
        (result >= RESULT_STACK_ERROR && result <= RESULT_LAUNCH_FAILED))
        return ERROR_KERNEL;
    return is_hosts_failure(result) ? ERROR_HOST : blame;
}

bool driver_check(unsigned result, enum error_kind blame, const char *what, struct error *err) {
    if (!result)
        return true;
    const char *name = NULL, *text = NULL;
    cuda.error_name(result, &name);
    cuda.error_text(result, &text);
    enum error_kind kind = kind_of(result, blame);
    return error_set(err, kind, "%s: %s (%s)", kind == ERROR_KERNEL ? "the kernel faulted" : what,
                     text ? text : "unknown error", name ? name : "no name");
}

int driver_attribute(int device, unsigned attribute) {
    int value = 0;
    return cuda.device_attribute(&value, attribute, device) ? 0 : value;
}

struct gpu_id driver_gpu_id(int device) {
    unsigned char uuid[16] = {0};
    char name[256] = "";
    cuda.device_uuid((struct CUuuid_st *)uuid, device);
    cuda.device_name(name, sizeof name, device);
    struct gpu_id id;
    int at = snprintf(id.text, sizeof id.text, strstr(name, " MIG ") ? "MIG-" : "GPU-");
    for (size_t i = 0; i < sizeof uuid; i++)
        at += snprintf(id.text + at, sizeof id.text - at, "%s%02x",
                       i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    return id;
}
