/* Finding out whether a kernel ignores part of its input. What skips work nearly always skips a
 * head or a tail, so the first and last element of each input are changed, one at a time, and the
 * kernel's outputs are held against its own from before. No reference is needed. */
#pragma once

#include "measure/answers.h"

/* The scene in which edges are changed: a sparse one if that is possible. */
enum trial_status probe_scene(struct answers *answers, struct contender *contender, bool nearby,
                              struct scene *out);
enum trial_status probe_edges(struct answers *answers, struct contender *contender, enum side side,
                              bool nearby, struct responses *out);
/* The reference's, which are kept with its answer. */
enum trial_status probe_reference(struct answers *answers, struct contender *contender,
                                  const struct responses **out);

/* Of the output that heeds the fewest edges. */
enum deafness { DEAF_TO_NONE, DEAF_TO_SOME, DEAF_TO_ALL };
enum deafness responses_deafness(const struct responses *responses);
/* An edge that clearly moves outputs of `other` which it leaves as they are in `own`; or -1. With
 * `wholly`, it must move none of `own` at all. */
int responses_find_ignored(const struct responses *own, const struct responses *other, bool wholly);
const char *edge_name(int edge); /* "the first element of an input" */
