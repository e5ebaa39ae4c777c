/* NVIDIA's management library, loaded at run time. All that it tells is optional. */
#pragma once

#include "base/base.h"
#include "platform/cuda/declarations.h"

extern struct nvml_library {
    NVML_FUNCTIONS(DECLARE_MEMBER) NVML_OPTIONAL_FUNCTIONS(DECLARE_MEMBER)
} nvml;

/* Loads the library if need be. NULL if there is none, or if it does not know the GPU. */
nvml_device nvml_open(const char *gpu_id);
unsigned nvml_process_count(nvml_device device); /* with a context on it; 0 if unknown */
unsigned long long nvml_throttle_reasons(nvml_device device); /* THROTTLE_ bits; 0 if unknown */
