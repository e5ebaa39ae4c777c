#include "model/expr/expr_lexer.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

const struct expr_spelling expr_spellings[EXPR_OPS] = {
    [EXPR_UNIFORM] = {"uniform", .least = 2, .most = 2},
    [EXPR_NORMAL] = {"normal", .least = 2, .most = 2},
    [EXPR_RANDINT] = {"randint", .least = 2, .most = 2},
    [EXPR_NOT] = {"not"},
    [EXPR_AND] = {"and"},
    [EXPR_OR] = {"or"},
    [EXPR_IF] = {"if"},
    [EXPR_IN] = {"in"},
    [EXPR_LESS] = {"<", LEVEL_COMPARE},
    [EXPR_LESS_EQUAL] = {"<=", LEVEL_COMPARE},
    [EXPR_GREATER] = {">", LEVEL_COMPARE},
    [EXPR_GREATER_EQUAL] = {">=", LEVEL_COMPARE},
    [EXPR_EQUAL] = {"==", LEVEL_COMPARE},
    [EXPR_NOT_EQUAL] = {"!=", LEVEL_COMPARE},
    [EXPR_ADD] = {"+", LEVEL_SUM},
    [EXPR_SUBTRACT] = {"-", LEVEL_SUM},
    [EXPR_MULTIPLY] = {"*", LEVEL_PRODUCT},
    [EXPR_DIVIDE] = {"/", LEVEL_PRODUCT},
    [EXPR_FLOOR_DIVIDE] = {"//", LEVEL_PRODUCT},
    [EXPR_MODULO] = {"%", LEVEL_PRODUCT},
    [EXPR_POWER] = {"**"},
    [EXPR_CDIV] = {"cdiv", .least = 2, .most = 2},
    [EXPR_ROUND_UP] = {"round_up", .least = 2, .most = 2},
    [EXPR_BIT_AND] = {"&", LEVEL_BIT_AND},
    [EXPR_BIT_OR] = {"|", LEVEL_BIT_OR},
    [EXPR_BIT_XOR] = {"^", LEVEL_BIT_XOR},
    [EXPR_SHIFT_LEFT] = {"<<", LEVEL_SHIFT},
    [EXPR_SHIFT_RIGHT] = {">>", LEVEL_SHIFT},
    [EXPR_MIN] = {"min", .least = 2, .most = UINT_MAX},
    [EXPR_MAX] = {"max", .least = 2, .most = UINT_MAX},
    [EXPR_NEGATE] = {"-"},
    [EXPR_PLUS] = {"+"},
    [EXPR_INVERT] = {"~"},
    [EXPR_ABS] = {"abs", .least = 1, .most = 1},
    [EXPR_INT] = {"int", .least = 1, .most = 1},
    [EXPR_FLOAT] = {"float", .least = 1, .most = 1},
    [EXPR_FLOOR] = {"floor", .least = 1, .most = 1},
    [EXPR_CEIL] = {"ceil", .least = 1, .most = 1},
    [EXPR_LOG2] = {"log2", .least = 1, .most = 1},
    [EXPR_SQRT] = {"sqrt", .least = 1, .most = 1},
    [EXPR_EXP] = {"exp", .least = 1, .most = 1},
    [EXPR_SIN] = {"sin", .least = 1, .most = 1},
    [EXPR_COS] = {"cos", .least = 1, .most = 1},
    [EXPR_SIZEOF] = {"sizeof", .least = 1, .most = 1},
};

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

static int base_of(const char *number) {
    int letter = number[0] == '0' ? tolower((unsigned char)number[1]) : 0;
    return letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
}

static size_t number_length(const char *number) {
    size_t length = 1;
    while (is_word_character(number[length]) ||
           ((number[length] == '-' || number[length] == '+') && base_of(number) == 10 &&
            tolower((unsigned char)number[length - 1]) == 'e'))
        length++;
    return length;
}

static bool refuse_number(const char *digits, const char *rest, struct error *err) {
    error_set(err, ERROR_SPEC, "'%s' is not a number", digits);
    if (rest[strspn(rest, "fFuUlL")])
        return false;
    return error_hint(err, "write %.*s, without C's suffix", (int)(rest - digits), digits);
}

