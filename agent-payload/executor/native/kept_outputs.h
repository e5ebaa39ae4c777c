/* Copies of the outputs that lie in a workspace, and the numbers of measure/outputs.h about them.
 */
#pragma once

#include "executor/native/workspace.h"

struct kept_outputs;

static inline bool buffer_is_output(const struct plan_buffer *buffer) {
    return buffer->role == ROLE_OUT || buffer->role == ROLE_INOUT;
}

MUST_USE bool outputs_survey(const struct workspace *workspace, const struct plan *plan,
                             bool wants_scales, struct outputs *out, struct error *err);
MUST_USE bool outputs_keep(const struct workspace *workspace, const struct plan *plan,
                           struct kept_outputs **out, struct error *err);
void kept_outputs_free(struct kept_outputs *kept); /* NULL is fine */

/* Sets `*damaged` if a stray write has reached the copies, which are then of no further use. */
MUST_USE bool outputs_compare(struct kept_outputs *kept, const struct workspace *workspace,
                              const struct plan *plan, const struct yardstick *yardsticks,
                              struct difference *out, bool *damaged, struct error *err);
/* See find_ties() of measure/executor.h. */
MUST_USE bool outputs_find_ties(const struct kept_outputs *kept, const struct workspace *workspace,
                                const struct plan *plan, size_t output, char scores[64],
                                struct error *err);
