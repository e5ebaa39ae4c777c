#include "inventory/words.h"

#include "base/text.h"

#include <string.h>

static const char BLANKS[] = " \t\r\n";

/* Gives the place after the closing quote, or NULL if there is none. */
static const char *read_quoted(const char *at, struct buf *word) {
    char quote = *at++;
    for (; *at && *at != quote; at++) {
        if (quote == '"' && at[0] == '\\' && (at[1] == '"' || at[1] == '\\'))
            at++;
        buf_putc(word, *at);
    }
    return *at ? at + 1 : NULL;
}

static const char *read_word(const char *at, bool comments, struct buf *word) {
    while (at && *at && !strchr(BLANKS, *at) && !(comments && *at == '#') &&
           !text_false_blank(at)) {
        if (*at == '"' || *at == '\'') {
            at = read_quoted(at, word);
            continue;
        }
        if (*at == '\\' && !*++at)
            return NULL;
        buf_putc(word, *at++);
    }
    return at;
}

bool words_split(const char *line, bool comments, struct strings *words, struct error *err) {
    for (const char *at = line;;) {
        at += strspn(at, BLANKS);
        if (!*at || (comments && *at == '#'))
            return true;
        AUTO_BUF struct buf word = {0};
        at = read_word(at, comments, &word);
        if (!at) {
            error_set(err, ERROR_USAGE, "a quote is not closed, or a backslash ends the line");
            return error_hint(err, "close the quote; a value cannot span lines");
        }
        if (text_false_blank(at)) {
            error_set(err, ERROR_USAGE, "%s stands between its words", text_false_blank(at));
            return error_hint(err, "replace it with a blank");
        }
        strings_adopt(words, buf_take(&word));
    }
}

size_t words_count(const char *text) {
    size_t count = 0;
    bool in_word = false;
    for (char quote = 0; *text && *text != '\n' && (quote || *text != '#'); text++) {
        bool is_blank = !quote && (*text == ' ' || *text == '\t');
        count += !is_blank && !in_word;
        in_word = !is_blank;
        if (*text == '\\' && quote != '\'' && text[1] && text[1] != '\n')
            text++;
        else if (*text == quote)
            quote = 0;
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
    }
    return count;
}
