/* A failure as a value. Modules return it, callers add context, and only commands print it.
 * Each macro here gives false, so that failing is one statement. */
#pragma once

#include "base/base.h"

/* Decides retries and the exit status; nobody matches on text. */
enum error_kind {
    ERROR_NONE,
    ERROR_USAGE,     /* a flag, setting or inventory is wrong */
    ERROR_SPEC,      /* the spec is wrong, or does not fit its kernel */
    ERROR_KERNEL,    /* the user's code failed */
    ERROR_HOST,      /* a host is unfit, or refused us; trying again will not help */
    ERROR_TRANSIENT, /* a connection or a service failed; trying again may help */
    ERROR_SYSTEM,    /* a file or a process on this machine */
    ERROR_MISSING,   /* not in the cache */
};

struct error {
    enum error_kind kind;
    char message[2048]; /* what failed and why: lower case, no full stop, names in 'quotes' */
    char hint[512];     /* the remedy; may be empty */
};

#define error_set(err, kind, ...) (error_format(err, kind, __VA_ARGS__), error_failed())
/* ERROR_SYSTEM, with ": " and errno's text after the message. Keeps errno. */
#define error_errno(err, ...) (error_format_errno(err, __VA_ARGS__), error_failed())
/* Puts "CONTEXT: " before the message. */
#define error_wrap(err, ...) (error_format_context(err, __VA_ARGS__), error_failed())
#define error_hint(err, ...) (error_format_hint(err, __VA_ARGS__), error_failed())

/* Macros around this, rather than functions, let the compiler see the false. */
static inline bool error_failed(void) {
    return false;
}

void error_format(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
void error_format_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_format_context(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_format_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2);

const char *error_kind_name(enum error_kind kind);
enum error_kind error_kind_named(const char *name); /* ERROR_HOST for an unknown name */
