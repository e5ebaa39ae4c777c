/* Shared objects: C kernels, and the host functions that serve as references. Entry N gets
 *
 *   void tunectl_call_N(void **args)
 *   const unsigned long long tunectl_call_N_params[]: how many parameters, then the size of each
 *
 * and nothing else is exported, so the linker drops main() and whatever only it needs. */
#pragma once

#include "compile/unit_result.h"

/* Both write those callers, and add their names to `symbols`. The first appends to preprocessed C,
 * and gives the first entry that it does not define, or NULL. The caller frees the second's text.
 */
const char *shared_object_add_c_callers(struct buf *text, const struct strings *entries,
                                        struct strings *symbols);
char *shared_object_with_cxx_callers(const char *source, const struct strings *entries,
                                     struct strings *symbols);

/* False if the object has no such caller. */
MUST_USE bool shared_object_describe(const struct buf *object, const char *symbol,
                                     struct unit_entry *entry);
