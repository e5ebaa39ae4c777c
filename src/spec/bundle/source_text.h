/* The text of a source, for what reads it without a compiler. The compiler gets the file itself, so
 * nothing is mended here that the user's own build would reject. Errors are ERROR_SPEC. */
#pragma once

#include "base/buf.h"
#include "model/problem/problem.h"

/* With LF line ends and no byte-order mark, since neither is part of the code's identity. */
MUST_USE bool source_text_read(const char *path, struct buf *into, struct error *err);
/* Refuses characters that cannot stand in code, such as a no-break space. Comments may hold any. */
MUST_USE bool source_text_check(const char *text, const char *path, enum language language,
                                struct error *err);
bool source_text_mentions(const char *text, const char *name); /* as a word of code */
/* What a source counts as in a problem's hash, so a change here makes every cache miss. Blind to
 * layout and comments, unless `by_line`. The text of a spec comment never counts. */
struct digest source_code_digest(const char *text, bool by_line);
