/* The digest under which a source counts in a problem's hash. A change here makes every cache
 * miss. */
#pragma once

#include "base/sha256.h"

/* Blind to layout and comments, unless `by_line`. The text of a spec comment never counts. */
struct digest source_code_digest(const char *text, bool by_line);
