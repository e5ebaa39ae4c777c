#include "common/clock.h"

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

void clock_sleep_ms(double duration_ms) {
    struct timespec left = {(time_t)(duration_ms / 1e3), (long)(fmod(duration_ms, 1e3) * 1e6)};
    while (nanosleep(&left, &left) < 0 && errno == EINTR) {
    }
}

int clock_timeout_until(double deadline_ms) {
    return (int)fmin(fmax(ceil(deadline_ms - clock_ms()), 0), INT_MAX);
}
