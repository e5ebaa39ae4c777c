/* Checks, without a compiler, that a spec fits the text of its sources. */
#pragma once

#include "spec/bundle/bundle.h"

/* Defines `kernel_tuner` where a source tests it, as those written for Kernel Tuner do. */
void fit_define_kernel_tuner(const struct bundle *bundle, json_t *document);
/* Sets the document's "signatures", for the functions that the sources define beyond doubt. */
void fit_add_signatures(const struct bundle *bundle, const struct problem *problem);
/* The kernel exists, and no source redefines what the spec sets. */
MUST_USE bool fit_check(const struct bundle *bundle, const struct problem *problem,
                        const struct origins *origins, struct error *err);
