/* Ranges in host names: "node[01:16]", "rack-[a:f]", "n[0:30:2]". */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Fills the empty `names` with all that `pattern` stands for, up to `limit` of them. */
MUST_USE bool range_expand(const char *pattern, size_t limit, struct strings *names,
                           struct error *err);
