/* Matching names against one term of a pattern: a shell wildcard, or ~REGEX. Ansible's regular
 * expressions are Python's, which PCRE2 reads alike. */
#pragma once

#include "base/error.h"

struct matcher;

/* Borrows `term`. */
MUST_USE bool matcher_new(const char *term, struct matcher **out, struct error *err);
void matcher_free(struct matcher *matcher);
DEFINE_SCOPED(matcher);

/* Fails if a regular expression takes too many steps to decide. */
MUST_USE bool matcher_test(const struct matcher *matcher, const char *name, bool *matches,
                           struct error *err);
