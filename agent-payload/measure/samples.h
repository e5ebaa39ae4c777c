/* Times of one config, what they amount to, and when there are enough. Plain arithmetic. */
#pragma once

#include "base/base.h"

enum { MAX_SAMPLES = 400 };

struct samples {
    double ms[MAX_SAMPLES]; /* ascending */
    int count;
};

void samples_add(struct samples *samples, double time_ms);
/* The mean without the lowest and highest fifth: deaf to outliers, finer than the timer's tick. */
double samples_time_ms(const struct samples *samples);
/* Half the width of that mean's 95% confidence interval; INFINITY for fewer than two samples. */
double samples_error_ms(const struct samples *samples);

/* How far a device's times can be trusted. */
struct sampling_rules {
    double noise;     /* scales every margin */
    int least;        /* samples before any judgement */
    double enough_ms; /* wall time after which a config gets no more samples in the sweep */
};
const struct sampling_rules *sampling_rules_for(bool on_cpu);

enum sampling_verdict { SAMPLE_MORE, SAMPLE_ENOUGH, SAMPLE_TOO_SLOW };

/* `best_ms` is INFINITY while there is no best. */
enum sampling_verdict samples_judge(const struct samples *samples, double best_ms, double spent_ms,
                                    const struct sampling_rules *rules);
/* Configs whose sweep time is within this factor of the best may still be the best. */
double sampling_reach(const struct sampling_rules *rules);
