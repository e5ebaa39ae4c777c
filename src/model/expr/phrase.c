#include "model/expr/phrase.h"

#include "base/text.h"

#include <string.h>

char *phrase_trimmed(struct arena *arena, const char *start, size_t length) {
    return text_trim(arena_text(arena, start, length));
}

/* Passes one character, or all of a quoted text, and counts brackets. */
static const char *pass(const char *at, int *depth) {
    const char *close = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    if (strchr("([{", *at))
        ++*depth;
    else if (strchr(")]}", *at))
        --*depth;
    return (close ? close : at) + 1;
}

const char *phrase_find(const char *text, const char *characters) {
    int depth = 0;
    for (const char *at = text; *at; at = pass(at, &depth))
        if (depth <= 0 && strchr(characters, *at))
            return at;
    return NULL;
}

int phrase_open_brackets(const char *text) {
    int depth = 0;
    while (*text)
        text = pass(text, &depth);
    return depth;
}

struct phrases phrase_split(struct arena *arena, const char *text) {
    struct phrases parts = {0};
    for (const char *comma; (comma = phrase_find(text, ",")); text = comma + 1)
        *APPEND(parts.items, parts.count) = phrase_trimmed(arena, text, comma - text);
    const char *last = phrase_trimmed(arena, text, strlen(text));
    if (*last)
        *APPEND(parts.items, parts.count) = last;
    arena_adopt(arena, (void *)parts.items);
    return parts;
}

/* The inside of `text`, if its first character opens a bracket that its last one closes. */
static const char *inside(struct arena *arena, const char *text, const char *brackets) {
    const char *close = *text == brackets[0] ? phrase_find(text + 1, brackets + 1) : NULL;
    return close && !close[1] ? phrase_trimmed(arena, text + 1, close - text - 1) : NULL;
}

struct phrases phrase_tuple(struct arena *arena, const char *text) {
    const char *inner = inside(arena, text, *text == '[' ? "[]" : "()");
    return phrase_split(arena, inner ? inner : text);
}

const char *phrase_call(struct arena *arena, const char *text, const char *function) {
    if (!text_starts(text, function))
        return NULL;
    text += strlen(function);
    return inside(arena, text + strspn(text, " "), "()");
}

void phrase_assignment(struct arena *arena, const char *text, const char **left,
                       const char **right) {
    const char *sign = phrase_find(text, "=");
    if (sign && (sign[1] == '=' || (sign > text && strchr("<>!", sign[-1]))))
        sign = NULL;
    *left = phrase_trimmed(arena, text, sign ? (size_t)(sign - text) : strlen(text));
    *right = sign ? phrase_trimmed(arena, sign + 1, strlen(sign + 1)) : NULL;
}

const char *phrase_unquoted(struct arena *arena, const char *text) {
    size_t length = strlen(text);
    bool quoted = length >= 2 && (*text == '"' || *text == '\'') && text[length - 1] == *text;
    return quoted ? arena_text(arena, text + 1, length - 2) : text;
}

void phrase_add_words(const char *text, struct strings *into) {
    while (*text) {
        const char *space = phrase_find(text, " \t\n");
        size_t length = space ? (size_t)(space - text) : strlen(text);
        if (length)
            strings_adopt(into, xstrndup(text, length));
        text += MAX(length, 1);
    }
}
