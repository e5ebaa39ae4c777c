/* Writes the text that a compiler is given. */
#pragma once

#include "compile/toolchain/compiler.h"
#include "compile/worker/include_survey.h"

#define UNIT_NAMESPACE "tunectl_copy_" /* followed by the copy's number */

/* What comes before the parameters. With a survey, that is the system headers too, and ahead of
 * them the parameters that they test. */
void unit_write_head(struct buf *unit, enum dialect dialect, const struct unit_request *request,
                     const struct include_survey *survey);
/* The parameters, the prelude and `text`, which is the source's. */
void unit_write_body(struct buf *unit, enum dialect dialect, const struct unit_request *request,
                     const char *text);
/* The same within a namespace, leaving no macro behind. The first must be number 0. */
void unit_write_copy(struct buf *unit, enum dialect dialect, const struct unit_request *request,
                     const char *text, const struct include_survey *survey, size_t number);
