#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <time.h>

static double read_seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_ms(void) {
    return read_seconds(CLOCK_MONOTONIC) * 1e3;
}

double clock_unix_s(void) {
    return read_seconds(CLOCK_REALTIME);
}

bool clock_is_future(double at_s) {
    const double slack_s = 2;
    return at_s > clock_unix_s() + slack_s;
}

int clock_compare(double a_s, double b_s) {
    int order = (a_s > b_s) - (a_s < b_s);
    return clock_is_future(a_s) == clock_is_future(b_s) ? order : -order;
}

void clock_sleep_ms(double duration_ms) {
    struct timespec left = {(time_t)(duration_ms / 1e3), (long)(fmod(duration_ms, 1e3) * 1e6)};
    while (nanosleep(&left, &left) < 0 && errno == EINTR) {
    }
}

int clock_timeout_until(double deadline_ms) {
    return (int)fmin(fmax(ceil(deadline_ms - clock_ms()), 0), INT_MAX);
}
