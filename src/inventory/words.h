/* Splitting a line into words as Ansible does: a shell's quotes and backslashes, and no expansion.
 */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* With `comments`, an unquoted '#' ends the line, even within a word. */
MUST_USE bool words_split(const char *line, bool comments, struct strings *words,
                          struct error *err);
/* How many words that would give for the first line of `text`, with comments. It copies nothing. */
size_t words_count(const char *text);
