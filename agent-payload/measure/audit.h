/* The checks that a config passes before it is crowned, beyond those of each trial. */
#pragma once

#include "measure/judge.h"

/* Makes those of `checks` that are possible, and adds each that it passes to the findings. While
 * one runs, the watch names it. AUDIT_NEARBY comes in a request of its own, as its failure, even by
 * a crash, does not undo the others. */
enum trial_status audit_run(struct judge *judge, struct contender *contender, audit_checks checks);
