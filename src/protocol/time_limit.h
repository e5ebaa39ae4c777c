/* Holding today's time of a config against its baseline's. Noise never counts in a kernel's favour:
 * a time that the error bars leave on both sides of the limit is undecided. Plain arithmetic. */
#pragma once

#include "base/json.h"

struct time_limit {
    double time_ms;            /* the baseline's */
    double below_ms, above_ms; /* how far from that its true time may have been */
    double fraction;           /* by how much today's may exceed it */
};

enum time_verdict { TIME_HOLDS, TIME_UNDECIDED, TIME_SLOWER };

/* The least that a raced time may truly have been. The last two times may be 0 or NAN. */
double time_least_ms(double time_ms, double error_ms, double fastest_ms, bool disturbed);
/* From a winner of the baseline: `time_ms`, and any `error_ms`, `fastest_ms` and `disturbed`. */
struct time_limit time_limit_of(const json_t *winner, double fraction);
enum time_verdict time_limit_judge(const struct time_limit *limit, double time_ms, double error_ms);
