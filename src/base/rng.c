#include "base/rng.h"

#include "base/clock.h"

#include <sys/random.h>
#include <unistd.h>

uint64_t rng_entropy(void) {
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) == sizeof bits)
        return bits;
    return rng_mix((uint64_t)(clock_unix_s() * 1e6)) ^ rng_mix(getpid());
}
