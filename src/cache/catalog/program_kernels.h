/* Which of the cache's Python kernels are a program's, as its files read today. */
#pragma once

#include "cache/history/history.h"

enum kernel_standing {
    KERNEL_FOREIGN,  /* not one of this program's */
    KERNEL_OUTDATED, /* it was, before an edit; `exec` may not serve it */
    KERNEL_CURRENT,
};

/* `identity` is the kernel's problem.json, and `history` that of a shape in `ledger`, without a
 * spec. */
enum kernel_standing program_kernel_standing(const struct problem *program, const json_t *identity,
                                             const struct ledger *ledger,
                                             const struct history *history);

/* The history_times() that a program is shown: those of the configs that it lists. A framework that
 * searches by itself tries far more. */
json_t *program_kernel_times(const struct history *history);
