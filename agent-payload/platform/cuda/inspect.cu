/* The payload's own kernel, compiled on the host after ../inspect.h. */

enum { UTILITY_INSPECT, UTILITY_FLUSH, UTILITY_POISON, UTILITY_CROWD };

extern __shared__ unsigned shared_words[];

template <class T> INSPECT_CALLED void add_across_warp(T *total, T mine) {
    if (!__any_sync(~0u, mine != 0))
        return;
    for (int lanes = 16; lanes; lanes /= 2)
        mine += __shfl_down_sync(~0u, mine, lanes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, mine);
}

/* Doubles that are not negative are ordered as their bits are. */
INSPECT_CALLED void raise_across_warp(double *most, double mine) {
    if (!__any_sync(~0u, mine != 0))
        return;
    for (int lanes = 16; lanes; lanes /= 2)
        mine = inspect_greater(mine, __shfl_down_sync(~0u, mine, lanes));
    if (threadIdx.x % 32 == 0)
        atomicMax((inspect_word *)most, inspect_bits(mine));
}

extern "C" __global__ void __launch_bounds__(256, 3)
    tunectl_utility(int function, void *in, void *out, inspect_word amount) {
    inspect_word start = (inspect_word)blockIdx.x * blockDim.x + threadIdx.x;
    inspect_word stride = (inspect_word)gridDim.x * blockDim.x;
    volatile unsigned *words = shared_words;
    if (function == UTILITY_INSPECT) {
        inspection part = ((const inspection *)in)[blockIdx.y];
        inspection *total = (inspection *)out + blockIdx.y;
        inspect_part(&part, start, stride);
#define ADD(name) add_across_warp(&total->name, part.name);
#define RAISE(name) raise_across_warp(&total->name, part.name);
        INSPECT_COUNTS(ADD)
        INSPECT_SUMS(ADD)
        INSPECT_MAXIMA(RAISE)
        if (part.outliers)
            atomicMin(&total->first, part.first);
    } else if (function == UTILITY_FLUSH) {
        /* Reading leaves clean lines; after writing, the timed kernel would pay to evict them. */
        int any = 0;
#pragma unroll 4
        for (inspect_word i = start; i < amount / sizeof(int4); i += stride) {
            int4 line = ((const int4 *)in)[i];
            any |= line.x | line.y | line.z | line.w;
        }
        if (any)
            *(int *)out = any;
    } else if (function == UTILITY_POISON) {
        for (unsigned i = threadIdx.x; i < amount / sizeof *words; i += blockDim.x)
            words[i] = ~0u;
    } else {
        /* Bank conflicts, for `amount` cycles, stall the shared memory of whatever runs beside. */
        for (long long end = clock64() + (long long)amount, k = 0; clock64() < end; k++)
            words[(threadIdx.x * 32 + k) % 1024] = words[(threadIdx.x * 32 + k + 1) % 1024] | ~0u;
    }
}
