/* Reads Python's ways of writing a list of constants, without Python: literals, range(), list(),
 * `+`, and comprehensions. The items are tunectl's own expressions. */
#pragma once

#include "base/json.h"

/* Appends each item, as text, to the array `items`. */
MUST_USE bool pylist_read(const char *text, json_t *items, struct error *err);
/* Evaluates an expression whose names are the keys of `names`, each with a value as text. */
MUST_USE bool pylist_test(const char *text, const json_t *names, bool *truth, struct error *err);
