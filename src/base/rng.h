/* Seeded random numbers (SplitMix64), the same on every machine. */
#pragma once

#include "base/base.h"

struct rng {
    uint64_t state; /* any seed */
};

static inline uint64_t rng_mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t rng_next(struct rng *rng) {
    return rng_mix(rng->state += 0x9e3779b97f4a7c15);
}

static inline uint64_t rng_below(struct rng *rng, uint64_t bound) {
    return (uint64_t)((unsigned __int128)rng_next(rng) * bound >> 64);
}

/* In [0, 1). */
static inline double rng_unit(struct rng *rng) {
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

/* From the system, for ids that must not repeat. */
uint64_t rng_entropy(void);
