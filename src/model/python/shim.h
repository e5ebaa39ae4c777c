/* The Python package that hooks into frameworks (python/). Both programs carry it. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Writes it under `parent`, unless it is there, and gives the PYTHONPATH that loads it. */
MUST_USE bool shim_install(const char *parent, char **python_path, struct error *err);
/* The same, and sets that variable for the programs that this process starts. */
MUST_USE bool shim_load_in_children(const char *parent, struct error *err);
/* Adds the frameworks that it has an adapter for, each by the name of its module, in order.
 * That of cuda__tile.py is "cuda.tile". */
void shim_list_adapters(struct strings *names);
