#include "protocol/time_limit.h"

#include <math.h>

double time_least_ms(double time_ms, double error_ms, double fastest_ms, bool disturbed) {
    if (disturbed)
        return 0; /* other work may have stretched every sample alike */
    /* Noise only adds time, so a stall that widens the error bar leaves the fastest sample. */
    return fmin(fmax(time_ms - fmax(error_ms, 0), fastest_ms), time_ms);
}

struct time_limit time_limit_of(const json_t *winner, double fraction) {
    double time_ms = json_get_real(winner, "time_ms", 0);
    double error_ms = fmax(json_get_real(winner, "error_ms", 0), 0);
    double least_ms = time_least_ms(time_ms, error_ms, json_get_real(winner, "fastest_ms", 0),
                                    json_get_bool(winner, "disturbed"));
    return (struct time_limit){time_ms, time_ms - least_ms, error_ms, fraction};
}

enum time_verdict time_limit_judge(const struct time_limit *limit, double time_ms,
                                   double error_ms) {
    double factor = 1 + limit->fraction, excess_ms = time_ms - factor * limit->time_ms;
    if (excess_ms > hypot(limit->above_ms, error_ms))
        return TIME_SLOWER;
    return -excess_ms >= hypot(factor * limit->below_ms, error_ms) ? TIME_HOLDS : TIME_UNDECIDED;
}
