#include "cli/print/progress.h"

#include "base/clock.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_MS 100.0
enum { MAX_NAME_COLUMNS = 24, MIN_BAR_COLUMNS = 6, MAX_BAR_COLUMNS = 24, MAX_LINES = 24 };

static const char *const activity_names[] = {
    [HOST_CONNECTING] = "connecting", [HOST_RECONNECTING] = "reconnecting",
    [HOST_STARTING] = "starting",     [HOST_SEARCHING] = "searching",
    [HOST_RACING] = "racing",         [HOST_IDLE] = "idle",
    [HOST_FAILED] = "failed",         [HOST_WAITING] = "waiting",
};

/* A line that stops growing at the screen's edge: one that wrapped could not be erased. */
struct screen_line {
    struct buf *into;
    const struct screen *screen;
    size_t used;
};

struct column_widths {
    size_t name, bar, counts;
};

static void put_cells(struct screen_line *line, const char *cell, size_t count) {
    for (; count && line->used + 1 < line->screen->columns; count--, line->used++)
        buf_puts(line->into, cell);
}

/* Pads or cuts `text` to `columns`; 0 is as it comes. Characters beyond ASCII, whose width is the
 * terminal's secret, count double. */
static void put_text(struct screen_line *line, const char *text, size_t columns) {
    AUTO_BUF struct buf safe = {0};
    text_escape_terminal(&safe, text, false);
    size_t start = line->used, end = line->screen->columns - 1;
    if (columns)
        end = MIN(end, start + columns);
    for (size_t at = 0; at < safe.length;) {
        size_t bytes = MAX(text_utf8_length(safe.data + at, safe.length - at), 1);
        size_t width = bytes > 2 ? 2 : 1;
        if (line->used + width > end)
            break;
        buf_append(line->into, safe.data + at, bytes);
        line->used += width;
        at += bytes;
    }
    if (columns)
        put_cells(line, " ", start + columns - line->used);
}

static void put_style(struct screen_line *line, const char *code) {
    if (line->screen->colour)
        buf_printf(line->into, "\033[%sm", code);
}

static void put_bar(struct screen_line *line, const struct host_progress *host, size_t columns) {
    double fraction = host->total > 0 ? fmin(host->done / host->total, 1) : 0;
    size_t full = (size_t)(fraction * (double)columns);
    put_style(line, host->activity == HOST_FAILED ? "31" : "32");
    put_cells(line, line->screen->unicode ? "█" : "#", full);
    put_style(line, "0;2");
    put_cells(line, line->screen->unicode ? "░" : "-", columns - full);
    put_style(line, "0");
}

static struct short_text counts_of(const struct host_progress *host) {
    struct short_text counts = {""};
    if (host->total > 0)
        snprintf(counts.text, sizeof counts.text, host->total < 1e9 ? "%.0f/%.0f" : "%.0f/%.1e",
                 host->done, host->total);
    return counts;
}

static void describe(struct buf *into, const struct host_progress *host) {
    if (isfinite(host->best_ms))
        buf_printf(into, "  best %s", text_of_ms(host->best_ms).text);
    if (host->wait)
        buf_printf(into, "  waiting for %s", host->wait);
    else if (host->activity != HOST_SEARCHING)
        buf_printf(into, "  %s", activity_names[host->activity]);
    else if (isfinite(host->left_s))
        buf_printf(into, "  %s left", text_of_seconds(ceil(host->left_s)).text);
    if (host->kernel)
        buf_printf(into, "  %s ", host->kernel);
    if (host->shape)
        assignments_format(into, host->shape);
}

static void render_host(struct buf *into, const struct host_progress *host,
                        const struct column_widths *layout, const struct screen *screen) {
    struct screen_line line = {into, screen};
    put_style(&line, "1");
    put_text(&line, host->host, layout->name);
    put_style(&line, "0");
    put_cells(&line, " ", 1);
    put_bar(&line, host, layout->bar);
    struct short_text counts = counts_of(host);
    put_cells(&line, " ", 1 + layout->counts - strlen(counts.text));
    put_text(&line, counts.text, 0);
    AUTO_BUF struct buf rest = {0};
    describe(&rest, host);
    put_text(&line, buf_text(&rest), 0);
    buf_putc(into, '\n');
}

