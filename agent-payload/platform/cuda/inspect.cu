/* The payload's own kernel, compiled on the host after ../inspect.h. */

enum { UTILITY_INSPECT, UTILITY_FLUSH };

static __device__ void add_across_warp(inspect_word *total, inspect_word mine) {
    for (int lanes = 16; lanes; lanes /= 2)
        mine += __shfl_down_sync(~0u, mine, lanes);
    if (threadIdx.x % 32 == 0 && mine)
        atomicAdd(total, mine);
}

extern "C" __global__ void tunectl_utility(int function, void *in, void *out, inspect_word amount) {
    inspect_word start = (inspect_word)blockIdx.x * blockDim.x + threadIdx.x;
    inspect_word stride = (inspect_word)gridDim.x * blockDim.x;
    if (function == UTILITY_INSPECT) {
        inspection part = ((const inspection *)in)[blockIdx.y];
        inspection *total = (inspection *)out + blockIdx.y;
        inspect_part(&part, start, stride);
        add_across_warp(&total->sum, part.sum);
        add_across_warp(&total->unwritten, part.unwritten);
        add_across_warp(&total->nans, part.nans);
        add_across_warp(&total->differing, part.differing);
        if (part.differing)
            atomicMin(&total->first, part.first);
    } else {
        /* Reading leaves clean lines; after writing, the timed kernel would pay to evict them. */
        int any = 0;
        for (inspect_word i = start; i < amount / sizeof(int4); i += stride) {
            int4 line = ((const int4 *)in)[i];
            any |= line.x | line.y | line.z | line.w;
        }
        if (any)
            *(int *)out = any;
    }
}
