/* --verify: a program's rules, as the `verify` of its document. */
#pragma once

#include "base/json.h"

/* Each of `typed` may hold several rules, between commas. Only the
 * running program can tell whether an argument of that name exists. */
MUST_USE bool program_rules_read(const struct strings *typed, json_t *verify, struct error *err);
