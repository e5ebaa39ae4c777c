/* Finds a parameter that nothing uses. All its values would time the same code, and noise would
 * pick the winner. */
#pragma once

#include "model/problem/problem.h"
#include "spec/bundle/sources.h"
#include "spec/origins.h"

/* One that a header on the host might use goes into the document's "unused", for the host to judge.
 * With `notices`, as for a T1 problem, which was written for another tuner, none is refused. */
MUST_USE bool param_use_check(const struct sources *sources, const struct problem *problem,
                              const struct origins *origins, struct strings *notices,
                              struct error *err);
