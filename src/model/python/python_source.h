/* Tells, without a Python, whether the code that a kernel depends on has changed.
 *
 * Only the running program can compute a kernel's key. But it can also name the top-level names of
 * its own files that the kernel depends on. The statements that may set those names are found here
 * by their words alone, and their digests are kept with the kernel's records as its `sources`:
 *
 *   {"files": [{"names": ["LIMIT", "scale"], "digest": "..."}], "attributes": "..."}
 *
 * "attributes" covers the lines of any file that set such a name from outside: `kernels.LIMIT = 2`.
 * Comments, layout, other statements and the files' places do not count. Indentation does. */
#pragma once

#include "base/json.h"

enum { MAX_PYTHON_FILE_BYTES = 64 << 20 };

/* A line for each logical line: a tab for each enclosing block, then its words with a space after
 * each. A string becomes its hash. The caller frees it. */
char *python_outline(const char *source);

/* The outline of each readable Python file of `paths`, an object of paths, under the same key. */
json_t *python_outlines(const json_t *paths);

/* `names` is an array for each key of `outlines`, in which "*" stands for all. */
json_t *python_sources(const json_t *names, const json_t *outlines);
bool python_sources_hold(const json_t *sources, const json_t *outlines);
