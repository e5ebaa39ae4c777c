#include "measure/tolerance.h"

#include <math.h>

enum { LOWEST_EXPONENT = -1074 };

struct tolerance tolerance_for(enum scalar_type type, double scale,
                               const struct verify_rules *rules) {
    /* Narrow types allow a few roundings of the result; wide ones, a long sum in another order. */
    static const struct tolerance by_type[] = {
        [TYPE_F16] = {4e-3, 2e-2},   [TYPE_BF16] = {2e-2, 1e-1}, [TYPE_F32] = {1e-4, 5e-4},
        [TYPE_F64] = {1e-11, 1e-10}, [TYPE_E4M3] = {0.13, 0.25}, [TYPE_E5M2] = {0.26, 0.25},
    };
    return (struct tolerance){
        isnan(rules->rtol) ? by_type[type].rtol : rules->rtol,
        isnan(rules->atol) ? by_type[type].atol * scale : rules->atol,
    };
}

void magnitudes_add(struct magnitudes *seen, double value) {
    if (value == 0 || !isfinite(value))
        return;
    seen->by_exponent[ilogb(value) - LOWEST_EXPONENT]++;
    seen->count++;
}

double magnitudes_scale(const struct magnitudes *seen) {
    uint64_t below = 0;
    for (size_t i = 0; i < ARRAY_LEN(seen->by_exponent); i++) {
        below += seen->by_exponent[i];
        if (4 * below > seen->count)
            return ldexp(1, (int)i + LOWEST_EXPONENT);
    }
    return 0;
}
