// Reductions over a one-dimensional block of whole warps. Every thread must call, and every thread
// gets the result.
#pragma once

constexpr float LOWEST = -3.0e38f;

template <typename Combine>
__device__ float block_reduce(float value, float neutral, Combine combine) {
    __shared__ float of_warps[32];
    for (int distance = 16; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
    __syncthreads(); // an earlier call may still be reading
    if (threadIdx.x % 32 == 0)
        of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = threadIdx.x % 32 < blockDim.x / 32 ? of_warps[threadIdx.x % 32] : neutral;
    for (int distance = 16; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
    return value;
}

__device__ inline float block_max(float value) {
    return block_reduce(value, LOWEST, [](float a, float b) { return fmaxf(a, b); });
}

__device__ inline float block_sum(float value) {
    return block_reduce(value, 0, [](float a, float b) { return a + b; });
}
