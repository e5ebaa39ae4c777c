#include "transport/wildcard.h"

#include <ctype.h>

static bool matches(const char *pattern, const char *text) {
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++, text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

bool wildcards_match(const struct strings *patterns, const char *text) {
    bool matched = false;
    for (size_t i = 0; i < patterns->count; i++) {
        bool negated = patterns->items[i][0] == '!';
        if (!matches(patterns->items[i] + negated, text))
            continue;
        if (negated)
            return false;
        matched = true;
    }
    return matched;
}

bool wildcard_list_matches(const char *comma_separated, const char *text) {
    AUTO_STRINGS struct strings patterns = strings_of_parts(comma_separated, ",");
    return wildcards_match(&patterns, text);
}

char *wildcard_lower(char *text) {
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}
