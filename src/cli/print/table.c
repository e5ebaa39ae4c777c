#include "cli/print/table.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/print/output.h"
#include "model/problem/problem.h"

#include <math.h>
#include <string.h>

struct table table_of(const char *headings, const char *alignment) {
    struct table table = {alignment};
    strings_split(&table.cells, headings, "|");
    return table;
}

void table_cell(struct table *table, const char *format, ...) {
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvprintf(format, args);
    va_end(args);
    struct buf cell = {0};
    text_escape_terminal(&cell, text, false);
    strings_adopt(&table->cells, buf_take(&cell));
}

void table_blanks(struct table *table, size_t count) {
    while (count--)
        strings_add(&table->cells, "");
}

void table_assignments(struct table *table, const json_t *object) {
    AUTO_BUF struct buf text = {0};
    assignments_format(&text, object);
    table_cell(table, "%s", buf_text(&text));
}

void table_age(struct table *table, double at_s, const char *suffix) {
    if (clock_is_future(at_s))
        table_cell(table, "in the future");
    else
        table_cell(table, "%s%s", text_of_seconds(fmax(clock_unix_s() - at_s, 0)).text, suffix);
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void table_print(const struct table *table) {
    size_t columns = strlen(table->alignment);
    char *const *cells = table->cells.items;
    AUTO_FREE int *widths = xcalloc(columns, sizeof *widths);
    for (size_t column = 0; column < columns && columns < table->cells.count; column++) {
        for (size_t i = columns + column; i < table->cells.count; i += columns)
            widths[column] = MAX(widths[column], width_of(cells[i]));
        if (widths[column])
            widths[column] = MAX(widths[column], width_of(cells[column]));
    }
    for (size_t row = 0; columns < table->cells.count && row + columns <= table->cells.count;
         row += columns) {
        AUTO_BUF struct buf line = {0};
        for (size_t column = 0; column < columns; column++) {
            int padding = widths[column] - width_of(cells[row + column]);
            int before = table->alignment[column] == 'r' ? padding : 0;
            if (widths[column])
                buf_printf(&line, "%*s%s%*s", before, "", cells[row + column], padding - before + 2,
                           "");
        }
        while (line.length && line.data[line.length - 1] == ' ')
            buf_truncate(&line, line.length - 1);
        output_summary("%s", buf_text(&line));
    }
}

void table_release(struct table *table) {
    strings_release(&table->cells);
}
