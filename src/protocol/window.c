#include "protocol/window.h"

#include <ctype.h>
#include <string.h>

enum { DAY_S = 86400, WEEK_DAYS = 7, EVERY_DAY = 0x7f };
/* Clocks change on a quarter of an hour, and may skip a window in one week but not in two. */
enum { CLOCK_CHANGE_GRID_S = 900, HORIZON_S = 15 * DAY_S };

struct window_reader {
    const char *at;
    struct window window;
    unsigned days; /* named in this group so far */
    bool has_hours;
};

static bool skip(struct window_reader *reader, char wanted) {
    reader->at += strspn(reader->at, " \t");
    if (*reader->at != wanted)
        return false;
    reader->at++;
    reader->at += strspn(reader->at, " \t");
    return true;
}

static bool read_day(struct window_reader *reader, int *out) {
    static const char *const names[] = {"sunday",   "monday", "tuesday", "wednesday",
                                        "thursday", "friday", "saturday"};
    size_t length = 0;
    while (isalpha((unsigned char)reader->at[length]))
        length++;
    for (int day = 0; length >= 3 && day < WEEK_DAYS; day++) {
        if (strncasecmp(reader->at, names[day], length) == 0) {
            reader->at += length;
            *out = day;
            return true;
        }
    }
    return false;
}

static bool read_days(struct window_reader *reader) {
    int day = 0;
    if (!read_day(reader, &day))
        return false;
    int last = day;
    if (skip(reader, '-') && !read_day(reader, &last))
        return false;
    for (reader->days |= 1U << last; day != last; day = (day + 1) % WEEK_DAYS)
        reader->days |= 1U << day;
    return true;
}

/* HH:MM or HH:MM:SS, up to 24:00. */
static bool read_time(struct window_reader *reader, int *out_s) {
    int parts[3] = {0}, count = 0;
    do {
        size_t digits = strspn(reader->at, "0123456789");
        if (digits > 2 || digits < (count ? 2U : 1U))
            return false;
        parts[count++] = (int)strtol(reader->at, NULL, 10);
        reader->at += digits;
    } while (count < 3 && skip(reader, ':'));
    *out_s = parts[0] * 3600 + parts[1] * 60 + parts[2];
    return count > 1 && parts[1] < 60 && parts[2] < 60 && *out_s <= DAY_S;
}

static bool add_span(struct window_reader *reader, int from_s, int to_s) {
    if (reader->window.count == MAX_WINDOW_SPANS)
        return false;
    reader->window.spans[reader->window.count++] =
        (struct window_span){reader->days ? reader->days : EVERY_DAY, from_s, to_s};
    return true;
}

static bool read_hours(struct window_reader *reader) {
    int from_s = 0, to_s = 0;
    reader->has_hours = true;
    return read_time(reader, &from_s) && skip(reader, '-') && read_time(reader, &to_s) &&
           from_s != to_s && from_s < DAY_S && add_span(reader, from_s, to_s);
}

/* Days, then hours; either may be left out. */
static bool read_group(struct window_reader *reader) {
    reader->days = 0;
    reader->has_hours = false;
    reader->at += strspn(reader->at, " \t");
    while (isalpha((unsigned char)*reader->at)) {
        if (!read_days(reader))
            return false;
        skip(reader, ',');
    }
    for (bool more = true; more && isdigit((unsigned char)*reader->at);) {
        if (!read_hours(reader))
            return false;
        more = skip(reader, ',');
        if (!more && *reader->at && *reader->at != ';')
            return false; /* "22:00-06:00 Mon" must not open all of Monday */
    }
    return reader->has_hours || (reader->days && add_span(reader, 0, DAY_S));
}

bool window_parse(const char *text, struct window *out, struct error *err) {
    struct window_reader reader = {.at = text};
    bool read = true;
    while (text && read && (*reader.at || !reader.window.count)) {
        read = read_group(&reader);
        skip(&reader, ';');
    }
    if (read) {
        *out = reader.window;
        return true;
    }
    if (reader.window.count == MAX_WINDOW_SPANS)
        error_set(err, ERROR_USAGE, "a window has more than the limit of %d spans",
                  MAX_WINDOW_SPANS);
    else
        error_set(err, ERROR_USAGE, "'%.200s' is not a window", text);
    return error_hint(err, "write hours, days, or days before hours: 22:00-06:00, or "
                           "'Mon-Fri 22:00-06:00; Sat,Sun'");
}

static int second_of_day(const struct tm *local) {
    return local->tm_hour * 3600 + local->tm_min * 60 + MIN(local->tm_sec, 59);
}

static bool span_holds(const struct window_span *span, const struct tm *local) {
    int now_s = second_of_day(local);
    bool today = span->days >> local->tm_wday & 1;
    bool yesterday = span->days >> (local->tm_wday + WEEK_DAYS - 1) % WEEK_DAYS & 1;
    if (span->from_s < span->to_s)
        return today && now_s >= span->from_s && now_s < span->to_s;
    return (today && now_s >= span->from_s) || (yesterday && now_s < span->to_s);
}

bool windows_are_open(const struct window *windows, size_t count, time_t when) {
    for (const struct window *window = windows; window < windows + count; window++) {
        struct tm local;
        bool open = !window->count || !localtime_r(&when, &local);
        for (size_t i = 0; !open && i < window->count; i++)
            open = span_holds(&window->spans[i], &local);
        if (!open)
            return false;
    }
    return true;
}

/* To the next moment at which a span starts or the clock may change. */
static int step_from(const struct window *windows, size_t count, time_t when) {
    struct tm local = {0};
    localtime_r(&when, &local);
    int now_s = second_of_day(&local), step_s = CLOCK_CHANGE_GRID_S - now_s % CLOCK_CHANGE_GRID_S;
    for (const struct window *window = windows; window < windows + count; window++)
        for (size_t i = 0; i < window->count; i++)
            if (window->spans[i].from_s > now_s)
                step_s = MIN(step_s, window->spans[i].from_s - now_s);
    return step_s;
}

time_t windows_next_opening(const struct window *windows, size_t count, time_t when) {
    for (time_t at = when; at < when + HORIZON_S; at += step_from(windows, count, at))
        if (windows_are_open(windows, count, at))
            return at;
    return -1;
}
