/* Within a worker: from a batch's units to their results, whose objects are in the store. */
#pragma once

#include "compile/toolchain/compilation.h"
#include "compile/worker/batch_message.h"
#include "compile/worker/source_set.h"
#include "compile/worker/unit.h"
#include "compile/worker/worker.h"

struct worker_task {
    const struct worker_setup *setup;
    struct channel *channel;
    struct batch_request batch;
};

/* Builds the file as it is, as the user's own build would, and replies. True if it compiled. */
bool unit_build_alone(const struct worker_task *task, size_t unit);

/* The steps of that, which shortcuts take too. */

MUST_USE bool unit_build_read_sources(const struct worker_task *task, struct source_set *sources,
                                      struct error *err);
/* Of the files in the working folder. */
void unit_build_survey(const struct worker_task *task, const struct unit_request *request,
                       struct include_survey *survey);
/* With all but `text` and `entries` filled in. */
struct compilation unit_build_compilation(const struct worker_task *task,
                                          const struct unit_request *request, const char *tree);
/* Also adds the processor time that it took. */
enum trial_status unit_build_compile(struct compilation *compilation, double *cpu_ms);
/* Adds the request's entries, which start at `first` among the compilation's, to the result. Gives
 * the first that has no machine code, or NULL. */
const char *unit_build_describe(const struct compilation *compilation,
                                const struct unit_request *request, size_t first,
                                struct unit_result *result);
/* Gives the object's name in the store, which the caller frees. */
MUST_USE bool unit_build_keep(const struct worker_task *task, const struct compilation *compilation,
                              char **name, struct error *err);
/* Stores the result, and sends it to the pool. */
void unit_build_reply(const struct worker_task *task, size_t unit,
                      const struct unit_result *result);
