/* The outputs that a reference gave, and holding a config's outputs against them. */
#pragma once

#include "executor/native/workspace.h"
#include "measure/tolerance.h"

struct answer;

/* Copies the outputs that lie in the workspace. Fails with ERROR_KERNEL if they show nothing. */
MUST_USE bool answer_capture(const struct workspace *workspace, const struct plan *plan,
                             struct answer **out, struct error *err);
void answer_free(struct answer *answer);

/* Appends a sentence to `complaint` if the workspace's outputs are wrong. Sets `*damaged` if a
 * stray write reached the answer itself, which is then of no further use. */
MUST_USE bool answer_compare(const struct answer *answer, const struct workspace *workspace,
                             const struct plan *plan, struct buf *complaint, bool *damaged,
                             struct error *err);

bool answer_covers(const struct plan *plan, size_t buffer);

/* The parts of that which a fingerprint shares. `how` is from workspace_inspection(). */
struct total {
    double real, magnitude;
    uint64_t integer;
};

MUST_USE bool answer_add_up(const struct platform *platform, const struct inspection *how,
                            struct total *total, struct error *err);
MUST_USE bool answer_compare_sums(const struct platform *platform, const struct inspection *how,
                                  const struct total *expected, const char *name,
                                  struct buf *complaint, struct error *err);
/* The `scale` of tolerance_for(). */
MUST_USE bool answer_measure_scale(const struct platform *platform, const struct inspection *how,
                                   double *scale, struct error *err);
void answer_name_element(struct buf *into, const struct plan_buffer *buffer, uint64_t index);
void answer_format_element(struct buf *into, const struct inspection *how, uint64_t bits);
