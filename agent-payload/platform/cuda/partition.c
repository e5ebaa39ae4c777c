/* A green context: one that has only a share of the GPU's SMs. It changes no setting of the GPU. */
#include "platform/cuda/gpu.h"

#include <math.h>

bool partition_open(double sm_percent, cu_context *out, struct error *err) {
    if (!cuda.device_resource || !cuda.resource_split || !cuda.resource_describe ||
        !cuda.green_create || !cuda.green_context) {
        error_set(err, ERROR_HOST, "the NVIDIA driver is too old for timing.sm_share");
        return error_hint(err, "upgrade it to 550 (CUDA 12.4) or later");
    }
    struct cu_resource whole = {0}, part = {0};
    struct CUdevResource_st *all = (void *)&whole, *ours = (void *)&part;
    struct CUdevResourceDesc_st *description = NULL;
    struct CUgreenCtx_st *green = NULL;
    unsigned parts = 1;
    unsigned wanted =
        (unsigned)fmax(floor(driver_attribute(gpu.device, DEVICE_SM_COUNT) * sm_percent / 100), 1);
    AUTO_FREE char *what = xprintf("cannot have %u of the GPU's SMs for timing.sm_share", wanted);
    if (!cuda_ok(cuda.device_resource(gpu.device, all, RESOURCE_SMS), what, err) ||
        !cuda_ok(cuda.resource_split(ours, &parts, all, NULL, 0, wanted), what, err) ||
        !cuda_ok(cuda.resource_describe(&description, ours, 1), what, err) ||
        !cuda_ok(cuda.green_create(&green, description, gpu.device, GREEN_DEFAULT_STREAM), what,
                 err) ||
        !cuda_ok(cuda.green_context(out, green), what, err))
        return error_hint(err, "try a smaller share; the driver gives SMs only in groups");
    return true;
}
