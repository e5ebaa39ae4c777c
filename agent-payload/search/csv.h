/* Reads CSV as spreadsheets and scripts write it: quoted cells, any line ends, and commas,
 * semicolons or tabs between cells, whichever the first line uses. */
#pragma once

#include "base/error.h"

struct csv {
    char *at; /* the text, which is changed in place */
    char separator;
    size_t line, next_line; /* where the last row began, from 1 */
    char **cells;           /* of the last row; they point into the text */
    size_t count;
};

void csv_init(struct csv *csv, char *text);
void csv_release(struct csv *csv);
/* Reads the next row that is not blank. At the end `count` is 0. */
MUST_USE bool csv_next(struct csv *csv, struct error *err);
