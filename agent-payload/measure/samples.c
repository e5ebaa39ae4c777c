#include "measure/samples.h"

#include <math.h>

enum { MOST_SWEEP_SAMPLES = 24 };
#define REACH 0.05
#define FIRST_SAMPLE_DOUBT 0.15

const struct sampling_rules *sampling_rules_for(bool on_cpu) {
    static const struct sampling_rules gpu = {.noise = 1, .least = 1, .enough_ms = 3};
    static const struct sampling_rules cpu = {.noise = 3, .least = 2, .enough_ms = 10};
    return on_cpu ? &cpu : &gpu;
}

void samples_add(struct samples *samples, double time_ms) {
    if (samples->count == MAX_SAMPLES)
        return;
    int at = samples->count++;
    for (; at && samples->ms[at - 1] > time_ms; at--)
        samples->ms[at] = samples->ms[at - 1];
    samples->ms[at] = time_ms;
}

static int trimmed_count(const struct samples *samples) {
    return samples->count / 5;
}

double samples_time_ms(const struct samples *samples) {
    /* Noise only adds time, so among too few samples to trim, the lower middle one stands. */
    if (samples->count < 5)
        return samples->count ? samples->ms[(samples->count - 1) / 2] : INFINITY;
    int cut = trimmed_count(samples);
    double sum = 0;
    for (int i = cut; i < samples->count - cut; i++)
        sum += samples->ms[i];
    return sum / (samples->count - 2 * cut);
}

static double student_t95(int freedom) {
    static const double few[] = {0, 12.71, 4.30, 3.18, 2.78};
    return freedom < (int)ARRAY_LEN(few) ? few[freedom]
                                         : 1.96 + 2.4 / freedom + 3.2 / freedom / freedom;
}

/* Yuen's standard error, from the winsorised variance. */
double samples_error_ms(const struct samples *samples) {
    int count = samples->count, cut = trimmed_count(samples), kept = count - 2 * cut;
    if (count < 2)
        return INFINITY;
    double sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        double offset = samples->ms[MIN(MAX(i, cut), count - 1 - cut)] - samples->ms[cut];
        sum += offset;
        squares += offset * offset;
    }
    double spread = fmax(squares - sum * sum / count, 0);
    return student_t95(kept - 1) * sqrt(spread / kept / (kept - 1));
}

enum sampling_verdict samples_judge(const struct samples *samples, double best_ms, double spent_ms,
                                    const struct sampling_rules *rules) {
    if (samples->count < rules->least)
        return SAMPLE_MORE;
    double margin = rules->noise * (REACH + FIRST_SAMPLE_DOUBT / samples->count);
    if (samples->ms[0] > best_ms * (1 + margin))
        return SAMPLE_TOO_SLOW;
    bool enough = samples->count >= MOST_SWEEP_SAMPLES || spent_ms >= rules->enough_ms;
    return enough ? SAMPLE_ENOUGH : SAMPLE_MORE;
}

double sampling_reach(const struct sampling_rules *rules) {
    return 1 + rules->noise * REACH;
}
