/* A kernel's answer in a kilobyte or two, so that a later version of the kernel can be held to it.
 *
 * A hash would change with every rounding, so each output is kept in three ways:
 *
 *   checksum   of its bytes, which settles the usual case of no change at all
 *   samples    a few elements, compared as against a reference: they show a change of all values
 *   sums       one for each section, over every element: they show a change of some
 *
 * A sum gives each element a pseudo-random weight of either sign, so it depends on the order.
 * Differences within the tolerance then mostly cancel, and grow only with the root of their number.
 * What is summed is a value's rank (inspect.h), which is linear below a `knee` and logarithmic
 * above it, as the tolerance is. So a few huge values hide nothing.
 *
 * The passes over whole buffers run on the device. A fingerprint is a stored format: see
 * docs/protocol.md, and raise its `version` with any change to what is computed. */
#pragma once

#include "executor/native/workspace.h"
#include "protocol/result.h"

/* Of the outputs that a checked launch of `plan` has left in the workspace. */
MUST_USE bool fingerprint_take(const struct workspace *workspace, const struct plan *plan,
                               json_t **out, struct error *err);

/* Whether some output is checked against nothing, and so may differ from launch to launch. */
bool fingerprint_needs_second_launch(const struct plan *plan);
/* After that launch: drops such outputs if they did differ. */
MUST_USE bool fingerprint_drop_unsteady(json_t *fingerprint, const struct workspace *workspace,
                                        const struct plan *plan, struct error *err);

/* Holds the outputs that today's spec gives no reference for against an earlier fingerprint, which
 * may be damaged. Unless they are the same, `difference` gets a sentence on why. */
MUST_USE bool fingerprint_compare(const json_t *fingerprint, const struct workspace *workspace,
                                  const struct plan *plan, enum answer_status *status,
                                  struct buf *difference, struct error *err);
