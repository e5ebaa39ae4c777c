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

#include "model/config_table.h"

enum { MAX_PYTHON_CONFIGS = 20000 };

struct python_problem {
    struct config_table rows;
    bool is_program;
    bool is_open; /* reading a config adds its values to the parameters, even of a const problem */
    /* A program's files, only where spec_load() read them: all squeezed, and each one's outline. */
    struct buf text;
    json_t *outlines;
};

/* Appends Python source without its comments and white space. */
void python_squeeze(struct buf *into, const char *source);

static inline bool problem_is_program(const struct problem *problem) {
    return problem->python && problem->python->is_program;
}

static inline bool problem_is_open(const struct problem *problem) {
    return problem->python && problem->python->is_open;
}

/* What the functions of problem.h and identity.h do for such a problem. */
MUST_USE bool python_problem_read(struct problem *problem, struct error *err);
void python_problem_release(struct problem *problem);
json_t *python_config_to_json(const struct problem *problem, const struct config *config);
MUST_USE bool python_config_from_json(const struct problem *problem, const json_t *json,
                                      struct config *out);
json_t *python_identity(const struct problem *problem);
struct digest python_space_digest(const struct problem *problem);
struct digest python_verdict(const struct problem *problem);

/* A text that tells which configs a kernel's list held, in a few bytes each. */
json_t *python_listed(const struct problem *problem);
bool python_is_listed(const char *listed, const json_t *config);

/* Names the records of one kernel, toolchain and shape in a program's `known` blob. */
struct digest python_sheet_id(const char *hash, const json_t *toolchain, const json_t *shape);
