/* How alike two shapes are. */
#pragma once

#include "base/json.h"

/* 0 for equal shapes. A size adds |log2| of its ratio; a token that differs, or a variable that
 * only one has, adds SHAPE_MISMATCH. */
enum { SHAPE_MISMATCH = 1000 };
double shape_distance(const json_t *a, const json_t *b);
