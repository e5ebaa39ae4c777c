/* The internal part of a header: the tables and functions that text/lookup.in reads. */
#pragma once

#include "export/header/roster.h"

/* Gives whether the text calls text/maths.h. */
bool header_append_tables(struct buf *into, const struct roster *roster, const char *prefix);
