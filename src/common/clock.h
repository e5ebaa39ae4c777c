#pragma once

double clock_ms(void);     /* monotonic: for durations and deadlines */
double clock_unix_s(void); /* the wall clock: for records */
void clock_sleep_ms(double duration_ms);

/* poll(2)'s timeout for a deadline on clock_ms(). INFINITY is no deadline. */
int clock_timeout_until(double deadline_ms);
