/* Finds the Python that runs a user's program on this host. */
#pragma once

#include "base/json.h"

/* Takes `tunectl_python` from an order's `limits`; else the first Python on PATH or in a usual
 * place that has Triton, preferring one with Helion. Gives {"path", "toolchain"}. */
MUST_USE bool interpreter_find(const json_t *limits, json_t **out, struct error *err);
