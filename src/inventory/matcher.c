#include "inventory/matcher.h"

#include "common/text.h"

#include <fnmatch.h>
#include <string.h>

/* What "\d" and its kin stand for within brackets, or NULL. */
static const char *class_members(char letter) {
    return letter == 'd'   ? "0-9"
           : letter == 'w' ? "[:alnum:]_"
           : letter == 's' ? "[:space:]"
                           : NULL;
}

/* POSIX has no escapes within brackets. Gives the place of the closing one. */
static const char *translate_set(const char *at, struct buf *posix) {
    buf_putc(posix, *at++);
    for (const char *first = at + (*at == '^'); *at && (*at != ']' || at == first); at++) {
        bool escaped = at[0] == '\\' && at[1];
        at += escaped;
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

static bool translate(const char *python, struct buf *posix, struct error *err) {
    for (const char *at = python; *at; at++) {
        if (*at == '[') {
            at = translate_set(at, posix);
        } else if (at[0] == '\\' && at[1]) {
            translate_escape(*++at, posix);
        } else if (text_starts(at, "(?") && at[2] != ':') {
            error_set(err, ERROR_USAGE, "'%.3s' is not supported", at);
            return error_hint(err, "leave hosts out with '!', as in 'all,!~REGEX'");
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
        return error_wrap(err, "the regular expression '%s'", term);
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
