#include "spec/bundle/source_text.h"

#include "base/fs.h"
#include "base/text.h"
#include "csource/ctext.h"
#include "spec/layer.h"

#include <string.h>

static bool refuse_utf16(const char *path, const struct buf *bytes, struct error *err) {
    if (!text_marks_utf16(buf_text(bytes)))
        return true;
    error_set(err, ERROR_SPEC, "%s:1: the file is saved as UTF-16, which compilers do not read",
              path);
    return error_hint(err, "save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`");
}

bool source_text_read(const char *path, struct buf *into, struct error *err) {
    if (fs_read(path, MAX_SOURCE_BYTES, into, err) && refuse_utf16(path, into, err) &&
        fs_decode_text(path, into, err) && fs_refuse_nul(path, into, err))
        return true;
    err->kind = ERROR_SPEC;
    return false;
}

/* nvcc is the stricter: it refuses Latin-1 in a string, and look-alikes even in code that an #if
 * leaves out. `may_be_unread` leaves the rest of such code to the compiler. */
static bool check_token(struct ctoken token, bool for_nvcc, bool may_be_unread, struct error *err) {
    bool is_string = token.kind == CTOKEN_STRING;
    if (token.kind == CTOKEN_COMMENT || (!for_nvcc && (is_string || may_be_unread)))
        return true;
    const char *end = token.start + token.length;
    for (const char *at = token.start; at < end;) {
        size_t length = text_utf8_length(at, end - at);
        if (!length && !may_be_unread) {
            error_set(err, ERROR_SPEC,
                      "the byte 0x%02x is not UTF-8, but perhaps Latin-1 or Windows-1252",
                      (unsigned char)*at);
            return error_hint(err,
                              "save the file as UTF-8; only comments may be in another encoding");
        }
        if (length && !is_string && text_lookalike(at)) {
            error_set(err, ERROR_SPEC, "the code holds %s, which the compiler rejects",
                      text_lookalike(at));
            return error_hint(err, "%s; text from a web page or a document often has more",
                              text_false_blank(at) ? "replace it with a blank"
                                                   : "remove it, or type it again in ASCII");
        }
        at += MAX(length, 1U);
    }
    return true;
}

static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

bool source_text_check(const char *text, const char *path, enum language language,
                       struct error *err) {
    if (is_ascii(text))
        return true;
    bool for_nvcc = language == LANGUAGE_CUDA && !text_ends(path, ".c"), in_prose = false;
    size_t conditions = 0; /* open ones, from the first that is not an #ifndef, as guards are */
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;) {
        if (token.starts_directive) {
            struct clexer ahead = lexer;
            struct ctoken verb = clexer_next_code(&ahead);
            conditions += ctoken_is_any(verb, conditions ? "if ifdef ifndef" : "if ifdef");
            conditions -= conditions && ctoken_is(verb, "endif");
            in_prose = ctoken_is_any(verb, "error warning pragma");
        }
        if (!check_token(token, for_nvcc, conditions || (in_prose && token.in_directive), err))
            return error_wrap(err, "%s:%d", path, token.line);
    }
    return true;
}

bool source_text_mentions(const char *text, const char *name) {
    struct clexer lexer = clexer_of(strstr(text, name) ? text : "");
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;)
        if (ctoken_is(token, name))
            return true;
    return false;
}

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
