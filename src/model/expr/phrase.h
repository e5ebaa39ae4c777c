/* Takes apart the short phrases of a spec, such as `struct(i32 = min(a, b), f32 = 1)`, minding
 * brackets and quotes. What these give lives in the arena. */
#pragma once

#include "base/arena.h"
#include "base/strings.h"

struct phrases {
    const char **items;
    size_t count;
};

char *phrase_trimmed(struct arena *arena, const char *start, size_t length);
/* The first of `characters` that stands outside all brackets and quotes, or NULL. */
const char *phrase_find(const char *text, const char *characters);
/* Adds the parts between such spaces. */
void phrase_add_words(const char *text, struct strings *into);
/* The parts between commas. A final comma adds none. */
struct phrases phrase_split(struct arena *arena, const char *text);
/* The same, and `(a, b)` or `[a, b]` counts as `a, b`. */
struct phrases phrase_tuple(struct arena *arena, const char *text);
/* What stands between the brackets if all of `text` is `function(...)`; else NULL. */
const char *phrase_call(struct arena *arena, const char *text, const char *function);
/* Splits at the first `=` that is not part of a comparison. `*right` is NULL without one. */
void phrase_assignment(struct arena *arena, const char *text, const char **left,
                       const char **right);
const char *phrase_unquoted(struct arena *arena, const char *text);
int phrase_open_brackets(const char *text); /* how many more it opens than closes */
