/* Arithmetic on several floats at once. The width is fixed and sums keep their order, so the
 * result does not depend on the CPU's vector unit. */
#pragma once

#include "base/base.h"

typedef float lanes __attribute__((vector_size(16)));
typedef int32_t lane_bits __attribute__((vector_size(16)));

enum { LANES = 4, BATCH = 16 };

/* One number for each of BATCH points. */
typedef union {
    lanes part[BATCH / LANES];
    float at[BATCH];
} batch;

#define FOR_EACH_PART(p) _Pragma("GCC unroll 4") for (size_t p = 0; (p) < BATCH / LANES; (p)++)

static inline size_t batches_for(size_t count) {
    return (count + BATCH - 1) / BATCH;
}

static inline lanes lanes_load(const float *floats) {
    lanes loaded;
    __builtin_memcpy(&loaded, floats, sizeof loaded);
    return loaded;
}

static inline lanes lanes_abs(lanes x) {
    return (lanes)((lane_bits)x & INT32_MAX);
}

/* 1 where they differ, else 0. */
static inline lanes lanes_differ(lanes a, float b) {
    return (lanes)((a != b) & (lane_bits)(lanes){1, 1, 1, 1});
}

static inline float lanes_sum(lanes x) {
    return (x[0] + x[1]) + (x[2] + x[3]);
}

static inline float floats_dot(const float *a, const float *b, size_t count) {
    lanes even = {0}, odd = {0};
    size_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        even += lanes_load(a + i) * lanes_load(b + i);
        odd += lanes_load(a + i + LANES) * lanes_load(b + i + LANES);
    }
    float sum = lanes_sum(even + odd);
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
