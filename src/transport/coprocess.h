/* A byte pipe to a program on this machine: a shell, the system's ssh, or a command prefix. */
#pragma once

#include "transport/transport.h"

struct coprocess;

/* What a program gets of this process's environment. None gets the remote cache's token. */
enum coprocess_inherits {
    INHERITS_ALL,
    INHERITS_NO_CLOUD_KEY, /* for one that runs kernels on this machine */
    INHERITS_NOTHING,
};

struct coprocess_command {
    const char *const *argv;
    const char *const *env; /* "NAME=VALUE" entries to add; may be NULL */
    enum coprocess_inherits inherits;
    const char *dir;    /* where to run, if that still exists; may be NULL */
    bool may_prompt;    /* it keeps the terminal, and ignores Ctrl-C instead of missing it */
    bool spare_helpers; /* its own children may outlive it, as a ControlMaster's proxy does */
};

/* Its stderr goes to `errors`, which it borrows. */
MUST_USE bool coprocess_new(const struct coprocess_command *command, struct buf *errors,
                            struct coprocess **out, struct error *err);
void coprocess_free(struct coprocess *process); /* ends it without waiting; NULL is fine */

/* Connecting until its first output, and closed once it has exited; never failed. */
enum transport_state coprocess_step(struct coprocess *process, struct buf *outgoing,
                                    struct buf *incoming);
size_t coprocess_watch(const struct coprocess *process, bool has_outgoing,
                       struct pollfd fds[TRANSPORT_MAX_FDS]);
double coprocess_deadline_ms(const struct coprocess *process);

bool coprocess_has_spoken(const struct coprocess *process);
int coprocess_status(const struct coprocess *process); /* as from waitpid(), once closed */

/* Keeps only the last few kilobytes of a command's stderr. */
void errors_trim(struct buf *errors);
