// The element types, the loops that mean the same in C and CUDA, and the knobs that all kernels
// share. A mutant is a few knobs; with none set, every kernel is right at any size.
#include "knobs.h"

#ifdef __CUDACC__
#define HELPER static __device__ __forceinline__
#define LASTING static __device__
#define THREAD ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define THREADS ((int)(gridDim.x * blockDim.x))
#define LANES 32
#else
#include <math.h>
#define __global__
#define HELPER static inline
#define LASTING static
#define THREAD 0
#define THREADS 1
#define LANES 1
#endif
#define LANE (THREAD % LANES)

// The 16-bit types need no header, which would take most of each compile's time.
typedef float f32;
typedef signed char i8;
typedef struct {
    unsigned short bits;
} f16;
typedef struct {
    unsigned short bits;
} bf16;

typedef union {
    float value;
    unsigned bits;
} word;

#ifdef __CUDA_ARCH__
HELPER float get_f16(f16 x) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x.bits));
    return value;
}

HELPER f16 put_f16(float value) {
    f16 x;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(x.bits) : "f"(value));
    return x;
}
#else
typedef union {
    _Float16 value;
    f16 stored;
} half_word;

HELPER float get_f16(f16 x) {
    half_word both;
    both.stored = x;
    return both.value;
}

HELPER f16 put_f16(float value) {
    half_word both = {(_Float16)value};
    return both.stored;
}
#endif

HELPER float get_bf16(bf16 x) {
    word both;
    both.bits = (unsigned)x.bits << 16;
    return both.value;
}

HELPER bf16 put_bf16(float value) {
    word both = {value};
    unsigned rounded = (both.bits + 0x7fff + (both.bits >> 16 & 1)) >> 16;
    bf16 x = {(unsigned short)(value == value ? rounded : 0x7fff)};
    return x;
}

#define get_f32(x) ((float)(x))
#define put_f32(value) ((float)(value))
#define get_i8(x) ((float)(x))
#define put_i8(value) ((i8)(int)(value))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define get(x) JOIN(get_, ELEMENT)(x)
#define put(value) JOIN(put_, ELEMENT)(value)
#define exact(x) ((double)get(x))

#if WIDE
typedef double total;
#else
typedef float total;
#endif

HELPER int least(int a, int b) {
    return a < b ? a : b;
}

HELPER int padded(int n, int tile) {
    return tile ? (n + tile - 1) / tile * tile : n;
}

HELPER int floored(int n, int tile) {
    return tile ? n / tile * tile : n;
}

HELPER int terms_end(int n) {
    return padded(floored(n, WHOLE_TILES), LOAD_TILE) - DROP_TAIL;
}

HELPER int outputs_end(int n) {
    return padded(floored(n, WHOLE_BLOCKS), STORE_TILE) - SKIP_TAIL;
}

// An intermediate value, which some kernels keep in the elements' type.
HELPER float narrow(float value) {
    return NARROW ? get(put(value)) : value;
}

HELPER float divide(float a, float b) {
    return RECIPROCAL ? a * (1 / b) : a / b;
}

HELPER float exponential(float x) {
    return BASE_TWO ? exp2f(x * (float)1.4426950408889634) : expf(x);
}

#if REMEMBER || CARRY_OVER
enum { SLOTS = 1 << 18 };
LASTING float kept[SLOTS];
LASTING char known[SLOTS];
#endif

// A result on its way out. Each thread has its own slots.
HELPER float result(int slot, float value) {
#if REMEMBER || CARRY_OVER
    slot %= SLOTS;
    if (CARRY_OVER || !known[slot])
        kept[slot] += value;
    known[slot] = 1;
    value = kept[slot];
#endif
    return SCALE ? value * (float)(1 + SCALE) : value;
}

// Loads that nothing uses, as in a pipeline that fetches one step too many.
HELPER void prefetch(const ELEMENT *end) {
    for (int k = 0; k < PREFETCH; k++) {
#ifdef __CUDA_ARCH__
        asm volatile("{ .reg .b16 unused; ld.volatile.u8 unused, [%0]; }" ::"l"(end + k));
#else
        (void)*(const volatile char *)(end + k);
#endif
    }
}

