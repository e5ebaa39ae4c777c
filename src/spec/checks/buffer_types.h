/* Holds the element type of each buffer against the pointer that the kernel declares for it. A
 * pointer has one size whatever it points to, so the compiled kernel does not tell. */
#pragma once

#include "model/problem/problem.h"
#include "spec/bundle/sources.h"
#include "spec/origins.h"

/* Refuses only what is wrong however the text is read: a type that is in doubt passes. */
MUST_USE bool buffer_types_check(const struct sources *sources, const struct problem *problem,
                                 const struct origins *origins, struct error *err);
