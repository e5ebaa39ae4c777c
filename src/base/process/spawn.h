/* Starting a process: another program, or a function of this one. Nothing else calls fork().
 *
 *     struct spawn gcc = {.argv = argv, .output = SPAWN_PIPE, .errors = SPAWN_AS_OUTPUT};
 *     if (!spawn_program(&gcc, err))
 *         return false;
 *     while (buf_read(&log, gcc.output) > 0) {}
 *     fd_close(&gcc.output);
 *     int status = spawn_wait(gcc.pid);
 *
 * The process starts with default signal handling and, unless detached, dies with its parent.
 * base/process/process.h runs a program to its end, and base/process/child.h talks to a worker. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

enum spawn_group {
    SPAWN_SAME_GROUP,  /* it keeps the terminal, and ends with this process's group */
    SPAWN_OWN_GROUP,   /* kill(-pid) reaches its children too */
    SPAWN_OWN_SESSION, /* the same, and it has no terminal */
    SPAWN_DETACHED,    /* it outlives this process, and is nobody's to signal or wait for */
};

/* A standard stream is one of these, or a descriptor that the process gets a copy of. */
enum {
    SPAWN_INHERIT = 0,
    SPAWN_NOTHING = -1,   /* /dev/null */
    SPAWN_PIPE = -2,      /* the start puts the other end in its place, for the caller to close */
    SPAWN_AS_OUTPUT = -3, /* for `errors` */
};

struct spawn {
    const char *const *argv;
    const char *program;    /* looked up on PATH; NULL for argv[0] */
    const char *const *env; /* in order, "NAME=VALUE" sets and "NAME" removes; may be NULL */
    const char *dir;        /* may be NULL */
    double cpu_limit_s;     /* 0 for none */
    int program_fd;         /* an open file to run in place of `program`, unless 0 */
    int input, output, errors;
    int passed_fds[2]; /* it inherits these under the same numbers, unless 0 */
    enum spawn_group group;
    bool closes_files;     /* it inherits no others, even if they are not close-on-exec */
    bool clears_env;       /* before `env` applies */
    bool ignores_keyboard; /* SIGINT and SIGQUIT */

    pid_t pid; /* once started; 0 if detached */
};

/* Returns once the program runs. A failure leaves no process and no pipe, and keeps errno. */
MUST_USE bool spawn_program(struct spawn *spawn, struct error *err);
/* Runs `body` in a copy of this process, which then exits. It always `closes_files`. */
MUST_USE bool spawn_function(struct spawn *spawn, void (*body)(void *), void *context,
                             struct error *err);
int spawn_wait(pid_t pid); /* gives its waitpid() status */

/* A file in memory that holds these bytes, as an `input` or a `program_fd`; or -1, with errno. */
int spawn_memory_file(const char *name, const void *bytes, size_t length);
/* No program that this process starts gets the files that are open now, stdio aside. */
void spawn_withhold_open_files(void);
