/* Finds the Python that runs a user's program on this host. */
#pragma once

#include "protocol/order.h"

/* Takes `tunectl_python`; else the first Python on PATH or in a usual place that has a framework
 * which the shim has an adapter for, preferring one that has Triton and Helion. The caller frees
 * both. */
MUST_USE bool interpreter_find(const struct limits *limits, char **path, json_t **toolchain,
                               struct error *err);
