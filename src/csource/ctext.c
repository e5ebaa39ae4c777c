#include "csource/ctext.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MAX_RAW_DELIMITER = 16 };

static bool is_name_char(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

/* LF, or a CR that no LF follows. */
static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

/* The length of the backslash and line end at `at`, or 0. Compilers allow blanks between them. */
static size_t splice_length(const char *at) {
    if (*at != '\\')
        return 0;
    const char *end = at + 1 + strspn(at + 1, " \t");
    end += text_starts(end, "\r\n");
    return ends_line(end) ? end + 1 - at : 0;
}

static void skip_blanks(struct clexer *lexer) {
    for (;;) {
        size_t splice = splice_length(lexer->at);
        if (!splice && !isspace((unsigned char)*lexer->at))
            return;
        if (ends_line(lexer->at)) {
            lexer->line_start = true;
            lexer->in_directive = false;
        }
        lexer->line += splice || ends_line(lexer->at);
        lexer->at += splice ? splice : 1;
    }
}

static const char *end_of_comment(const char *at) {
    if (at[1] == '*') {
        const char *close = strstr(at + 2, "*/");
        return close ? close + 2 : at + strlen(at);
    }
    while (*at && !ends_line(at))
        at += MAX(splice_length(at), 1U);
    return at;
}

/* An unclosed quote, as in the prose of an #error, ends with its line. */
static const char *end_of_quote(const char *at) {
    char quote = *at++;
    while (*at && *at != quote && !ends_line(at))
        at += MAX(splice_length(at), *at == '\\' && at[1] ? 2U : 1U);
    return at + (*at == quote);
}

static const char *end_of_raw_string(const char *quote) {
    size_t length = strcspn(quote + 1, "( \n\\");
    if (quote[1 + length] != '(' || length > MAX_RAW_DELIMITER)
        return end_of_quote(quote);
    AUTO_FREE char *closing = xprintf(")%.*s\"", (int)length, quote + 1);
    const char *close = strstr(quote + 1 + length, closing);
    return close ? close + length + 2 : quote + strlen(quote);
}

static const char *end_of_number(const char *at) {
    for (at++;; at++) {
        bool exponent_sign = (*at == '+' || *at == '-') && strchr("eEpP", at[-1]);
        bool separator = *at == '\'' && is_name_char(at[1]);
        if (!is_name_char(*at) && *at != '.' && !exponent_sign && !separator)
            return at;
    }
}

static const char *end_of_word(const char *at, enum ctoken_kind *kind) {
    struct ctoken word = {.start = at};
    while (is_name_char(*at))
        at++;
    word.length = at - word.start;
    *kind = CTOKEN_STRING;
    if (*at == '"' && ctoken_is_any(word, "R LR uR UR u8R"))
        return end_of_raw_string(at);
    if ((*at == '"' || *at == '\'') && ctoken_is_any(word, "L u U u8"))
        return end_of_quote(at);
    *kind = CTOKEN_NAME;
    return at;
}

static const char *end_of_token(const char *at, enum ctoken_kind *kind) {
    if (!*at) {
        *kind = CTOKEN_END;
        return at;
    }
    if (*at == '/' && (at[1] == '/' || at[1] == '*')) {
        *kind = CTOKEN_COMMENT;
        return end_of_comment(at);
    }
    if (*at == '"' || *at == '\'') {
        *kind = CTOKEN_STRING;
        return end_of_quote(at);
    }
    if (isdigit((unsigned char)at[*at == '.'])) {
        *kind = CTOKEN_NUMBER;
        return end_of_number(at);
    }
    if (is_name_char(*at))
        return end_of_word(at, kind);
    *kind = CTOKEN_PUNCT;
    return at + 1;
}

struct clexer clexer_of(const char *text) {
    return (struct clexer){.at = text_after_mark(text), .line = 1, .line_start = true};
}

struct ctoken clexer_next(struct clexer *lexer) {
    skip_blanks(lexer);
    struct ctoken token = {.start = lexer->at, .line = lexer->line};
    const char *end = end_of_token(lexer->at, &token.kind);
    token.length = end - token.start;
    token.starts_directive = lexer->line_start && *token.start == '#';
    lexer->in_directive |= token.starts_directive;
    token.in_directive = lexer->in_directive && token.kind != CTOKEN_END;
    if (token.kind != CTOKEN_COMMENT)
        lexer->line_start = false;
    for (; lexer->at < end; lexer->at++)
        lexer->line += ends_line(lexer->at);
    return token;
}

struct ctoken clexer_next_code(struct clexer *lexer) {
    struct ctoken token = clexer_next(lexer);
    while (token.kind == CTOKEN_COMMENT)
        token = clexer_next(lexer);
    return token;
}

bool ctoken_is(struct ctoken token, const char *text) {
    return strlen(text) == token.length && (!*text || !memcmp(token.start, text, token.length));
}

bool ctoken_is_any(struct ctoken token, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (length && length == token.length && memcmp(token.start, words, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

void ctokens_release(struct ctokens *tokens) {
    free(tokens->items);
    *tokens = (struct ctokens){0};
}

char *ctokens_text(const struct ctoken *tokens, size_t count) {
    struct buf text = {0};
    for (size_t i = 0; i < count; i++) {
        if (i && tokens[i].start != tokens[i - 1].start + tokens[i - 1].length)
            buf_putc(&text, ' ');
        buf_append(&text, tokens[i].start, tokens[i].length);
    }
    return buf_take(&text);
}

void clexer_read_directive(struct clexer *lexer, struct ctokens *words) {
    ctokens_release(words);
    for (struct clexer ahead = *lexer;; *lexer = ahead) {
        struct ctoken token = clexer_next_code(&ahead);
        if (!token.in_directive || token.starts_directive)
            return;
        *APPEND(words->items, words->count) = token;
    }
}

bool clexer_next_directive(struct clexer *lexer, struct ctokens *words) {
    for (struct ctoken token; (token = clexer_next(lexer)).kind != CTOKEN_END;) {
        if (!token.starts_directive)
            continue;
        clexer_read_directive(lexer, words);
        if (words->count)
            return true;
    }
    return false;
}

const char *cname_unqualified(const char *name) {
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

struct cinclude *ctext_includes(const char *text, size_t *count) {
    struct cinclude *includes = NULL;
    *count = 0;
    AUTO_CTOKENS struct ctokens words = {0};
    for (struct clexer lexer = clexer_of(text); clexer_next_directive(&lexer, &words);) {
        if (words.count < 2 || !ctoken_is_any(words.items[0], "include include_next"))
            continue;
        const char *open = words.items[1].start;
        if (*open != '<' && *open != '"')
            continue;
        size_t length = strcspn(open + 1, *open == '<' ? ">\n" : "\"\n");
        if (length && open[1 + length] == (*open == '<' ? '>' : '"'))
            *APPEND(includes, *count) =
                (struct cinclude){xstrndup(open + 1, length), *open == '<', words.items[0].line};
    }
    return includes;
}

void cincludes_free(struct cinclude *includes, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(includes[i].name);
    free(includes);
}
