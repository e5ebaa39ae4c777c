/* Whether a selection may leave the cache as the answer. Its reader cannot tell a finished set of
 * winners from an unfinished one. */
#pragma once

#include "export/selection.h"

/* ERROR_MISSING if a pick is provisional, or if a device that has a pick lacks one for a shape that
 * a spec lists and `require` allows there. A provisional winner of a shape that nobody asked for is
 * only taken out, with a notice. Fails as selection_check() does if there is no pick. */
MUST_USE bool selection_need_final(struct cache *cache, const struct selection_request *request,
                                   struct selection *selection, struct strings *notices,
                                   struct error *err);
