#include "search/csv.h"

#include "base/text.h"

#include <string.h>

static bool first_line_has(const char *text, char separator) {
    bool is_quoted = false;
    for (const char *at = text + strspn(text, " \t\r\n"); !strchr("\r\n", *at); at++) {
        is_quoted ^= *at == '"';
        if (*at == separator && !is_quoted)
            return true;
    }
    return false;
}

void csv_init(struct csv *csv, char *text) {
    *csv = (struct csv){.at = text, .separator = ',', .next_line = 1};
    if (!first_line_has(text, ','))
        csv->separator = first_line_has(text, ';') ? ';' : '\t';
}

void csv_release(struct csv *csv) {
    free(csv->cells);
}

/* Moves the cell's text up over its opening quote. */
static bool read_quoted(struct csv *csv, struct error *err) {
    char *to = csv->at++;
    for (; csv->at[0] != '"' || csv->at[1] == '"'; csv->at++) {
        if (!*csv->at) {
            error_set(err, ERROR_USAGE, "a quote is never closed");
            return error_hint(err, "write a quote within a quoted cell as \"\"");
        }
        csv->next_line += *csv->at == '\n';
        csv->at += *csv->at == '"';
        *to++ = *csv->at;
    }
    *to = '\0';
    csv->at++;
    return true;
}

/* `*end` gets the character that ended the cell. */
static bool read_cell(struct csv *csv, char *end, struct error *err) {
    csv->at += strspn(csv->at, " ");
    char *cell = csv->at;
    bool is_quoted = *cell == '"';
    if (is_quoted && !read_quoted(csv, err))
        return false;
    char *rest = csv->at;
    csv->at += strcspn(rest, (char[]){csv->separator, '\r', '\n', '\0'});
    *end = *csv->at;
    *csv->at = '\0';
    if (*end)
        csv->at += 1 + (*end == '\r' && csv->at[1] == '\n');
    rest = text_trim(rest);
    if (is_quoted && *rest) {
        error_set(err, ERROR_USAGE, "'%.40s' follows a closing quote", rest);
        return error_hint(err, "write a quote within a quoted cell as \"\"");
    }
    *APPEND(csv->cells, csv->count) = is_quoted ? cell : rest;
    return true;
}

bool csv_next(struct csv *csv, struct error *err) {
    for (csv->count = 0; *csv->at; csv->count = 0) {
        csv->line = csv->next_line++;
        bool is_blank = true;
        for (char end = csv->separator; end == csv->separator;) {
            if (!read_cell(csv, &end, err))
                return false;
            is_blank &= !*csv->cells[csv->count - 1];
        }
        if (!is_blank)
            break;
    }
    return true;
}
