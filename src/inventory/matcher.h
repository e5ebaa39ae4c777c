/* Matching names against one term of a pattern: a shell wildcard, or ~REGEX in Python's syntax. */
#pragma once

#include "base/error.h"

#include <regex.h>

struct matcher {
    const char *wildcard; /* borrowed; NULL for a regular expression */
    regex_t regex;
};

MUST_USE bool matcher_init(struct matcher *matcher, const char *term, struct error *err);
void matcher_release(struct matcher *matcher); /* only after matcher_init() succeeded */
bool matcher_accepts(const struct matcher *matcher, const char *name);
