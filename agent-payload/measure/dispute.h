/* A config's outputs differ from the answer. This finds out what that means, by evidence alone. */
#pragma once

#include "measure/answers.h"

/* In this order, the first that holds decides:
 *
 *   1. The next launch is right, or an earlier one was.          The config is unsteady.
 *   2. It differs only as partial sums, order, ties or draws do. There is a remedy.
 *   3. The answer is a reference's, or the spec trusts it.       The config is wrong.
 *   4. The config leaves outputs out, gives NaNs or
 *      only zeros, differs from itself, or ignores input that
 *      moves the default's outputs.                              The config is wrong.
 *   5. The default leaves out the end of an output, or wholly
 *      ignores input that moves the config's.                    The default is wrong.
 *   6. Nothing tells.                                            The config is disputed.
 *
 * `output` is the one at fault. Gives TRIAL_WRONG_RESULT unless a launch fails. */
enum trial_status dispute_settle(struct answers *answers, struct contender *contender,
                                 const struct holding *holding, size_t output,
                                 struct findings *findings);
