/* The hours of the week in which a job may work, such as "Mon-Fri 22:00-06:00; Sat,Sun".
 * They follow the local clock, through its changes. */
#pragma once

#include "base/error.h"

#include <time.h>

enum { MAX_WINDOW_SPANS = 32 };

struct window_span {
    unsigned days;    /* on which it starts; bit 0 is Sunday */
    int from_s, to_s; /* after midnight; it runs into the next day if `to_s` is the lesser */
};

/* {0} is always open. */
struct window {
    struct window_span spans[MAX_WINDOW_SPANS];
    size_t count;
};

/* A NULL `text` is always open. Fails with ERROR_USAGE. */
MUST_USE bool window_parse(const char *text, struct window *out, struct error *err);

/* Whether all of `count` windows are open at that time. */
bool windows_are_open(const struct window *windows, size_t count, time_t when);
/* The first time from `when` on at which they are, or -1 if they never are. */
time_t windows_next_opening(const struct window *windows, size_t count, time_t when);
