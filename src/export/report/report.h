/* The cache as one self-contained HTML page. Its markup, style and script are in page/. */
#pragma once

#include "export/export.h"

/* Without `request->spec.path` it covers every kernel. ERROR_MISSING if there are no records. */
MUST_USE bool report_make(struct cache *cache, const struct selection_request *request,
                          struct export *into, struct error *err);
