/* Reading a buffer's elements on the host, and naming them. `how` is from workspace_inspection().
 */
#pragma once

#include "executor/native/workspace.h"
#include "measure/tolerance.h"

struct total {
    double real, magnitude;
    uint64_t integer;
};

/* In one order, so that every device gives the same. */
MUST_USE bool elements_add_up(const struct platform *platform, const struct inspection *how,
                              struct total *total, struct error *err);
MUST_USE bool elements_compare_sums(const struct platform *platform, const struct inspection *how,
                                    const struct total *expected, const char *name,
                                    struct buf *complaint, struct error *err);
/* The `scale` of tolerance_for(); with `how->on_change`, that of their change. */
MUST_USE bool elements_measure_scale(const struct platform *platform, const struct inspection *how,
                                     double *scale, struct error *err);
void elements_name(struct buf *into, const struct plan_buffer *buffer, uint64_t index);
void elements_format(struct buf *into, const struct inspection *how, uint64_t bits);
