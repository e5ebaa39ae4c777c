/* Looks in this host's headers for the parameters that nothing on the controller uses. */
#pragma once

#include "compile/toolchain/compiler.h"

/* Fails with ERROR_SPEC if one of the document's "unused" is in none of its headers. A header that
 * cannot be found, or is named by a macro, may use any. `compiler` gives the toolkit's folders. */
MUST_USE bool unused_params_check(const struct problem *problem, const struct compiler *compiler,
                                  struct error *err);
