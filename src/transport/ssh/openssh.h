/* The system's ssh: its command lines, and what its last words mean. */
#pragma once

#include "transport/coprocess.h"
#include "transport/ssh/ssh_target.h"

enum openssh_mode {
    OPENSSH_RESOLVE,    /* `ssh -G`: prints the options, and connects nowhere */
    OPENSSH_UNATTENDED, /* without a terminal */
    OPENSSH_VERBOSE,    /* the same with -v, the only way in which it shows an unknown key */
    OPENSSH_PROMPTING,  /* on the terminal, which the caller has claimed */
};

struct openssh_call {
    const char *program;
    const struct ssh_request *request;
    const char *command;
    bool may_share;   /* it may become a ControlMaster */
    double timeout_s; /* 0 leaves ConnectTimeout to the options */
};

MUST_USE bool openssh_start(const struct openssh_call *call, enum openssh_mode mode,
                            struct buf *errors, struct coprocess **out, struct error *err);

enum openssh_failure { OPENSSH_DENIED, OPENSSH_UNKNOWN_KEY, OPENSSH_OTHER };

/* Sets `err` from the exit status and stderr of an ssh that gave up before the command said
 * anything. */
enum openssh_failure openssh_explain(const struct ssh_target *target, int status,
                                     const char *errors, struct error *err);
char *openssh_last_words(const char *errors); /* on one line; the caller frees it */
