/* The outputs that a reference gave, and holding a config's outputs against them. */
#pragma once

#include "measure/workspace.h"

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
