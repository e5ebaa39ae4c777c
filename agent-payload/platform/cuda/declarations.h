/* The parts of the CUDA driver API and of NVML that the payload calls, so that building needs no
 * toolkit. tests/e2e/declarations.bats holds them against the toolkit's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct CUctx_st *cu_context;
typedef struct CUmod_st *cu_module;
typedef struct CUfunc_st *cu_function;
typedef struct CUstream_st *cu_stream;
typedef struct CUevent_st *cu_event;
typedef unsigned long long cu_address;
struct CUuuid_st;
struct CUlaunchConfig_st;
struct CUtensorMap_st;
struct CUdevResource_st;
struct CUdevResourceDesc_st;
struct CUgreenCtx_st;
struct CUmemAllocationProp_st;
struct CUmemAccessDesc_st;

/* X(member, exported name, parameters). Each returns a CUresult. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(init, cuInit, (unsigned))                                                                    \
    X(driver_version, cuDriverGetVersion, (int *))                                                 \
    X(error_name, cuGetErrorName, (unsigned, const char **))                                       \
    X(error_text, cuGetErrorString, (unsigned, const char **))                                     \
    X(device_count, cuDeviceGetCount, (int *))                                                     \
    X(device_get, cuDeviceGet, (int *, int))                                                       \
    X(device_name, cuDeviceGetName, (char *, int, int))                                            \
    X(device_uuid, cuDeviceGetUuid_v2, (struct CUuuid_st *, int))                                  \
    X(device_memory, cuDeviceTotalMem_v2, (size_t *, int))                                         \
    X(device_attribute, cuDeviceGetAttribute, (int *, unsigned, int))                              \
    X(context_retain, cuDevicePrimaryCtxRetain, (cu_context *, int))                               \
    X(context_set, cuCtxSetCurrent, (cu_context))                                                  \
    X(unpin_l2, cuCtxResetPersistingL2Cache, (void))                                               \
    X(allocate, cuMemAlloc_v2, (cu_address *, size_t))                                             \
    X(release, cuMemFree_v2, (cu_address))                                                         \
    X(host_allocate, cuMemHostAlloc, (void **, size_t, unsigned))                                  \
    X(host_release, cuMemFreeHost, (void *))                                                       \
    X(host_address, cuMemHostGetDevicePointer_v2, (cu_address *, void *, unsigned))                \
    X(upload, cuMemcpyHtoDAsync_v2, (cu_address, const void *, size_t, cu_stream))                 \
    X(download, cuMemcpyDtoHAsync_v2, (void *, cu_address, size_t, cu_stream))                     \
    X(copy, cuMemcpyDtoDAsync_v2, (cu_address, cu_address, size_t, cu_stream))                     \
    X(set, cuMemsetD8Async, (cu_address, unsigned char, size_t, cu_stream))                        \
    X(stream_create, cuStreamCreate, (cu_stream *, unsigned))                                      \
    X(stream_query, cuStreamQuery, (cu_stream))                                                    \
    X(stream_wait_value, cuStreamWaitValue32_v2, (cu_stream, cu_address, uint32_t, unsigned))      \
    X(stream_wait_event, cuStreamWaitEvent, (cu_stream, cu_event, unsigned))                       \
    X(event_create, cuEventCreate, (cu_event *, unsigned))                                         \
    X(event_record, cuEventRecord, (cu_event, cu_stream))                                          \
    X(event_elapsed, cuEventElapsedTime, (float *, cu_event, cu_event))                            \
    X(module_load, cuModuleLoad, (cu_module *, const char *))                                      \
    X(module_load_text, cuModuleLoadData, (cu_module *, const void *))                             \
    X(module_unload, cuModuleUnload, (cu_module))                                                  \
    X(module_function, cuModuleGetFunction, (cu_function *, cu_module, const char *))              \
    X(module_global, cuModuleGetGlobal_v2, (cu_address *, size_t *, cu_module, const char *))      \
    X(function_get, cuFuncGetAttribute, (int *, unsigned, cu_function))                            \
    X(function_set, cuFuncSetAttribute, (cu_function, unsigned, int))                              \
    X(launch, cuLaunchKernelEx, (const struct CUlaunchConfig_st *, cu_function, void **, void **)) \
    X(tensormap_encode, cuTensorMapEncodeTiled,                                                    \
      (struct CUtensorMap_st *, unsigned, uint32_t, void *, const uint64_t *, const uint64_t *,    \
       const uint32_t *, const uint32_t *, unsigned, unsigned, unsigned, unsigned))

/* Those that an older driver lacks; each is NULL then. */
#define CUDA_OPTIONAL_FUNCTIONS(X)                                                                 \
    X(granularity, cuMemGetAllocationGranularity,                                                  \
      (size_t *, const struct CUmemAllocationProp_st *, unsigned))                                 \
    X(reserve_addresses, cuMemAddressReserve,                                                      \
      (cu_address *, size_t, size_t, cu_address, unsigned long long))                              \
    X(free_addresses, cuMemAddressFree, (cu_address, size_t))                                      \
    X(create_memory, cuMemCreate,                                                                  \
      (unsigned long long *, size_t, const struct CUmemAllocationProp_st *, unsigned long long))   \
    X(release_memory, cuMemRelease, (unsigned long long))                                          \
    X(map, cuMemMap, (cu_address, size_t, size_t, unsigned long long, unsigned long long))         \
    X(unmap, cuMemUnmap, (cu_address, size_t))                                                     \
    X(set_access, cuMemSetAccess, (cu_address, size_t, const struct CUmemAccessDesc_st *, size_t)) \
    X(device_resource, cuDeviceGetDevResource, (int, struct CUdevResource_st *, unsigned))         \
    X(resource_split, cuDevSmResourceSplitByCount,                                                 \
      (struct CUdevResource_st *, unsigned *, const struct CUdevResource_st *,                     \
       struct CUdevResource_st *, unsigned, unsigned))                                             \
    X(resource_describe, cuDevResourceGenerateDesc,                                                \
      (struct CUdevResourceDesc_st **, struct CUdevResource_st *, unsigned))                       \
    X(green_create, cuGreenCtxCreate,                                                              \
      (struct CUgreenCtx_st **, struct CUdevResourceDesc_st *, int, unsigned))                     \
    X(green_context, cuCtxFromGreenCtx, (cu_context *, struct CUgreenCtx_st *))

