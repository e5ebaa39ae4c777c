/* These need the maths library: link with -lm. */
#ifndef TUNECTL1_MATHS
#define TUNECTL1_MATHS
#include <math.h>

static inline tunectl1_value tunectl1_apply(tunectl1_value a, double result) {
    int lost =
        (result != result && a.real == a.real) || (a.real - a.real == 0 && result - result != 0);
    return tunectl1_kind(a, a) && !lost ? tunectl1_real(result) : tunectl1_failed();
}
static inline tunectl1_value tunectl1_log2(tunectl1_value a) {
    return tunectl1_apply(a, log2(a.real));
}
static inline tunectl1_value tunectl1_sqrt(tunectl1_value a) {
    return tunectl1_apply(a, sqrt(a.real));
}
static inline tunectl1_value tunectl1_exp(tunectl1_value a) {
    return tunectl1_apply(a, exp(a.real));
}
static inline tunectl1_value tunectl1_sin(tunectl1_value a) {
    return tunectl1_apply(a, sin(a.real));
}
static inline tunectl1_value tunectl1_cos(tunectl1_value a) {
    return tunectl1_apply(a, cos(a.real));
}
static inline tunectl1_value tunectl1_pow(tunectl1_value a, tunectl1_value b) {
    if (!tunectl1_kind(a, b) || (tunectl1_kind(a, b) == 'i' && b.integer >= 0))
        return tunectl1_whole_pow(a, b);
    double power = pow(a.real, b.real);
    int lost = a.real - a.real == 0 && b.real - b.real == 0 && power - power != 0;
    return lost ? tunectl1_failed() : tunectl1_real(power);
}
#endif
