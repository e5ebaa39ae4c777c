#include "inventory/range.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_PATTERN_BYTES = 1024, MAX_DIGITS = 15 };

static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

struct name_range {
    int64_t first, last, step; /* places in LETTERS, if `of_letters` */
    int width;
    bool of_letters;
};

static bool read_number(const char *text, int64_t *out) {
    size_t digits = strspn(text, "0123456789");
    *out = strtoll(text, NULL, 10);
    return digits > 0 && digits <= MAX_DIGITS && !text[digits];
}

static bool read_letter(const char *text, int64_t *out) {
    const char *place = text[0] && !text[1] ? strchr(LETTERS, text[0]) : NULL;
    *out = place ? place - LETTERS : 0;
    return place != NULL;
}

static bool read_range(char *text, struct name_range *range, struct error *err) {
    const char *first = strsep(&text, ":"), *last = strsep(&text, ":");
    first = *first ? first : "0";
    *range = (struct name_range){.step = 1};
    range->of_letters =
        last && read_letter(first, &range->first) && read_letter(last, &range->last);
    if (!last || (text && (!read_number(text, &range->step) || range->step == 0)) ||
        !(range->of_letters ||
          (read_number(first, &range->first) && read_number(last, &range->last)))) {
        error_set(err, ERROR_USAGE, "a range is [FIRST:LAST] or [FIRST:LAST:STEP]");
        return error_hint(err, "write it with a colon, as in node[01:04] or rack-[a:f]");
    }
    if (range->of_letters && range->first > range->last)
        return error_set(err, ERROR_USAGE, "a range of letters cannot run backwards");
    if (first[0] != '0' || !first[1])
        return true;
    range->width = (int)strlen(first);
    if (strlen(last) == strlen(first))
        return true;
    error_set(err, ERROR_USAGE, "both ends of a range with leading zeros must be equally long");
    return error_hint(err, "pad both alike, as in [001:100], or neither");
}

static bool expand(struct buf *name, const char *rest, size_t *budget, struct strings *names,
                   struct error *err) {
    const char *open = strchr(rest, '['), *close = open ? strchr(open, ']') : NULL;
    if (!open) {
        strings_adopt(names, xprintf("%s%s", buf_text(name), rest));
        return true;
    }
    if (!close)
        return error_set(err, ERROR_USAGE, "a '[' is not closed");
    AUTO_FREE char *inside = xstrndup(open + 1, close - open - 1);
    struct name_range range;
    if (!read_range(inside, &range, err))
        return false;
    if (range.first > range.last)
        return true;
    size_t count = (range.last - range.first) / range.step + 1, each = *budget / count;
    if (each == 0) {
        *budget = 0;
        return false;
    }
    buf_append(name, rest, open - rest);
    size_t stem = name->length;
    for (int64_t value = range.first; value <= range.last; value += range.step) {
        buf_truncate(name, stem);
        if (range.of_letters)
            buf_putc(name, LETTERS[value]);
        else
            buf_printf(name, "%0*" PRId64, range.width, value);
        *budget = each;
        if (!expand(name, close + 1, budget, names, err))
            return false;
        if (!names->count)
            break; /* a later range is empty */
    }
    return true;
}

bool range_expand(const char *pattern, size_t limit, struct strings *names, struct error *err) {
    if (strlen(pattern) > MAX_PATTERN_BYTES)
        return error_set(err, ERROR_USAGE, "a host's name is longer than the limit of %d bytes",
                         MAX_PATTERN_BYTES);
    AUTO_BUF struct buf name = {0};
    size_t budget = limit; /* how many names the ranges still to come may multiply to */
    if (expand(&name, pattern, &budget, names, err))
        return true;
    if (budget == 0)
        error_set(err, ERROR_USAGE, "that is more hosts than the limit of %zu", limit);
    return error_wrap(err, "'%s'", pattern);
}
