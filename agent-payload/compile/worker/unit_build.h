/* Within a worker: from recipes to outcomes, whose objects are in the store. */
#pragma once

#include "compile/toolchain/compilation.h"
#include "compile/worker/unit.h"
#include "compile/worker/worker.h"

struct unit_builder {
    const struct worker_setup *setup;
    const json_t *job;
};

enum dialect unit_build_dialect(const struct unit_builder *builder, const json_t *recipe);
/* Of the files in the working folder. */
void unit_build_survey(const struct unit_builder *builder, const json_t *recipe,
                       struct include_survey *survey);

/* With all but `text` and `entries` filled in. */
struct compilation unit_build_compilation(const struct unit_builder *builder, const json_t *recipe,
                                          const char *tree);
/* Also gives the processor time that it took. */
enum trial_status unit_build_compile(struct compilation *compilation, double *cpu_ms);
/* The outcome for the recipe whose entries start at `first` among the compilation's. Its "object"
 * and "compile_ms" are left to the caller. */
json_t *unit_build_describe(const struct compilation *compilation, const json_t *recipe,
                            size_t first);
/* Stores the object. Gives NULL and its name, or the outcome of the failure. */
json_t *unit_build_keep(const struct unit_builder *builder, const struct compilation *compilation,
                        char **name);

/* Builds the file as it is, as the user's own build would. */
json_t *unit_build_build_alone(const struct unit_builder *builder, const json_t *recipe);
