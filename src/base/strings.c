#include "base/strings.h"

#include "base/buf.h"
#include "base/text.h"

#include <string.h>

void strings_release(struct strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

void strings_adopt(struct strings *list, char *text) {
    list->items = array_grow(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void strings_add(struct strings *list, const char *text) {
    strings_adopt(list, xstrdup(text));
}

void strings_add_once(struct strings *list, const char *text) {
    if (!strings_contain(list, text))
        strings_add(list, text);
}

void strings_add_all(struct strings *list, const struct strings *more) {
    for (size_t i = 0; i < more->count; i++)
        strings_add(list, more->items[i]);
}

bool strings_contain(const struct strings *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], text))
            return true;
    return false;
}

static int compare_items(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

char *strings_join(const struct strings *list, const char *separator) {
    struct buf joined = {0};
    for (size_t i = 0; i < list->count; i++)
        buf_printf(&joined, "%s%s", i ? separator : "", list->items[i]);
    return buf_take(&joined);
}

void strings_split(struct strings *list, const char *text, const char *separators) {
    while (*text) {
        size_t length = strcspn(text, separators);
        AUTO_FREE char *part = xstrndup(text, length);
        const char *trimmed = text_trim(part);
        if (*trimmed)
            strings_add(list, trimmed);
        text += length + (text[length] != '\0');
    }
}

struct strings strings_of_parts(const char *text, const char *separators) {
    struct strings list = {0};
    strings_split(&list, text, separators);
    return list;
}
