/* OpenSSH's patterns, in which only '*' and '?' are special. */
#pragma once

#include "base/strings.h"

/* Whether one of `patterns` matches `text`, and none of those that start with '!'. */
bool wildcards_match(const struct strings *patterns, const char *text);
bool wildcard_list_matches(const char *comma_separated, const char *text);

char *wildcard_lower(char *text); /* in place: host names match in lower case */
