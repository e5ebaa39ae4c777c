#include "backend/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

struct cuda_driver cuda;

static void *open_library(void) {
    /* Containers and WSL keep it in folders that only a login shell's environment may name. */
    static const char *const places[] = {
        "libcuda.so.1",
        "/usr/local/nvidia/lib64/libcuda.so.1",
        "/usr/local/nvidia/lib/libcuda.so.1",
        "/usr/lib/wsl/lib/libcuda.so.1",
        "/run/opengl-driver/lib/libcuda.so.1",
    };
    void *library = NULL;
    for (size_t i = 0; !library && i < ARRAY_LEN(places); i++)
        library = dlopen(places[i], RTLD_NOW);
    return library;
}

bool driver_load(struct error *err) {
    /* Blocking launches would stall behind the timing gate. */
    unsetenv("CUDA_LAUNCH_BLOCKING");
    /* One stream needs one queue, and each further queue makes a context slower to create. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
    setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "1", 0);
    /* Numbers the GPUs as nvidia-smi does. */
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
    void *library = open_library();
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

static enum error_kind kind_of(unsigned result, enum error_kind blame) {
    if (result == RESULT_ILLEGAL_ADDRESS || result == RESULT_LAUNCH_TIMEOUT ||
        result == RESULT_ASSERT || result == RESULT_TENSOR_MEMORY_LEAK ||
        (result >= RESULT_STACK_ERROR && result <= RESULT_LAUNCH_FAILED))
        return ERROR_KERNEL;
    if (result == RESULT_OUT_OF_MEMORY || result == RESULT_NO_DEVICE ||
        result == RESULT_ECC_UNCORRECTABLE || result == RESULT_UNKNOWN)
        return ERROR_HOST;
    return blame;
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
