/* The internal part of a header: the tables and functions that text/lookup.in reads. */
#pragma once

#include "export/header/tuned_kernel.h"

/* Gives whether the text calls text/maths.h. */
bool header_append_tables(struct buf *into, const struct tuned_kernel *tuned, const char *prefix);
