/* Reading, comparing and escaping short texts. */
#pragma once

#include "base/buf.h"

bool text_equal(const char *a, const char *b); /* NULL equals only NULL */
bool text_starts(const char *text, const char *prefix);
bool text_starts_any_case(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
bool text_holds(const char *text, const char *part);
/* Whether one of those tests passes with any of `parts`, which end with NULL. */
bool text_any(bool (*test)(const char *, const char *), const char *text, const char *const *parts);
bool text_is_any(const char *text, const char *words); /* "if ifdef ifndef" */
bool text_is_word_char(char c);                        /* a letter, a digit or '_' */
size_t text_name_length(const char *text); /* of the C identifier that it starts with, or 0 */
bool text_is_name(const char *text);       /* one of those, and no more */
char *text_trim(char *text);               /* in place; gives the first byte kept */

const char *text_after_mark(const char *text); /* past UTF-8's byte-order mark, if it has one */
bool text_marks_utf16(const char *bytes);      /* whether they start with UTF-16's */
/* Names the character at `at` if web pages and word processors put it in place of one of ASCII:
 * "a curly quote". Else NULL. */
const char *text_lookalike(const char *at);
const char *text_false_blank(const char *at); /* the same, for those in place of a blank */

/* Each reads the whole text or fails. */
MUST_USE bool text_to_int(const char *text, int64_t *out);
MUST_USE bool text_to_real(const char *text, double *out);
/* "250ms", "5s", "10m", "1h30m", "7d"; a bare number is seconds. */
MUST_USE bool text_to_seconds(const char *text, double *out);

/* Small enough to return by value: printf("%s", text_of_ms(0.004).text) prints "4.000 us". */
struct short_text {
    char text[32];
};
struct short_text text_of_ms(double time_ms);      /* a kernel's time */
struct short_text text_of_seconds(double seconds); /* a wait: "0.4s", "12s", "3m05s", "2h10m" */
struct short_text text_of_bytes(double bytes);

/* Finds what a typo meant: start with {.typed = word}, offer each candidate, and read `best`,
 * which stays NULL if none is close. */
struct nearest {
    const char *typed, *best;
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *candidate);

/* The length of the valid UTF-8 character that `text` starts with, or 0. */
size_t text_utf8_length(const char *text, size_t available);

/* Appends `text` so that a terminal shows it and obeys none of it: control codes and invalid UTF-8
 * become \xNN. Newlines and tabs stay only if `multiline`. */
void text_escape_terminal(struct buf *into, const char *text, bool multiline);
/* Appends `text` as one word of a POSIX shell. */
void text_quote_shell(struct buf *into, const char *text);
