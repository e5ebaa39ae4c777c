/* The lines of a header that stop a build which cannot give the code that was timed. They act only
 * where kernels are compiled, and let pass a build for any device that the header has winners for.
 */
#pragma once

#include "export/header/tuned_kernel.h"

/* Once, before the others, within the include guard. */
void target_check_declare(struct buf *into, const struct tuned_kernel *tuned);
void target_check_build(struct buf *into, const struct tuned_kernel *tuned, size_t build);
/* Follows the definition of PREFIX_KERNELS, and defines it anew for a build that must stop. */
void target_check_kernels(struct buf *into, const struct tuned_kernel *tuned,
                          const char *macro_prefix);
