/* The cache as one self-contained HTML page. Its markup, style and script are in page/. */
#pragma once

#include "export/export.h"

/* Without `request->spec.path` it covers `problems`, each a name_of_problem(), or all if that is
 * NULL. ERROR_MISSING if there are no records. */
MUST_USE bool report_make(struct cache *cache, const struct selection_request *request,
                          const struct strings *problems, struct export *into, struct error *err);
