# The payload declares what it calls of the CUDA driver and NVML by itself.
load helpers/common

setup() { isolate; }

# agrees HEADER PREFIX [C LINE]...
agrees() {
    local include=${CUDA_HOME:-/usr/local/cuda}/include
    [ -e "$include/$1" ] || skip "no $1 in $include"
    printf '%s\n' "#include <$1>" '#include "platform/cuda/declarations.h"' \
        '#define FUNCTION(member, symbol, parameters) _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), unsigned parameters), #symbol);' \
        '#define CONSTANT(name, theirs, value) _Static_assert((long)name == (long)theirs, #theirs);' \
        '#define SAME(ours, theirs) _Static_assert(ours == theirs, #ours);' \
        "$2_FUNCTIONS(FUNCTION) $2_OPTIONAL_FUNCTIONS(FUNCTION) $2_CONSTANTS(CONSTANT)" "${@:3}" >agrees.c
    cc -fsyntax-only -w -I"$include" -I"$ROOT/agent-payload" agrees.c
}

@test "the driver's declarations match cuda.h" {
    agrees cuda.h CUDA \
        'SAME(sizeof(struct cu_launch_attribute), sizeof(CUlaunchAttribute))' \
        'SAME(offsetof(struct cu_launch_attribute, cluster), offsetof(CUlaunchAttribute, value.clusterDim))' \
        'SAME(sizeof(struct cu_launch_config), sizeof(CUlaunchConfig))' \
        'SAME(offsetof(struct cu_launch_config, stream), offsetof(CUlaunchConfig, hStream))' \
        'SAME(offsetof(struct cu_launch_config, attribute_count), offsetof(CUlaunchConfig, numAttrs))' \
        '_Static_assert(sizeof(struct cu_resource) >= sizeof(CUdevResource), "");' \
        'SAME(sizeof(struct cu_memory_properties), sizeof(CUmemAllocationProp))' \
        'SAME(offsetof(struct cu_memory_properties, location), offsetof(CUmemAllocationProp, location))' \
        'SAME(sizeof(struct cu_memory_access), sizeof(CUmemAccessDesc))' \
        'SAME(sizeof(struct cu_tensormap), sizeof(CUtensorMap))'
}

@test "NVML's declarations match nvml.h" {
    agrees nvml.h NVML 'SAME(sizeof(nvmlUtilization_t), 8)' 'SAME(offsetof(nvmlMemory_t, used), 16)'
}
