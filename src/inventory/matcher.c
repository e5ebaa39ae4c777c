#include "inventory/matcher.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_ITEMS = 4096 };

/* What "\d" and its kin stand for within brackets, or NULL. */
static const char *class_members(char letter) {
    return letter == 'd'   ? "0-9"
           : letter == 'w' ? "[:alnum:]_"
           : letter == 's' ? "[:space:]"
                           : NULL;
}

/* POSIX has no escapes within brackets. Gives the place of the closing one, or NULL. */
static const char *translate_set(const char *at, struct buf *posix, struct error *err) {
    buf_putc(posix, *at++);
    for (const char *first = at + (*at == '^'); *at && (*at != ']' || at == first); at++) {
        bool escaped = at[0] == '\\' && at[1];
        at += escaped;
        if (escaped && strchr("DSW", *at)) {
            error_format(err, ERROR_USAGE, "'\\%c' is not supported within [...]", *at);
            error_format_hint(err, "list the characters, as in [^0-9]");
            return NULL;
        }
        if (escaped && class_members(*at))
            buf_puts(posix, class_members(*at));
        else if (escaped)
            buf_printf(posix, "[.%c.]", *at);
        else
            buf_putc(posix, *at);
    }
    if (!*at)
        return at - 1;
    buf_putc(posix, *at);
    return at;
}

static void translate_escape(char letter, struct buf *posix) {
    if (letter == 'd' || letter == 'D')
        buf_puts(posix, letter == 'd' ? "[0-9]" : "[^0-9]");
    else if (letter == 'A' || letter == 'Z')
        buf_putc(posix, letter == 'A' ? '^' : '$');
    else
        buf_printf(posix, "\\%c", letter);
}

/* regcomp() copies what is repeated, so a few nested repeats would exhaust its memory. */
struct size {
    size_t total, last;              /* in items: of all so far, and of what a repeat would copy */
    size_t opened[MAX_ITEMS], depth; /* `total` at each '(' that is still open */
};

/* The most copies that "{M}", "{M,}" or "{M,N}" makes. */
static size_t copies_of(const char *repeat) {
    char *end = NULL;
    size_t least = strtoul(repeat + 1, &end, 10);
    size_t most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;
    return MIN(MAX(least, most), (size_t)MAX_ITEMS) + 1;
}

static bool add_to_size(struct size *size, const char *item, struct error *err) {
    size_t copies = *item == '{' ? copies_of(item) : *item == '+' ? 2 : 1;
    size->total += 1 + size->last * (copies - 1);
    if (size->total > MAX_ITEMS)
        return error_set(err, ERROR_USAGE,
                         "with its repeats written out, it is longer than the limit of %d",
                         MAX_ITEMS);
    if (*item == '(')
        size->opened[size->depth++] = size->total;
    if (*item == ')' && size->depth)
        size->last = 1 + size->total - size->opened[--size->depth];
    else
        size->last = strchr("{}+*?", *item) ? size->last * copies : 1;
    return true;
}

/* Python refuses a repeat of a repeat too. With those, or "\1", regexec() may never return. */
static bool is_unsupported(const char *at) {
    return (text_starts(at, "(?") && at[2] != ':') ||
           (at[0] == '\\' && at[1] >= '1' && at[1] <= '9') ||
           (strchr("*+?}", *at) && strspn(at + 1 + (at[1] == '?'), "*+?{"));
}

static bool translate(const char *python, struct buf *posix, struct error *err) {
    struct size size = {0};
    for (const char *at = python; *at; at++) {
        if (is_unsupported(at)) {
            error_set(err, ERROR_USAGE, "'%.3s' is not supported", at);
            return *at == '('
                       ? error_hint(err, "leave hosts out with '!', as in 'all,!~REGEX'")
                       : error_hint(err, "write it without back references and double repeats");
        }
        if (!add_to_size(&size, at, err))
            return false;
        if (*at == '[') {
            at = translate_set(at, posix, err);
            if (!at)
                return false;
        } else if (at[0] == '\\' && at[1]) {
            translate_escape(*++at, posix);
        } else if (*at == '{' && at[1 + strspn(at + 1, "0123456789,")] == '}') {
            size_t length = strcspn(at, "}");
            buf_append(posix, at, length);
            at += length - 1;
        } else {
            buf_putc(posix, *at);
            /* Whether a group captures, or a repeat is lazy, changes no answer here. */
            at += text_starts(at, "(?:") ? 2 : strchr("*+?}", *at) && at[1] == '?';
        }
    }
    return true;
}

bool matcher_init(struct matcher *matcher, const char *term, struct error *err) {
    matcher->wildcard = term[0] == '~' ? NULL : term;
    if (matcher->wildcard)
        return true;
    bool any_case = text_starts(term, "~(?i)");
    AUTO_BUF struct buf posix = {0};
    if (!translate(term + (any_case ? strlen("~(?i)") : 1), &posix, err))
        return error_wrap(err, "the regular expression '%.200s'", term);
    int problem =
        regcomp(&matcher->regex, buf_text(&posix), REG_EXTENDED | (any_case ? REG_ICASE : 0));
    if (!problem)
        return true;
    char cause[128];
    regerror(problem, &matcher->regex, cause, sizeof cause);
    error_set(err, ERROR_USAGE, "'%s' is not a regular expression: %s", term, cause);
    return error_hint(err, "',' and ':' end a term; a pattern with a ',' keeps the ':' of a regex");
}

void matcher_release(struct matcher *matcher) {
    if (!matcher->wildcard)
        regfree(&matcher->regex);
}

bool matcher_accepts(const struct matcher *matcher, const char *name) {
    if (matcher->wildcard)
        return fnmatch(matcher->wildcard, name, FNM_NOESCAPE) == 0;
    regmatch_t match;
    return regexec(&matcher->regex, name, 1, &match, 0) == 0 && match.rm_so == 0;
}
