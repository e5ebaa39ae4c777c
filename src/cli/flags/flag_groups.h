/* The flags that several commands share. Each group fills the type that stands beside it:
 * {.group = spec_flags, .offset = offsetof(struct check_args, spec)}. */
#pragma once

#include "cli/flags/flags.h"

extern const struct flag inventory_flags[];  /* const char *, the path for inventory_load() */
extern const struct flag spec_flags[];       /* struct spec_request */
extern const struct flag selection_flags[];  /* struct selection_request */
extern const struct flag search_flags[];     /* struct options */
extern const struct flag connection_flags[]; /* struct connection_args */
extern const struct flag run_flags[];        /* struct run_args */
