/* Judges the parameters that nothing on the controller uses, by the headers that lie on this host.
 */
#pragma once

#include "model/problem/problem.h"

/* Fails with ERROR_SPEC if one of the document's "unused" is in none of its headers. A header that
 * cannot be found, or is named by a macro, may use any. `compiler` gives the toolkit's folders. */
MUST_USE bool unused_params_check(const struct problem *problem, const json_t *compiler,
                                  struct error *err);
