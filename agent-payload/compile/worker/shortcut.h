/* Within a worker: the build modes that are faster than MODE_ALONE. Whether they give the machine
 * code of a lone build is for the pool to establish; see pool/pool_parts.h. */
#pragma once

#include "compile/worker/unit_build.h"

struct shortcut;

/* For the batch's units, prepared once in a worker's life. NULL if the file does not allow the
 * batch's mode. */
struct shortcut *shortcut_find(const struct worker_task *task);
bool shortcut_is_heavy(const struct shortcut *shortcut); /* its headers take about a second */
/* Whether two units can be in one compile: the same flags, and the same view of the headers. */
bool shortcut_can_join(const struct shortcut *shortcut, const struct unit_request *request,
                       const struct unit_request *other);

enum shortcut_end {
    SHORTCUT_BUILT,  /* and each unit has had its reply */
    SHORTCUT_FAILED, /* `blamed` says for each unit whether an error was found in it */
    SHORTCUT_UNFIT,  /* it compiled, but to code that cannot be trusted */
};

/* Compiles the batch's units with these indexes as one text. */
enum shortcut_end shortcut_build(struct shortcut *shortcut, const struct worker_task *task,
                                 const size_t *units, size_t count, bool *blamed);
/* The processor time of a compile without configs. */
double shortcut_time_fixed(struct shortcut *shortcut, const struct worker_task *task,
                           const struct unit_request *request);
