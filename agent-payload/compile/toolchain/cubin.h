/* What a cubin says about its kernels. NVIDIA does not document the .nv.info sections; the numbers
 * used here are held against the real compiler by the tests. */
#pragma once

#include "base/json.h"
#include "compile/toolchain/elf_file.h"

struct cubin {
    struct elf_file file;
    bool uses_data; /* some code refers to a variable or a string */
};

/* NVRTC makes a variable of every constexpr at namespace scope. The PTX, which may be "", tells
 * which of them no code refers to. */
MUST_USE bool cubin_parse(const struct buf *bytes, const char *ptx, struct cubin *out);

bool cubin_is_kernel(struct elf_symbol symbol);

/* An entry of compile/unit_request.h, or NULL if there is no such kernel. `constants` is an array
 * of names as in the source; those that the cubin lacks are left out. The entry's "code" covers the
 * machine code, the resources and the module's data, and no name that the compiler made up. */
json_t *cubin_describe(const struct cubin *module, const char *symbol, const json_t *constants);

/* Whether the kernels of a shared module hold addresses that they would not hold alone, because
 * each config has its own variables, which have `marker` in their names, or its own strings. */
bool cubin_has_own_data(const struct cubin *module, const char *marker);

/* Where the last part of a C++ name such as "ops::scale<float>" stands in `symbol`, or NULL if the
 * symbol is not of that name. Template arguments are not compared. */
const char *symbol_match(const char *symbol, const char *name);
