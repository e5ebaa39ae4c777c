/* Finds where a source would #define or #undef a name that the spec sets. The compiler would only
 * warn, and every config would then time the same code. */
#pragma once

#include "spec/bundle/sources.h"

struct macro_names {
    struct strings tuned;   /* no source may change these */
    struct strings defined; /* known to be macros before the source starts */
};

/* Reads the source `index` and its headers, but for branches that cannot be compiled. */
MUST_USE bool macros_check(const struct sources *sources, size_t index,
                           const struct macro_names *names, struct error *err);
