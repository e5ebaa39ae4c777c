/* Everything that reaches the user. Results go to stdout and all else to stderr, with control codes
 * escaped, because hosts and files supply much of the text. */
#pragma once

#include "base/listener.h"

struct output_mode {
    bool json, quiet, verbose;
};
extern struct output_mode output_mode;
extern const struct listener output_listener;

/* Each adds the newline. */
void output_result(const char *format, ...) PRINTF_LIKE(1);   /* unless --json */
void output_summary(const char *format, ...) PRINTF_LIKE(1);  /* unless --json or -q */
void output_progress(const char *format, ...) PRINTF_LIKE(1); /* unless -q */
void output_detail(const char *format, ...) PRINTF_LIKE(1);   /* only with -v */
void output_caution(const char *format, ...) PRINTF_LIKE(1);  /* a warning, unless -q */
void output_warning(const char *format, ...) PRINTF_LIKE(1);
void output_warnings(const struct strings *warnings);
/* One flushed line, only with --json. Takes the reference. */
void output_event(json_t *event);
/* From now on `passes` sees each event, with or without --json, and says whether it is printed. */
void output_set_filter(bool (*passes)(void *, const json_t *), void *context);
void output_event_unfiltered(const json_t *event);

/* Each prints the error and its hint, and gives the exit status of its kind. The last two also
 * emit their event. */
enum exit_status output_error(const struct error *err);
enum exit_status output_failure(enum error_kind kind, const char *hint, const char *format, ...)
    PRINTF_LIKE(3);
enum exit_status output_spec_error(const char *file, const struct error *err);

/* The process's status: `status`, but not success if results were lost on their way to stdout. */
enum exit_status output_finish(enum exit_status status);

/* `erase` is called before anything is printed, so that a live display can get out of the way. */
void output_set_eraser(void (*erase)(void *), void *context);
