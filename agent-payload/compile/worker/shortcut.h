/* Within a worker: the faster ways to build (enum way). Whether they give the machine code of a
 * lone build is for family.c to establish. */
#pragma once

#include "compile/worker/unit_build.h"

struct shortcut;

/* For the family of `recipe`, prepared once in a worker's life. NULL if the file does not allow the
 * job's way. */
struct shortcut *shortcut_find(const struct unit_builder *builder, const json_t *recipe);
bool shortcut_is_heavy(const struct shortcut *shortcut); /* its headers take about a second */
/* Whether two recipes can be in one program: the same flags, and the same view of the headers. */
bool shortcut_can_join(const struct shortcut *shortcut, const json_t *recipe, const json_t *other);

struct attempt {
    json_t *outcomes; /* one for each recipe, or NULL if the program failed */
    bool *blamed;     /* for each recipe, whether an error was found in it */
    bool unfit;       /* it built, but not in a way that can be trusted */
};

void shortcut_build(struct shortcut *shortcut, const struct unit_builder *builder,
                    const json_t *recipes, struct attempt *out);
void attempt_release(struct attempt *attempt);

/* The processor time of a program without configs. */
double shortcut_time_fixed(struct shortcut *shortcut, const struct unit_builder *builder,
                           const json_t *recipe);
