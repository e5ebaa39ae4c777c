/* A list of owned strings. `items` ends with NULL once it holds any, so it serves as an argv. */
#pragma once

#include "base/base.h"

struct strings {
    char **items;
    size_t count;
};

#define AUTO_STRINGS __attribute__((cleanup(strings_release)))

void strings_release(struct strings *list);
void strings_adopt(struct strings *list, char *text); /* takes a heap string */
void strings_add(struct strings *list, const char *text);
void strings_add_once(struct strings *list, const char *text); /* unless it is there */
void strings_add_all(struct strings *list, const struct strings *more);
bool strings_contain(const struct strings *list, const char *text);
void strings_sort(struct strings *list);
char *strings_join(const struct strings *list, const char *separator); /* the caller frees it */

/* Adds the parts of `text` between any of `separators`, trimmed, leaving out empty ones. */
void strings_split(struct strings *list, const char *text, const char *separators);
struct strings strings_of_parts(const char *text, const char *separators); /* as a new list */
