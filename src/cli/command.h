/* A command parses, calls and prints. main() parses its flags and hands them over. */
#pragma once

#include "base/listener.h"
#include "cli/flags/flags.h"

struct invocation {
    void *args; /* the command's own struct, filled from its flags */
    struct strings operands;
    const char *operand;  /* the first of them, or NULL */
    size_t dashes;        /* how many operands stood before "--" */
    struct strings typed; /* "NAME=VALUE" for each flag on the command line */
    const char *cache;    /* --cache, or NULL */
};

struct command {
    const char *name;
    /* As in the usage line, which completion and the count go by: "FILE", "[JOB]", "FILE..." */
    const char *operands;
    bool takes_command;  /* its operands are another program's line, flags and all, as in env(1) */
    const char *summary; /* one line */
    const char *details; /* a paragraph and examples for --help; may be NULL */
    const struct flag *flags;
    size_t args_bytes;
    enum exit_status (*run)(const struct invocation *call);
};

/* Every command, in the order of --help, then NULL. */
extern const struct command *const commands[];
const struct command *command_find(const char *name); /* or NULL */
size_t command_max_operands(const struct command *command);