static bool read_number(struct lexeme *lexeme, struct error *err) {
    AUTO_BUF struct buf plain = {0};
    for (size_t i = 0; i < lexeme->length; i++)
        if (lexeme->start[i] != '_')
            buf_putc(&plain, lexeme->start[i]);
    const char *digits = buf_text(&plain);
    int base = base_of(digits);
    char *rest = NULL;
    if (base == 10 && strpbrk(digits, ".eE")) {
        lexeme->literal = value_of_real(strtod(digits, &rest));
        return !*rest || refuse_number(digits, rest, err);
    }
    const char *first = digits + (base == 10 ? 0 : 2);
    errno = 0;
    lexeme->literal = value_of_int(strtoll(first, &rest, base));
    if (errno)
        return error_set(err, ERROR_SPEC, "%s does not fit in 64 bits", digits);
    if (*rest || rest == first)
        return refuse_number(digits, rest == first ? digits : rest, err);
    if (base != 10 || digits[0] != '0' || !lexeme->literal.integer)
        return true;
    const char *bare = digits + strspn(digits, "0");
    error_set(err, ERROR_SPEC, "'%s' starts with a zero", digits);
    return error_hint(err, "write %s, or 0o%s for an octal number", bare, bare);
}

static bool read_quoted(struct lexeme *lexeme, struct arena *arena, struct error *err) {
    const char *close = strchr(lexeme->start + 1, *lexeme->start);
    if (!close)
        return error_set(err, ERROR_SPEC, "a quote is not closed");
    lexeme->length = close + 1 - lexeme->start;
    lexeme->literal = value_of_token(arena_text(arena, lexeme->start + 1, lexeme->length - 2));
    return true;
}

static bool refuse_character(const char *at, struct error *err) {
    static const char *const remedies[][2] = {
        {"!", "write 'not x' for '!x'"},
        {"?", "write 'a if condition else b' for 'condition ? a : b'"},
        {"=", "write '==' to compare"},
        {"$", "write a name as it is; ${NAME} is only for flags and file names"},
        {"\u00d7", "write '*' to multiply"},
        {"\u2212", "write '-', the minus sign of ASCII"},
    };
    int length = (int)MAX(text_utf8_length(at, strlen(at)), 1);
    error_set(err, ERROR_SPEC, "unexpected '%.*s'", length, at);
    for (size_t i = 0; i < ARRAY_LEN(remedies); i++)
        if (text_starts(at, remedies[i][0]))
            return error_hint(err, "%s", remedies[i][1]);
    return text_lookalike(at) &&
           error_hint(err, "that is %s; type it again in ASCII", text_lookalike(at));
}

static size_t symbol_length(const char *at) {
    static const char *const pairs[] = {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++)
        if (text_starts(at, pairs[i]))
            return 2;
    return strchr("+-*/%<>&|^~()[],", *at) ? 1 : 0;
}

bool lexeme_read(const char *at, struct arena *arena, struct lexeme *out, struct error *err) {
    while (isspace((unsigned char)*at))
        at++;
    *out = (struct lexeme){LEXEME_LITERAL, at};
    if (!*at) {
        out->kind = LEXEME_END;
        return true;
    }
    if (isdigit((unsigned char)at[*at == '.'])) {
        out->length = number_length(at);
        return read_number(out, err);
    }
    if (*at == '"' || *at == '\'')
        return read_quoted(out, arena, err);
    if (isalpha((unsigned char)*at) || *at == '_') {
        out->kind = LEXEME_NAME;
        while (is_word_character(at[out->length]))
            out->length++;
        return true;
    }
    out->kind = LEXEME_SYMBOL;
    out->length = symbol_length(at);
    return out->length || refuse_character(at, err);
}

bool lexeme_is(const struct lexeme *lexeme, const char *text) {
    return lexeme->kind != LEXEME_LITERAL && lexeme->length == strlen(text) &&
           strncmp(lexeme->start, text, lexeme->length) == 0;
}
