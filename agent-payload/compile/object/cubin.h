/* What a cubin says about its kernels. NVIDIA does not document the .nv.info sections; the numbers
 * used here are held against the real compiler by the tests. */
#pragma once

#include "compile/object/elf_file.h"
#include "compile/unit_result.h"

struct cubin {
    struct elf_file file;
    bool uses_data; /* some code refers to a variable or a string */
};

/* NVRTC makes a variable of every constexpr at namespace scope. The PTX, which may be "", tells
 * which of them no code refers to. */
MUST_USE bool cubin_parse(const struct buf *bytes, const char *ptx, struct cubin *out);

bool cubin_is_kernel(struct elf_symbol symbol);

/* False if there is no such kernel. `constants` are names as in the source. The entry borrows its
 * texts from the arguments. */
MUST_USE bool cubin_describe(const struct cubin *module, const char *symbol,
                             const struct strings *constants, struct unit_entry *entry);

/* Whether the kernels of a shared module hold addresses that they would not hold alone, because
 * each config has its own variables, which have `marker` in their names, or its own strings. */
bool cubin_has_own_data(const struct cubin *module, const char *marker);

/* Where the last part of a C++ name such as "ops::scale<float>" stands in `symbol`, or NULL if the
 * symbol is not of that name. Template arguments are not compared. */
const char *symbol_match(const char *symbol, const char *name);
