#include "platform/cpu/jitter.h"

#include "base/clock.h"
#include "base/rng.h"

#include <math.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#define LEAST_THREAD_MS 5e-3
#define LONGEST_STALL_MS 0.2

static struct {
    struct rng rng;
    double call_ms; /* of the last call, without its stall; 0 unless it had threads */
    double others_ms;
    volatile double stall_ms;
} jitter;

static double cpu_ms(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static double other_threads_ms(void) {
    double own_ms = cpu_ms(CLOCK_THREAD_CPUTIME_ID);
    return cpu_ms(CLOCK_PROCESS_CPUTIME_ID) - own_ms;
}

/* It spins, because a sleep would hand this core to the very thread that should run beside it. */
static void stall(int signal_number) {
    (void)signal_number;
    for (double end_ms = clock_ms() + jitter.stall_ms; clock_ms() < end_ms;)
        continue;
}

void jitter_start(void) {
    jitter.others_ms = other_threads_ms();
    jitter.stall_ms = rng_unit(&jitter.rng) * fmin(jitter.call_ms, LONGEST_STALL_MS);
    if (jitter.call_ms <= 0)
        return;
    long after_us = 1 + (long)(rng_unit(&jitter.rng) * jitter.call_ms * 1e3);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stall, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL,
              &(struct itimerval){.it_value = {after_us / 1000000, after_us % 1000000}}, NULL);
}

bool jitter_stop(double call_ms) {
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    bool used_threads = other_threads_ms() - jitter.others_ms > LEAST_THREAD_MS;
    jitter.call_ms = used_threads ? fmax(call_ms - jitter.stall_ms, call_ms / 2) : 0;
    return used_threads;
}
