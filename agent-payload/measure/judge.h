/* The one verdict on a launch, for every executor: it examines the reference, holds a config's
 * outputs against the answer, settles what is unsure on sparse inputs, and hands what is wrong to
 * dispute.h. docs/verification.md tells the whole. */
#pragma once

#include "measure/answers.h"

struct judge {
    struct answers answers;
    struct findings *findings; /* of the request at hand */
    struct holding held;       /* the latest check's */
};

enum check_depth {
    CHECK_FIRST, /* of a trial */
    CHECK_AGAIN  /* of one that has passed that: one launch, unless it is unsure */
};

/* Adds the times that can be trusted to `times`, unless that is NULL. If it is ok, the scene is {0}
 * again; with CHECK_AGAIN the outputs of that scene are then still in place. */
enum trial_status judge_check(struct judge *judge, struct contender *contender,
                              enum check_depth depth, struct samples *times);
/* The same for one scene, which stays. `held.answer` is NULL if it is not possible. */
enum trial_status judge_scene(struct judge *judge, struct contender *contender, struct scene scene,
                              struct samples *times);
/* Checks it on sparse inputs, given how it did in `held`. `*tells` is whether any could show a bug.
 */
enum trial_status judge_short_sums(struct judge *judge, struct contender *contender, bool *tells);
/* A kernel that keeps state in a __device__ variable is right alone, and wrong beside itself. */
enum trial_status judge_streams(struct judge *judge, struct contender *contender);
/* The names of the outputs that are not judged, or NULL. */
json_t *judge_unchecked(const struct judge *judge);
