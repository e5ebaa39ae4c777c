/* The first content of buffers: the same bytes on every host. */
#pragma once

#include "measure/outputs.h"
#include "model/plan/plan.h"

/* Bit i is set if filling buffer `index` reads buffer i, which is always an earlier one. */
uint64_t fill_needs(const struct plan *plan, size_t index);

/* Writes the buffer's size_bytes to contents[index], using several threads for a large one.
 * contents[i] must hold each buffer that it needs. Files are under `root`. ERROR_SPEC. */
MUST_USE bool fill_buffer(const struct plan *plan, size_t index, enum input_kind input,
                          void *const *contents, const char *root, struct error *err);

bool fill_is_input(const struct plan_buffer *buffer);
bool fill_has_real_input(const struct plan *plan);
/* `input`, if the buffer has such a content within what its own fill can give; else INPUT_GIVEN. */
enum input_kind fill_variation(const struct plan *plan, size_t index, enum input_kind input);
/* Whether the sparse content of a buffer that has one holds those in place of zeros. */
bool fill_has_tiny_values(const struct plan *plan, size_t index);
/* Changes one scalar as a scene's `changed_edge` asks. False for an integer of unknown range. */
bool fill_change_element(const struct plan *plan, size_t index, void *element);

/* Reads a .npy or raw file of exactly the buffer's elements. */
MUST_USE bool fill_from_file(const struct plan_buffer *buffer, const char *path, void *into,
                             struct error *err);

/* The same two for an output whose `expected` is set: what it must hold after a launch. */
uint64_t fill_expected_needs(const struct plan *plan, size_t index);
MUST_USE bool fill_expected(const struct plan *plan, size_t index, void *const *contents,
                            const char *root, void *into, struct error *err);
