/* The problems of the language "python", which have no spec. There are two kinds of document.
 *
 * A *program* is what the user names. It has no parameters:
 *   "kernel" (its file's name), "source", "files"   as in problem.h
 *   "folder", "argv"   where it runs, and its arguments
 *   "only"             from --kernel; may be absent
 *   "verify"           from --verify: {"off", "rtol", "atol", "ignore"}, each optional
 *
 * A *kernel* is what a host finds as it runs one: an autotuned function on one tuning key.
 *   "kernel", "toolchain", "shape", "verify"
 *   "text"      its source, as python_squeeze() gives it
 *   "code"      a digest of that and of all that it calls
 *   "columns"   the names of its parameters
 *   "rows"      its configs, each a list of scalars; null where a config lacks the parameter
 *   "open"      true if the framework makes up configs as it searches; "rows" is then the default
 *
 * A kernel's records also have "sources" (python_source.h), and its results "listed".
 */
#pragma once

#include "model/problem/problem.h"

enum { MAX_PYTHON_CONFIGS = 20000 };

/* A program's files, where spec_load() read them: all squeezed, and each one's outline. */
struct program_text {
    struct buf squeezed;
    json_t *outlines;
};

/* Appends Python source without its comments and white space. */
void python_squeeze(struct buf *into, const char *source);

/* A text that tells which configs a kernel's list held, in a few bytes each. */
json_t *python_listed(const struct problem *problem);
bool python_is_listed(const char *listed, const json_t *config);

/* Names the records of one kernel, toolchain and shape in a program's `known` blob. */
struct digest python_records_id(const char *hash, const json_t *toolchain, const json_t *shape);
