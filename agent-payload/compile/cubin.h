/* What a cubin says about its kernels. NVIDIA does not document the .nv.info sections; the numbers
 * used here are held against the real compiler by the tests. */
#pragma once

#include "common/json.h"
#include "compile/elf_file.h"

bool cubin_is_kernel(struct elf_symbol symbol);

/* An entry of compile/recipe.h, or NULL if there is no such kernel. `constants` is an array of
 * names as in the source; those that the cubin lacks are left out. The entry's "code" covers the
 * machine code, the resources and the module's data, and no name that the compiler made up. */
json_t *cubin_describe(const struct elf_file *cubin, const char *symbol, const json_t *constants);

/* Whether it has data that each config of a shared module would need a copy of: strings, or
 * variables with `marker` in their names. */
bool cubin_has_own_data(const struct elf_file *cubin, const char *marker);

/* Where the last part of a C++ name such as "ops::scale<float>" stands in `symbol`, or NULL if the
 * symbol is not of that name. Template arguments are not compared. */
const char *symbol_match(const char *symbol, const char *name);
