/* Within a worker: from recipes to outcomes, whose objects are in the store. */
#pragma once

#include "compile/toolchain/compilation.h"
#include "compile/worker/unit.h"
#include "compile/worker/worker.h"

struct builder {
    const struct worker_setup *setup;
    const json_t *job;
};

enum dialect builder_dialect(const struct builder *builder, const json_t *recipe);
/* Of the files in the working folder. */
void builder_survey(const struct builder *builder, const json_t *recipe,
                    struct include_survey *survey);

/* With all but `text` and `entries` filled in. */
struct compilation builder_compilation(const struct builder *builder, const json_t *recipe,
                                       const char *tree);
/* Also gives the processor time that it took. */
enum trial_status builder_compile(struct compilation *compilation, double *cpu_ms);
/* The outcome for the recipe whose entries start at `first` among the compilation's. Its "object"
 * and "compile_ms" are left to the caller. */
json_t *builder_describe(const struct compilation *compilation, const json_t *recipe, size_t first);
/* Stores the object. Gives NULL and its name, or the outcome of the failure. */
json_t *builder_keep(const struct builder *builder, const struct compilation *compilation,
                     char **name);

/* Builds the file as it is, as the user's own build would. */
json_t *builder_build_alone(const struct builder *builder, const json_t *recipe);
