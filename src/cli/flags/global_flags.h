/* The flags that every command has. */
#pragma once

#include "cli/command.h"
#include "cli/print/output.h"

/* The command's own struct follows this one in memory, so that one table covers both. */
struct global_args {
    _Alignas(max_align_t) const char *cache;
    struct output_mode mode;
    bool help;
};

extern const struct flag global_flags[];

/* That one table, flat: the flags of `command`, which may be NULL, then these. The caller frees
 * it. */
struct flag *global_flags_with(const struct command *command);
