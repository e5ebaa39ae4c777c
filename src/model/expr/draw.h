/* The random numbers of fills. Each is a function of a stream and an index alone, and uses only
 * arithmetic that IEEE 754 fixes, so any thread of any host draws the same bits. */
#pragma once

#include "base/rng.h"

/* The stream of the `draw`-th random call in the fill that has `seed`. */
static inline uint64_t draw_stream(uint64_t seed, unsigned draw) {
    return rng_mix(seed + draw);
}

static inline uint64_t draw_bits(uint64_t stream, uint64_t index) {
    return rng_mix(stream + index * 0x9e3779b97f4a7c15);
}

static inline double draw_uniform(uint64_t bits, double low, double high) {
    return low + (high - low) * ((double)(int64_t)(bits >> 11) * 0x1p-53);
}

/* From `low` up to, but without, `high`, which must be greater. */
static inline int64_t draw_integer(uint64_t bits, int64_t low, int64_t high) {
    uint64_t span = (uint64_t)high - (uint64_t)low;
    return (int64_t)((uint64_t)low + (uint64_t)((unsigned __int128)bits * span >> 64));
}

/* Normal numbers for the `count` indexes from `first` on. */
void draw_normals(uint64_t stream, uint64_t first, size_t count, double mean, double deviation,
                  double *into);
