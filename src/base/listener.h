/* How a module that prints nothing reaches the user. The commands pass `output_listener`. */
#pragma once

#include "base/json.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_NO_RESULT = 1,
    EXIT_USAGE = 2,
    EXIT_PARTIAL = 3,
    EXIT_NOT_CACHED = 4,
    EXIT_SLOWER = 5,
    EXIT_OUT_OF_DATE = 5,
    EXIT_SIGNALLED = 128, /* plus the signal's number */
    EXIT_INTERRUPTED = 130,
};

typedef void listener_line(const char *format, ...) PRINTF_LIKE(1);

struct listener {
    /* As the functions of these names in cli/print/output.h. */
    listener_line *summary, *progress, *detail, *caution, *warning;
    void (*event)(json_t *event);
    enum exit_status (*error)(const struct error *err);
    enum exit_status (*host_error)(const char *host, const struct error *err);

    bool (*can_prompt)(void);   /* for a password, or about a host's key */
    int (*catch_signals)(void); /* from now on; gives a descriptor that they make readable */
    int (*take_signal)(void);   /* the next that came, or 0 */
};
