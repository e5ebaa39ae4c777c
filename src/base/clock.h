#pragma once

#include <stdbool.h>

double clock_ms(void);     /* monotonic: for durations and deadlines */
double clock_unix_s(void); /* the wall clock: for records */
void clock_sleep_ms(double duration_ms);

/* Whether a time of the wall clock has yet to come, by more than sound clocks differ. */
bool clock_is_future(double at_s);
/* Orders such times from the earliest, but those from the future before all others: whatever bears
 * one was made no later than now, and may be of any age. */
int clock_compare(double a_s, double b_s);

/* poll(2)'s timeout for a deadline on clock_ms(). INFINITY is no deadline. */
int clock_timeout_until(double deadline_ms);
