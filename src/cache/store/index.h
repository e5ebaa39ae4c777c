/* A ledger saved under $XDG_CACHE_HOME, so that a large folder is parsed once. An index is only a
 * short cut: one that is missing, damaged, out of date or of another build is ignored. */
#pragma once

#include "cache/store/ledger.h"

/* Fills an empty ledger with what its index holds; false leaves it empty. The caller must still
 * hold its `segments` against the folder. */
bool index_load(struct ledger *ledger);
void index_save(const struct ledger *ledger); /* does nothing for a small one */
void index_remove(const char *root, const char *folder);