/* One line for all hosts, where there is no room for each. */
static void render_total(struct buf *into, const struct host_progress *hosts, size_t count,
                         const struct screen *screen) {
    size_t doing[ARRAY_LEN(activity_names)] = {0};
    struct host_progress total = {.left_s = NAN};
    for (size_t i = 0; i < count; i++) {
        doing[hosts[i].activity]++;
        total.done += hosts[i].done;
        total.total += hosts[i].total;
        total.left_s = fmax(total.left_s, hosts[i].left_s);
    }
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "all %zu hosts: %s", count, counts_of(&total).text);
    if (isfinite(total.left_s))
        buf_printf(&text, "  %s left", text_of_seconds(ceil(total.left_s)).text);
    for (size_t i = 0; i < ARRAY_LEN(doing); i++)
        if (doing[i])
            buf_printf(&text, "  %zu %s", doing[i], activity_names[i]);
    put_text(&(struct screen_line){into, screen}, buf_text(&text), 0);
    buf_putc(into, '\n');
}

static struct column_widths layout_for(const struct host_progress *hosts, size_t count,
                                       size_t columns) {
    struct column_widths layout = {.name = 1};
    for (size_t i = 0; i < count; i++) {
        layout.name = MAX(layout.name, strlen(hosts[i].host));
        layout.counts = MAX(layout.counts, strlen(counts_of(&hosts[i]).text));
    }
    layout.name = MIN(layout.name, MIN(MAX_NAME_COLUMNS, MAX(columns / 5, 1)));
    layout.bar = MIN(MAX(columns / 5, MIN_BAR_COLUMNS), MAX_BAR_COLUMNS);
    return layout;
}

static bool is_at_rest(const struct host_progress *host) {
    return host->activity == HOST_IDLE || host->activity == HOST_FAILED;
}

size_t progress_render(struct buf *into, const struct host_progress *hosts, size_t count,
                       const struct screen *screen) {
    struct column_widths layout = layout_for(hosts, count, screen->columns);
    size_t room = MIN(MAX(screen->rows, 3) - 2, MAX_LINES), lines = 0;
    bool crowded = count > room;
    for (size_t i = 0; i < count && lines + crowded < room; i++) {
        if (crowded && is_at_rest(&hosts[i]))
            continue;
        render_host(into, &hosts[i], &layout, screen);
        lines++;
    }
    if (crowded)
        render_total(into, hosts, count, screen);
    return lines + crowded;
}

static bool speaks_utf8(void) {
    const char *locale = getenv_or("LC_ALL", getenv_or("LC_CTYPE", getenv_or("LANG", "")));
    return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
}

static struct screen screen_now(void) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return (struct screen){size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24,
                           !getenv_or("NO_COLOR", NULL), speaks_utf8()};
}

bool progress_is_possible(void) {
    if (!isatty(STDERR_FILENO) || text_equal(getenv_or("TERM", "dumb"), "dumb"))
        return false;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground < 0 || foreground == getpgrp();
}

static void add_erasure(struct buf *into, struct progress *progress) {
    if (progress->lines)
        buf_printf(into, "\r\033[%zuA\033[J", progress->lines);
    progress->lines = 0;
}

void progress_erase(void *progress) {
    AUTO_BUF struct buf codes = {0};
    add_erasure(&codes, progress);
    fputs(buf_text(&codes), stderr);
}

void progress_draw(struct progress *progress, const struct job *job) {
    if (clock_ms() < progress->drawn_at_ms + REDRAW_MS)
        return;
    progress->drawn_at_ms = clock_ms();
    if (!progress_is_possible() || transport_is_prompting()) {
        progress->lines = 0; /* a shell or a prompt has the screen now */
        return;
    }
    size_t count = 0;
    AUTO_FREE struct host_progress *hosts = job_progress(job, &count);
    struct screen screen = screen_now();
    AUTO_BUF struct buf text = {0};
    add_erasure(&text, progress);
    progress->lines = progress_render(&text, hosts, count, &screen);
    fputs(buf_text(&text), stderr);
}
