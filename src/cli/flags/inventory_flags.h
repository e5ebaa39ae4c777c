/* The flag that every command which reads an inventory shares. */
#pragma once

#include "cli/flags/flags.h"

/* A group over a `const char *`, the path for inventory_load():
 * {.group = inventory_flags, .offset = offsetof(args, inventory)}. */
extern const struct flag inventory_flags[];
