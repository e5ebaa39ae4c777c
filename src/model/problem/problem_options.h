/* All that a problem's configs may give a compiler, on any of its shapes, worked out without
 * walking the space. What cannot be evaluated is left out: building that config reports it. */
#pragma once

#include "model/problem/problem.h"

/* Each form that the flags take, as the keys of an object: words, a line each. A flag for which
 * `may_vary` (given its first word) is false keeps its first form. */
json_t *problem_flag_lists(const struct problem *problem, bool (*may_vary)(const char *word));
/* Adds each value of the parameters, `defines` and -D flags, as what would follow a #define. */
void problem_macros(const struct problem *problem, struct strings *into);
