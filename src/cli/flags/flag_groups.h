/* The flags that several commands share. Each group fills the type that stands beside it:
 * {.group = spec_flags, .offset = offsetof(struct check_args, spec)}. */
#pragma once

#include "cli/command.h"
#include "cli/print/output.h"

extern const struct flag global_flags[];     /* struct global_args; every command has them */
extern const struct flag inventory_flags[];  /* const char *, the path for inventory_load() */
extern const struct flag spec_flags[];       /* struct spec_request */
extern const struct flag selection_flags[];  /* struct selection_request */
extern const struct flag search_flags[];     /* struct options */
extern const struct flag connection_flags[]; /* struct connection_args */
extern const struct flag run_flags[];        /* struct run_args */

/* The command's own struct follows this one in memory, so that one table covers both. */
struct global_args {
    _Alignas(max_align_t) const char *cache;
    struct output_mode mode;
    bool help;
};

/* That table, flat: the flags of `command`, which may be NULL, then the global ones. To be freed.
 */
struct flag *global_flags_with(const struct command *command);