/* X(our name, the toolkit's, value) */
#define CUDA_CONSTANTS(X)                                                                          \
    X(RESULT_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                           \
    X(RESULT_DEINITIALIZED, CUDA_ERROR_DEINITIALIZED, 4)                                           \
    X(RESULT_DEVICE_UNAVAILABLE, CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                                \
    X(RESULT_NO_DEVICE, CUDA_ERROR_NO_DEVICE, 100)                                                 \
    X(RESULT_ECC_UNCORRECTABLE, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                 \
    X(RESULT_NVLINK_UNCORRECTABLE, CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)                           \
    X(RESULT_CONTAINED, CUDA_ERROR_CONTAINED, 226)                                                 \
    X(RESULT_OPERATING_SYSTEM, CUDA_ERROR_OPERATING_SYSTEM, 304)                                   \
    X(RESULT_NOT_READY, CUDA_ERROR_NOT_READY, 600)                                                 \
    X(RESULT_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                     \
    X(RESULT_LAUNCH_TIMEOUT, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                       \
    X(RESULT_ASSERT, CUDA_ERROR_ASSERT, 710)                                                       \
    X(RESULT_STACK_ERROR, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                    \
    X(RESULT_LAUNCH_FAILED, CUDA_ERROR_LAUNCH_FAILED, 719)                                         \
    X(RESULT_TENSOR_MEMORY_LEAK, CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                               \
    X(RESULT_SYSTEM_NOT_READY, CUDA_ERROR_SYSTEM_NOT_READY, 802)                                   \
    X(RESULT_MPS_CLIENT_TERMINATED, CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                         \
    X(RESULT_EXTERNAL_DEVICE, CUDA_ERROR_EXTERNAL_DEVICE, 911)                                     \
    X(RESULT_UNKNOWN, CUDA_ERROR_UNKNOWN, 999)                                                     \
    X(DEVICE_SM_COUNT, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                               \
    X(DEVICE_L2_BYTES, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                      \
    X(DEVICE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                              \
    X(DEVICE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                              \
    X(DEVICE_MAX_SHARED, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                \
    X(DEVICE_MAPS_MEMORY, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102)            \
    X(MEMORY_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                             \
    X(LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                             \
    X(ACCESS_READ_WRITE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                                    \
    X(FUNCTION_MAX_THREADS, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                            \
    X(FUNCTION_STATIC_SHARED, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                              \
    X(FUNCTION_REGISTERS, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                           \
    X(FUNCTION_MAX_DYNAMIC_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)             \
    X(FUNCTION_LARGE_CLUSTERS, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)            \
    X(LAUNCH_CLUSTER, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                    \
    X(HOST_MEMORY_MAPPED, CU_MEMHOSTALLOC_DEVICEMAP, 2)                                            \
    X(STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                                              \
    X(WAIT_UNTIL_AT_LEAST, CU_STREAM_WAIT_VALUE_GEQ, 0)                                            \
    X(RESOURCE_SMS, CU_DEV_RESOURCE_TYPE_SM, 1)                                                    \
    X(GREEN_DEFAULT_STREAM, CU_GREEN_CTX_DEFAULT_STREAM, 1)                                        \
    X(TENSOR_U8, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                                 \
    X(TENSOR_U16, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                               \
    X(TENSOR_U32, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                               \
    X(TENSOR_U64, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                               \
    X(TENSOR_F16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)                                              \
    X(TENSOR_F32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7)                                              \
    X(TENSOR_F64, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8)                                              \
    X(TENSOR_BF16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)

/* CUlaunchAttribute, holding a cluster's size. */
struct cu_launch_attribute {
    unsigned id;
    _Alignas(8) unsigned cluster[3];
    char rest_of_value[52];
};

/* CUlaunchConfig */
struct cu_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    cu_stream stream;
    struct cu_launch_attribute *attributes;
    unsigned attribute_count;
};

/* CUmemLocation */
struct cu_memory_location {
    unsigned type;
    int id;
};

/* CUmemAllocationProp */
struct cu_memory_properties {
    unsigned type, handle_types;
    struct cu_memory_location location;
    _Alignas(8) char rest[16];
};

/* CUmemAccessDesc */
struct cu_memory_access {
    struct cu_memory_location location;
    unsigned flags;
};

/* CUtensorMap */
struct cu_tensormap {
    _Alignas(128) char opaque[128];
};

/* CUdevResource, with room to grow */
struct cu_resource {
    _Alignas(8) char opaque[512];
};

typedef struct nvmlDevice_st *nvml_device;
struct nvmlUtilization_st;
struct nvmlMemory_st;
struct nvmlProcessInfo_v2_st;

#define NVML_FUNCTIONS(X)                                                                          \
    X(init, nvmlInit_v2, (void))                                                                   \
    X(driver_version, nvmlSystemGetDriverVersion, (char *, unsigned))                              \
    X(device_by_uuid, nvmlDeviceGetHandleByUUID, (const char *, nvml_device *))                    \
    X(power_limit, nvmlDeviceGetEnforcedPowerLimit, (nvml_device, unsigned *))                     \
    X(utilization, nvmlDeviceGetUtilizationRates, (nvml_device, struct nvmlUtilization_st *))      \
    X(memory, nvmlDeviceGetMemoryInfo, (nvml_device, struct nvmlMemory_st *))                      \
    X(processes, nvmlDeviceGetComputeRunningProcesses_v3,                                          \
      (nvml_device, unsigned *, struct nvmlProcessInfo_v2_st *))

/* The reasons for lowered clocks have a new name in later drivers, and the old one is deprecated.
 */
#define NVML_OPTIONAL_FUNCTIONS(X)                                                                 \
    X(throttle_reasons, nvmlDeviceGetCurrentClocksThrottleReasons,                                 \
      (nvml_device, unsigned long long *))                                                         \
    X(clock_reasons, nvmlDeviceGetCurrentClocksEventReasons, (nvml_device, unsigned long long *))  \
    X(energy, nvmlDeviceGetTotalEnergyConsumption, (nvml_device, unsigned long long *))

#define NVML_CONSTANTS(X)                                                                          \
    X(NVML_LIST_IS_LONGER, NVML_ERROR_INSUFFICIENT_SIZE, 7)                                        \
    X(THROTTLE_HARDWARE, nvmlClocksThrottleReasonHwSlowdown, 0x08)                                 \
    X(THROTTLE_HEAT, nvmlClocksThrottleReasonSwThermalSlowdown, 0x20)                              \
    X(THROTTLE_HARDWARE_HEAT, nvmlClocksThrottleReasonHwThermalSlowdown, 0x40)                     \
    X(THROTTLE_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown, 0x80)

#define DECLARE_CONSTANT(name, theirs, value) name = (value),
enum { CUDA_CONSTANTS(DECLARE_CONSTANT) NVML_CONSTANTS(DECLARE_CONSTANT) };

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE_MEMBER(member, symbol, parameters) unsigned(*member) parameters;
