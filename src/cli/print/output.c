#include "cli/print/output.h"

#include "base/text.h"
#include "cli/interrupts.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct output_mode output_mode;

static int stdout_errno;
static void (*eraser)(void *);
static void *eraser_context;
static bool (*filter)(void *, const json_t *);
static void *filter_context;

void output_set_eraser(void (*erase)(void *), void *context) {
    eraser = erase;
    eraser_context = context;
}

static void put(FILE *stream, const char *text) {
    if (eraser)
        eraser(eraser_context);
    if ((fputs(text, stream) < 0 || fflush(stream) < 0) && stream == stdout)
        stdout_errno = errno;
}

static void put_line(FILE *stream, const char *prefix, const char *text) {
    AUTO_BUF struct buf line = {0};
    buf_puts(&line, prefix);
    text_escape_terminal(&line, text, true);
    buf_putc(&line, '\n');
    put(stream, line.data);
}

#define DEFINE_PRINTER(name, is_shown, stream, prefix)                                             \
    void name(const char *format, ...) {                                                           \
        if (!(is_shown))                                                                           \
            return;                                                                                \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        AUTO_FREE char *text = xvprintf(format, args);                                             \
        va_end(args);                                                                              \
        put_line(stream, prefix, text);                                                            \
    }

DEFINE_PRINTER(output_result, !output_mode.json, stdout, "")
DEFINE_PRINTER(output_summary, !output_mode.json && !output_mode.quiet, stdout, "")
DEFINE_PRINTER(output_progress, !output_mode.quiet, stderr, "")
DEFINE_PRINTER(output_detail, output_mode.verbose, stderr, "")
DEFINE_PRINTER(output_caution, !output_mode.quiet, stderr, "tunectl: warning: ")
DEFINE_PRINTER(output_warning, true, stderr, "tunectl: warning: ")

void output_warnings(const struct strings *warnings) {
    for (size_t i = 0; i < warnings->count; i++)
        output_warning("%s", warnings->items[i]);
}

void output_set_filter(bool (*passes)(void *, const json_t *), void *context) {
    filter = passes;
    filter_context = context;
}

/* JSON lets DEL and the C1 controls stand as they are, and a terminal would obey them. */
static void escape_remaining_controls(struct buf *into, const char *json) {
    for (const unsigned char *at = (const unsigned char *)json; *at; at++) {
        bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += is_c1;
        if (is_c1 || *at == 0x7f)
            buf_printf(into, "\\u%04X", *at);
        else
            buf_putc(into, (char)*at);
    }
}

void output_event_unfiltered(const json_t *event) {
    if (!output_mode.json)
        return;
    AUTO_BUF struct buf json = {0}, line = {0};
    json_append_line(&json, event);
    escape_remaining_controls(&line, buf_text(&json));
    put(stdout, line.data);
}

void output_event(json_t *event) {
    if (!filter || filter(filter_context, event))
        output_event_unfiltered(event);
    json_decref(event);
}

enum exit_status output_error(const struct error *err) {
    put_line(stderr, "tunectl: ", err->message);
    if (err->hint[0])
        put_line(stderr, "  hint: ", err->hint);
    if (err->kind == ERROR_USAGE || err->kind == ERROR_SPEC)
        return EXIT_USAGE;
    return err->kind == ERROR_MISSING ? EXIT_NOT_CACHED : EXIT_NO_RESULT;
}

enum exit_status output_failure(enum error_kind kind, const char *hint, const char *format, ...) {
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvprintf(format, args);
    va_end(args);
    struct error err;
    error_set(&err, kind, "%s", message);
    error_hint(&err, "%s", hint);
    return output_error(&err);
}

enum exit_status output_finish(enum exit_status status) {
    if (fflush(stdout) < 0)
        stdout_errno = errno;
    if (!stdout_errno || stdout_errno == EPIPE) /* a reader such as `head` has had enough */
        return status;
    struct error err;
    errno = stdout_errno;
    error_format_errno(&err, "cannot write to stdout");
    output_error(&err);
    return status == EXIT_DONE ? EXIT_NO_RESULT : status;
}

static enum exit_status report(const char *name, const char *key, const char *subject,
                               const struct error *err) {
    output_event(json_pack("{ss so so so}", "event", name, key, json_text(subject), "message",
                           json_text(err->message), "hint", json_text(err->hint)));
    return output_error(err);
}

enum exit_status output_spec_error(const char *file, const struct error *err) {
    report("spec_error", "file", file, err);
    return EXIT_USAGE;
}

static enum exit_status output_host_error(const char *host, const struct error *err) {
    struct error named = *err;
    error_wrap(&named, "%s", host);
    return report("host_error", "host", host, &named);
}

static bool can_prompt(void) {
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

const struct listener output_listener = {output_summary,   output_progress,   output_detail,
                                         output_caution,   output_warning,    output_event,
                                         output_error,     output_host_error, can_prompt,
                                         interrupts_catch, interrupts_take};
