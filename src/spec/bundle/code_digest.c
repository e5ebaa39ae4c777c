#include "spec/bundle/code_digest.h"

#include "csource/ctext.h"
#include "spec/layer.h"

#include <string.h>

static bool is_operator(struct ctoken token) {
    return token.kind == CTOKEN_PUNCT && !strchr("()[]{},;", *token.start);
}

/* Whether a gap between them changes their meaning: `+ +`, `L "a"`, `#define F (x)`. */
static bool gap_matters(struct ctoken before, struct ctoken token, size_t place_in_directive) {
    if (before.kind != CTOKEN_PUNCT && token.kind != CTOKEN_PUNCT)
        return true;
    return (is_operator(before) && is_operator(token)) ||
           (place_in_directive == 3 && ctoken_is(token, "("));
}

struct digest source_code_digest(const char *text, bool by_line) {
    AUTO_BUF struct buf code = {0};
    struct ctoken before = {.kind = CTOKEN_END, .start = text};
    size_t place_in_directive = 0;
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;) {
        if (token.kind == CTOKEN_COMMENT && (!by_line || layer_in_comment(token.start)))
            continue;
        place_in_directive =
            token.in_directive && !token.starts_directive ? place_in_directive + 1 : 0;
        if (token.starts_directive || token.in_directive != before.in_directive)
            buf_putc(&code, '\n');
        else if (before.length && token.start != before.start + before.length &&
                 gap_matters(before, token, place_in_directive))
            buf_putc(&code, ' ');
        if (by_line && token.line != before.line)
            buf_printf(&code, "@%d@", token.line);
        buf_append(&code, token.start, token.length);
        before = token;
    }
    return sha256_of(buf_text(&code), code.length);
}
