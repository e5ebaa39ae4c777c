#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const kind_names[] = {
    [ERROR_NONE] = "none",     [ERROR_USAGE] = "usage",     [ERROR_SPEC] = "spec",
    [ERROR_KERNEL] = "kernel", [ERROR_HOST] = "host",       [ERROR_TRANSIENT] = "transient",
    [ERROR_SYSTEM] = "system", [ERROR_MISSING] = "missing",
};

/* Formats through a copy, because the arguments may point into the error itself. What is too long
 * loses its middle, since the place comes first and the cause last. */
static void format_into(char *into, size_t size, const char *tail, const char *format,
                        va_list args) {
    static const char gap[] = " [...] ";
    AUTO_FREE char *head = xvprintf(format, args);
    AUTO_FREE char *text = xprintf("%s%s%s", head, tail ? ": " : "", tail ? tail : "");
    size_t length = strlen(text), end = size / 4;
    if (length < size)
        snprintf(into, size, "%s", text);
    else
        snprintf(into, size, "%.*s%s%s", (int)(size - end - sizeof gap), text, gap,
                 text + length - end);
}

void error_format(struct error *err, enum error_kind kind, const char *format, ...) {
    va_list args;
    va_start(args, format);
    format_into(err->message, sizeof err->message, NULL, format, args);
    va_end(args);
    err->kind = kind;
    err->hint[0] = '\0';
}

void error_format_errno(struct error *err, const char *format, ...) {
    int cause = errno;
    va_list args;
    va_start(args, format);
    format_into(err->message, sizeof err->message, strerror(cause), format, args);
    va_end(args);
    err->kind = ERROR_SYSTEM;
    err->hint[0] = '\0';
    errno = cause;
}

void error_format_context(struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    format_into(err->message, sizeof err->message, err->message, format, args);
    va_end(args);
}

void error_format_hint(struct error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    format_into(err->hint, sizeof err->hint, NULL, format, args);
    va_end(args);
}

const char *error_kind_name(enum error_kind kind) {
    return kind_names[kind];
}

enum error_kind error_kind_named(const char *name) {
    for (size_t kind = ERROR_USAGE; kind < ARRAY_LEN(kind_names); kind++)
        if (strcmp(name, kind_names[kind]) == 0)
            return kind;
    return ERROR_HOST;
}
