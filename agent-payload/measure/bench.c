#include "measure/bench.h"

#include "base/clock.h"

/* For work of our own: opening a device, a compile within a program, and filling or comparing the
 * largest buffers. */
#define SETUP_LIMIT_MS 900e3
#define LONGEST_SPELL_MS 50.0 /* of work without a rest, under a cap on load */

void bench_enter(struct bench *bench, enum bench_stage stage) {
    const double limits_ms[] = {[STAGE_SETUP] = SETUP_LIMIT_MS,
                                [STAGE_REFERENCE] = bench->reference_limit_ms,
                                [STAGE_KERNEL] = bench->limit_ms};
    bench->watch->deadline_ms = clock_ms() + limits_ms[stage];
    bench->watch->stage = stage;
}

void bench_charge(struct bench *bench, enum phase phase, double since_ms) {
    bench->spent.ms[phase] += clock_ms() - since_ms;
}

void bench_lift_deadline(struct bench *bench) {
    bench->watch->deadline_ms = clock_ms() + SETUP_LIMIT_MS;
}

void bench_pace(struct bench *bench, double max_load) {
    bench->max_load = max_load;
    bench->busy_since_ms = clock_ms();
    bench->rested_ms = 0;
}

void bench_rest(struct bench *bench) {
    double busy_ms = clock_ms() - bench->busy_since_ms;
    if (bench->max_load >= 1 || busy_ms < LONGEST_SPELL_MS)
        return;
    double rest_ms = busy_ms / bench->max_load - busy_ms;
    bench->watch->deadline_ms = clock_ms() + rest_ms + SETUP_LIMIT_MS;
    clock_sleep_ms(rest_ms);
    bench->rested_ms += rest_ms;
    bench->busy_since_ms = clock_ms();
}
