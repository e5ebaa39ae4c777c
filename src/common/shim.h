/* The Python package that hooks into Triton and Helion (agent-payload/backend/python/). Both
 * programs carry it: a host tunes through it, and `tunectl exec` hands winners back through it. */
#pragma once

#include "common/error.h"

/* Writes it into a folder under `parent`, named by its content, unless it is there already. Then
 * gives the PYTHONPATH with which any Python loads it at start-up. The caller frees that. */
MUST_USE bool shim_install(const char *parent, char **python_path, struct error *err);
