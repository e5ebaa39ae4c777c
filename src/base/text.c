#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_starts_any_case(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix) {
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

bool text_holds(const char *text, const char *part) {
    return strstr(text, part);
}

bool text_any(bool (*test)(const char *, const char *), const char *text,
              const char *const *parts) {
    while (*parts && !test(text, *parts))
        parts++;
    return *parts;
}

bool text_is_any(const char *text, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (length && strncmp(text, words, length) == 0 && !text[length])
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool text_is_word_char(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

size_t text_name_length(const char *text) {
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

bool text_is_name(const char *text) {
    return *text && !text[text_name_length(text)];
}

char *text_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

const char *text_after_mark(const char *text) {
    return text + (text_starts(text, "\ufeff") ? strlen("\ufeff") : 0);
}

bool text_marks_utf16(const char *bytes) {
    return text_starts(bytes, "\xff\xfe") || text_starts(bytes, "\xfe\xff");
}

const char *text_lookalike(const char *at) {
    /* UTF-8 sorts as its characters do. */
    static const struct {
        const char *first, *last, *name;
    } ranges[] = {
        {"\u00a0", "\u00a0", "a no-break space"},
        {"\u202f", "\u202f", "a no-break space"},
        {"\u2000", "\u200a", "a typographic space"},
        {"\u3000", "\u3000", "a full-width space"},
        {"\uff01", "\uff5e", "a full-width character"},
        {"\u2018", "\u201f", "a curly quote"},
        {"\u2010", "\u2015", "a typographic dash"},
        {"\u2212", "\u2212", "a typographic minus sign"},
        {"\u00d7", "\u00d7", "a multiplication sign"},
        {"\ufeff", "\ufeff", "a byte-order mark"},
    };
    for (size_t i = 0; (unsigned char)*at >= 0x80 && i < ARRAY_LEN(ranges); i++) {
        size_t length = strlen(ranges[i].first);
        if (strncmp(at, ranges[i].first, length) >= 0 && strncmp(at, ranges[i].last, length) <= 0)
            return ranges[i].name;
    }
    return NULL;
}

const char *text_false_blank(const char *at) {
    const char *name = text_lookalike(at);
    return name && text_ends(name, " space") ? name : NULL;
}

bool text_to_int(const char *text, int64_t *out) {
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno)
        return false;
    *out = number;
    return true;
}

bool text_to_real(const char *text, double *out) {
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number))
        return false;
    *out = number;
    return true;
}

bool text_to_seconds(const char *text, double *out) {
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"min", 60},  {"s", 1},     {"m", 60},
                 {"h", 3600},  {"d", 86400}, {"w", 604800}};
    double total = 0;
    const char *at = text;
    do {
        char *end = NULL;
        double number = strtod(at, &end);
        if (end == at || !isfinite(number) || number < 0)
            return false;
        size_t unit = 0;
        while (unit < ARRAY_LEN(units) && !text_starts(end, units[unit].suffix))
            unit++;
        bool bare = unit == ARRAY_LEN(units);
        if (bare && (*end || at != text))
            return false;
        total += number * (bare ? 1 : units[unit].seconds);
        at = end + (bare ? 0 : strlen(units[unit].suffix));
    } while (*at);
    *out = round(total * 1e6) / 1e6; /* so that 700ms is the 0.7 which a record holds */
    return true;
}

static struct short_text four_digits(double number, const char *unit) {
    struct short_text out;
    int decimals = number >= 1000 ? 0 : number >= 100 ? 1 : number >= 10 ? 2 : 3;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, number, unit);
    return out;
}

struct short_text text_of_ms(double time_ms) {
    if (time_ms < 1)
        return four_digits(time_ms * 1e3, "us");
    return time_ms < 1000 ? four_digits(time_ms, "ms") : four_digits(time_ms / 1e3, "s");
}

struct short_text text_of_seconds(double seconds) {
    struct short_text out;
    int whole = (int)fmin(seconds, 1e9);
    if (seconds < 60)
        snprintf(out.text, sizeof out.text, "%.*fs", seconds < 10, seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%dm%02ds", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(out.text, sizeof out.text, "%dh%02dm", whole / 3600, whole / 60 % 60);
    else
        snprintf(out.text, sizeof out.text, "%dd%02dh", whole / 86400, whole / 3600 % 24);
    return out;
}

struct short_text text_of_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
        bytes /= 1024;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit && bytes < 10, bytes, units[unit]);
    return out;
}

enum { LONGEST_TYPO = 64 };

/* Edits between two words, ignoring case; swapping neighbours is one edit. */
static size_t edit_distance(const char *a, size_t rows, const char *b, size_t columns) {
    unsigned char cost[LONGEST_TYPO + 1][LONGEST_TYPO + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void nearest_offer(struct nearest *nearest, const char *candidate) {
    size_t typed = strlen(nearest->typed), offered = strlen(candidate);
    if (typed > LONGEST_TYPO || offered > LONGEST_TYPO)
        return;
    size_t distance = edit_distance(nearest->typed, typed, candidate, offered);
    if (distance <= 1 + typed / 4 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

size_t text_utf8_length(const char *text, size_t available) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > available)
        return 0;
    uint32_t code = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

void text_escape_terminal(struct buf *into, const char *text, bool multiline) {
    for (const char *end = text + strlen(text); text < end;) {
        unsigned char first = *text;
        size_t length = text_utf8_length(text, end - text);
        bool layout = multiline && (first == '\n' || first == '\t');
        bool c1_control = length == 2 && first == 0xc2 && (unsigned char)text[1] < 0xa0;
        if (!length || c1_control || first == 0x7f || (first < ' ' && !layout)) {
            buf_printf(into, "\\x%02x", first);
            length = 1;
        } else {
            buf_append(into, text, length);
        }
        text += length;
    }
}

void text_quote_shell(struct buf *into, const char *text) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@";
    if (*text && !text[strspn(text, plain)]) {
        buf_puts(into, text);
        return;
    }
    buf_putc(into, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buf_puts(into, "'\\''");
        else
            buf_putc(into, *text);
    }
    buf_putc(into, '\'');
}
