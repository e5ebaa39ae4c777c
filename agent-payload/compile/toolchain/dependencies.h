/* The headers that a compiler itself says it has read. A toolchain's `headers` and `inputs` cover
 * those that the text of the sources leads to; this finds the rest, such as one that a host's
 * header names by a macro. Within a worker, whose working folder is the tree of sources. */
#pragma once

#include "compile/toolchain/compilation.h"

/* Call one before a compilation, and the other after it: that sets its `read`. */
void dependencies_begin(void);
void dependencies_end(struct compilation *compilation);

/* The file for NVRTC's stderr, where it lists a path on each line; the caller closes it. */
int dependencies_open_list(void);
/* What a worker that has died left in that file, such as the cause of its death. The caller frees
 * it. */
char *dependencies_read_list(const char *tree, pid_t worker);
