#include "platform/devices.h"

#include "base/process/child.h"
#include "platform/cuda/driver.h"
#include "platform/cuda/nvml.h"

#include <stdio.h>
#include <string.h>

/* Without persistence mode, a driver with many GPUs takes this long to wake. */
#define PROBE_TIMEOUT_S 60.0

static json_t *describe_model(int device) {
    char name[256] = "", arch[32];
    size_t memory_bytes = 0;
    cuda.device_name(name, sizeof name, device);
    cuda.device_memory(&memory_bytes, device);
    snprintf(arch, sizeof arch, "sm_%d%d", driver_attribute(device, DEVICE_MAJOR),
             driver_attribute(device, DEVICE_MINOR));
    /* In whole GiB: the driver's own share differs between versions and must not split a model. */
    json_int_t memory_mb = (json_int_t)((memory_bytes + (1ULL << 30) - 1) >> 30) * 1024;
    json_t *model =
        json_pack("{ss so ss si sI si}", "kind", "gpu", "name", json_text(name), "arch", arch,
                  "sm_count", driver_attribute(device, DEVICE_SM_COUNT), "memory_mb", memory_mb,
                  "max_shared", driver_attribute(device, DEVICE_MAX_SHARED));
    const char *mig = strstr(name, " MIG ");
    json_set_text(model, "mig", mig ? mig + strlen(" MIG ") : NULL);
    return model;
}

static json_t *list_gpus(void *unused) {
    (void)unused;
    struct error err = {0};
    int count = 0, version = 0;
    if (!driver_load(&err) || !cuda_ok(cuda.device_count(&count), "cannot count the GPUs", &err)) {
        json_t *failure = json_object();
        json_set_error(failure, &err);
        return failure;
    }
    cuda.driver_version(&version);
    char driver[32];
    snprintf(driver, sizeof driver, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    json_t *gpus = json_array();
    for (int index = 0, device = 0; index < count; index++)
        if (cuda.device_get(&device, index) == 0)
            json_array_append_new(gpus,
                                  json_pack("{so ss si s{ss}}", "device", describe_model(device),
                                            "id", driver_gpu_id(device).text, "index", index,
                                            "conditions", "driver", driver));
    return gpus;
}

bool gpus_describe(json_t **out, struct error *err) {
    AUTO_JSON json_t *answer = NULL;
    if (!child_call(list_gpus, NULL, PROBE_TIMEOUT_S, &answer, err)) {
        error_wrap(err, "cannot ask the NVIDIA driver for its GPUs");
        return error_hint(err, "check that nvidia-smi works there");
    }
    if (json_is_object(answer))
        return json_get_error(answer, err);
    if (!json_array_size(answer))
        return error_set(err, ERROR_HOST, "the NVIDIA driver lists no GPU");
    *out = TAKE(answer);
    return true;
}

static void add_state(json_t *gpu, nvml_device device) {
    json_t *conditions = json_object_get(gpu, "conditions"), *load = json_object();
    char driver[96] = "";
    unsigned power_limit_mw = 0, busy_percent[2] = {0};
    unsigned long long total_free_used[3] = {0};
    if (nvml.driver_version(driver, sizeof driver) == 0)
        json_set_text(conditions, "driver", driver);
    if (nvml.power_limit(device, &power_limit_mw) == 0)
        json_set_int(conditions, "power_limit_w", power_limit_mw / 1000);
    if (nvml.utilization(device, (struct nvmlUtilization_st *)busy_percent) == 0)
        json_set_int(load, "busy_percent", busy_percent[0]);
    if (nvml.memory(device, (struct nvmlMemory_st *)total_free_used) == 0)
        json_set_int(load, "used_mb", (int64_t)(total_free_used[2] >> 20));
    json_set_int(load, "processes", nvml_process_count(device));
    json_object_set_new(gpu, "load", load);
}

static json_t *with_state(void *gpus) {
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        json_t *gpu = json_array_get(gpus, i);
        nvml_device device = nvml_open(json_get_text(gpu, "id", ""));
        if (device)
            add_state(gpu, device);
    }
    return json_incref(gpus);
}

void gpus_add_state(json_t *gpus) {
    AUTO_JSON json_t *answer = NULL;
    struct error ignored;
    if (!json_array_size(gpus) || !child_call(with_state, gpus, PROBE_TIMEOUT_S, &answer, &ignored))
        return;
    for (size_t i = 0; i < json_array_size(gpus); i++)
        json_object_update(json_array_get(gpus, i), json_array_get(answer, i));
}