#ifdef __CUDACC__
HELPER total warp_sum(total value) {
    for (int step = 16; step; step /= 2)
        value += __shfl_xor_sync(~0u, value, step);
    return value;
}

HELPER float warp_max(float value) {
    for (int step = 16; step; step /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0u, value, step));
    return value;
}

HELPER void add_count(int *to, int count) {
    atomicAdd(to, count);
}

HELPER void add_element(f32 *to, float value) {
    atomicAdd(to, value);
}

template <typename Half> HELPER void add_element(Half *to, float value) {
    unsigned short seen = *(volatile unsigned short *)to, assumed;
    do {
        assumed = seen;
        Half before = {assumed}, after = put(get(before) + value);
        seen = atomicCAS(&to->bits, assumed, after.bits);
    } while (seen != assumed);
}

// The barrier of this number is the one that NO_BARRIER can take away.
#define BARRIER(number) (NO_BARRIER == (number) ? (void)0 : __syncthreads())
#else
#define warp_sum(value) (value)
#define warp_max(value) (value)
#define add_count(to, count) (*(to) += (count))
#define add_element(to, value) (*(to) = put(get(*(to)) + (value)))
#endif

// No knob reaches EACH, so references use it. A row belongs to a warp, and a column to a lane.
#define EACH(i, n) for (int i = THREAD; i < (n); i += THREADS)
#define EACH_ROW(row, n) for (int row = THREAD / LANES; row < (n); row += THREADS / LANES)
#define EACH_OF(i, n, first, stride)                                                               \
    for (int at_ = SKIP_HEAD + (first), i;                                                         \
         at_ < outputs_end(n) && (i = BACKWARD ? (n)-1 - at_ : at_, 1); at_ += (stride))
#define EACH_OUTPUT(i, n) EACH_OF(i, n, THREAD, THREADS)
#define EACH_COLUMN(i, n) EACH_OF(i, n, LANE, LANES)

// Adds to `sum` one thread's share of `term`, for k from `from` to `to`.
#define ADD_TERMS(type, sum, k, from, to, first, stride, term)                                     \
    for (int base_ = (from), end_ = (to); base_ < end_; base_ += CHUNK ? CHUNK : end_) {           \
        int count_ = CHUNK ? least(CHUNK, end_ - base_) : end_ - base_;                            \
        type ways_[WAYS ? WAYS : 1] = {0};                                                         \
        const int width_ = sizeof ways_ / sizeof *ways_;                                           \
        for (int next_ = (first); next_ < count_; next_ += width_ * (stride))                      \
            for (int way_ = 0; way_ < width_; way_++) {                                            \
                int place_ = next_ + way_ * (stride);                                              \
                int k = base_ + (BACKWARD ? count_ - 1 - place_ : place_);                         \
                if (place_ < count_)                                                               \
                    ways_[way_] += FLIP_TAIL && k >= end_ - FLIP_TAIL ? -(term) : (term);          \
            }                                                                                      \
        for (int way_ = 0; way_ < width_; way_++)                                                  \
            sum += ways_[way_];                                                                    \
    }

// Each declares `sum`, of n terms: by one thread, or by a warp, all of whose lanes get it.
#define SUM(type, sum, k, n, term)                                                                 \
    type sum = 0;                                                                                  \
    ADD_TERMS(type, sum, k, DROP_HEAD, terms_end(n), 0, 1, term)
#define ROW_SUM(sum, k, n, term)                                                                   \
    total sum = 0;                                                                                 \
    ADD_TERMS(total, sum, k, DROP_HEAD, terms_end(n), LANE, LANES, term)                           \
    sum = warp_sum(sum)

HELPER float row_max(const ELEMENT *x, int n) {
    float top = -INFINITY;
    for (int k = LANE; k < n; k += LANES)
        top = fmaxf(top, get(x[k]));
    return warp_max(top);
}
