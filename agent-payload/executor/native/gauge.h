/* Measures what a time does not tell. Each call gives one sample of that objective's cost
 * (model/problem/objective.h), for a contender that has run. */
#pragma once

#include "executor/native/native.h"

/* May append to `complaint`, as bench_check() does; there is no cost then. */
MUST_USE bool gauge_sample(struct bench *bench, struct contender *contender,
                           enum objective_kind aim, double *cost, struct buf *complaint,
                           struct error *err);
