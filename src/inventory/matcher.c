#include "inventory/matcher.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fnmatch.h>
#include <pcre2.h>

enum { MAX_STEPS = 100000, MAX_HEAP_KIB = 16 << 10 }; /* for each name */

struct matcher {
    const char *term;
    pcre2_code *regex; /* NULL for a wildcard */
    pcre2_match_context *limits;
    pcre2_match_data *match;
};

static bool refuse(const char *term, const char *what, int code, struct error *err) {
    PCRE2_UCHAR cause[128];
    pcre2_get_error_message(code, cause, sizeof cause);
    return error_set(err, ERROR_USAGE, "'%.200s' %s: %s", term, what, (const char *)cause);
}

bool matcher_new(const char *term, struct matcher **out, struct error *err) {
    struct matcher matcher = {term};
    if (term[0] == '~') {
        int code = 0;
        matcher.regex =
            pcre2_compile((PCRE2_SPTR)term + 1, PCRE2_ZERO_TERMINATED,
                          PCRE2_ANCHORED | PCRE2_UCP | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &code,
                          &(PCRE2_SIZE){0}, NULL);
        if (!matcher.regex) {
            refuse(term, "is not a regular expression", code, err);
            return error_hint(
                err, "',' and ':' end a term; a pattern with a ',' keeps the ':' of a regex");
        }
        matcher.match = pcre2_match_data_create(1, NULL);
        matcher.limits = pcre2_match_context_create(NULL);
        pcre2_set_match_limit(matcher.limits, MAX_STEPS);
        pcre2_set_heap_limit(matcher.limits, MAX_HEAP_KIB);
    }
    *out = xmalloc(sizeof **out);
    **out = matcher;
    return true;
}

void matcher_free(struct matcher *matcher) {
    if (!matcher)
        return;
    pcre2_code_free(matcher->regex);
    pcre2_match_context_free(matcher->limits);
    pcre2_match_data_free(matcher->match);
    free(matcher);
}

bool matcher_test(const struct matcher *matcher, const char *name, bool *matches,
                  struct error *err) {
    if (!matcher->regex) {
        *matches = fnmatch(matcher->term, name, FNM_NOESCAPE) == 0;
        return true;
    }
    int code = pcre2_match(matcher->regex, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0,
                           matcher->match, matcher->limits);
    *matches = code >= 0;
    if (*matches || code == PCRE2_ERROR_NOMATCH)
        return true;
    if (code == PCRE2_ERROR_MATCHLIMIT)
        error_set(err, ERROR_USAGE,
                  "'%.200s' takes too long to match: over the match limit of %d steps",
                  matcher->term, MAX_STEPS);
    else
        refuse(matcher->term, "takes too long to match", code, err);
    return error_hint(err, "write it without a repeat inside a repeat");
}
