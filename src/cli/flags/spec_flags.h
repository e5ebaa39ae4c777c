/* The flags that every command which reads a spec shares. */
#pragma once

#include "cli/flags/flags.h"
#include "spec/spec.h"

/* A group over a struct spec_request: {.group = spec_flags, .offset = offsetof(args, spec)}. */
extern const struct flag spec_flags[];
