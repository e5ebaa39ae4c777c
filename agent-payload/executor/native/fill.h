/* The first content of buffers: the same bytes on every host. */
#pragma once

#include "model/plan/plan.h"

/* Bit i is set if filling buffer `index` reads buffer i, which is always an earlier one. */
uint64_t fill_needs(const struct plan *plan, size_t index);

/* Writes the buffer's size_bytes to contents[index], using several threads for a large one.
 * contents[i] must hold each buffer that it needs. Files are under `root`. ERROR_SPEC. */
MUST_USE bool fill_buffer(const struct plan *plan, size_t index, void *const *contents,
                          const char *root, struct error *err);

/* Reads a .npy or raw file of exactly the buffer's elements. */
MUST_USE bool fill_from_file(const struct plan_buffer *buffer, const char *path, void *into,
                             struct error *err);

/* The same two for an output whose `expected` is set: what it must hold after a launch. */
uint64_t fill_expected_needs(const struct plan *plan, size_t index);
MUST_USE bool fill_expected(const struct plan *plan, size_t index, void *const *contents,
                            const char *root, void *into, struct error *err);
