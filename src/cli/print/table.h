/* Aligned columns on stdout, unless --json or -q. */
#pragma once

#include "base/json.h"

struct table {
    const char *alignment; /* a letter per column, 'l' or 'r' */
    struct strings cells;  /* row by row; the first row is the heading */
};

#define AUTO_TABLE __attribute__((cleanup(table_release)))

struct table table_of(const char *headings, const char *alignment); /* headings part at '|' */
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);
void table_blanks(struct table *table, size_t count);
void table_assignments(struct table *table, const json_t *object); /* a config or a shape */
/* How long ago a time of the wall clock was, followed by `suffix`; or "in the future". */
void table_age(struct table *table, double at_s, const char *suffix);
void table_print(const struct table *table); /* leaves out columns that are empty in every row */
void table_release(struct table *table);
