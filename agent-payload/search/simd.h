/* Arithmetic on several floats at once. The width is fixed and sums keep their order, so the
 * result does not depend on the CPU's vector unit. */
#pragma once

#include "base/base.h"

typedef float simd __attribute__((vector_size(16)));
typedef int32_t simd_bits __attribute__((vector_size(16)));

enum { SIMD_WIDTH = 4, BATCH = 16 };

/* One number for each of BATCH points. */
typedef union {
    simd part[BATCH / SIMD_WIDTH];
    float at[BATCH];
} batch;

#define FOR_EACH_PART(p) _Pragma("GCC unroll 4") for (size_t p = 0; (p) < BATCH / SIMD_WIDTH; (p)++)

static inline size_t batches_for(size_t count) {
    return (count + BATCH - 1) / BATCH;
}

static inline simd simd_load(const float *floats) {
    simd loaded;
    __builtin_memcpy(&loaded, floats, sizeof loaded);
    return loaded;
}

static inline simd simd_abs(simd x) {
    return (simd)((simd_bits)x & INT32_MAX);
}

/* 1 where they differ, else 0. */
static inline simd simd_differ(simd a, float b) {
    return (simd)((a != b) & (simd_bits)(simd){1, 1, 1, 1});
}

static inline float simd_sum(simd x) {
    return (x[0] + x[1]) + (x[2] + x[3]);
}

static inline float floats_dot(const float *a, const float *b, size_t count) {
    simd even = {0}, odd = {0};
    size_t i = 0;
    for (; i + 2 * SIMD_WIDTH <= count; i += 2 * SIMD_WIDTH) {
        even += simd_load(a + i) * simd_load(b + i);
        odd += simd_load(a + i + SIMD_WIDTH) * simd_load(b + i + SIMD_WIDTH);
    }
    float sum = simd_sum(even + odd);
    for (; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Adds Σ factors[i] * terms[i * stride] to `sum`. */
static inline batch batch_add_terms(batch sum, const float *factors, const batch *terms,
                                    size_t stride, size_t count) {
    for (size_t i = 0; i < count; i++) {
        FOR_EACH_PART(p) {
            sum.part[p] += factors[i] * terms[i * stride].part[p];
        }
    }
    return sum;
}
