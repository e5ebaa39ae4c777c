/* Running another program to its end, by argv and never through a shell. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/text.h"

struct process {
    const char *const *argv; /* argv[0] is looked up on PATH */
    const char *const *env;  /* "NAME=VALUE" entries to add; may be NULL */
    const char *dir;         /* may be NULL */
    const char *input;       /* for its stdin; may be NULL */
    double timeout_s;        /* required */
    const int *stop_fd;      /* it is killed once that is readable; may be NULL */
    size_t limit_bytes;      /* on its output; 0 is 64 MiB */

    struct buf out, errors; /* its stdout and stderr */
    int status;             /* as from waitpid() */
};

#define AUTO_PROCESS __attribute__((cleanup(process_release)))

/* Fails if the program cannot start or passes a limit; then it is killed with its children.
 * A program that ran and failed is no error here: see `status`. It has no terminal. */
MUST_USE bool process_run(struct process *process, struct error *err);
void process_release(struct process *process);

/* The program `name` on PATH, or NULL. The caller frees it. */
char *process_find(const char *name);
/* A waitpid() status in words: "exit status 1", "SIGSEGV". */
struct short_text process_describe(int status);
