/* Integer inputs that the spec gives no fill. They get small random numbers, which is rarely what
 * offsets, lengths or indexes hold, and a kernel may then do next to no work. */
#pragma once

#include "model/problem/problem.h"

json_t *unfilled_inputs(const struct point *point); /* an array of their names */
/* A sentence that says what they get; the caller frees it. NULL if `names` has none. */
char *unfilled_notice(const char *kernel, const json_t *names);
