/* The words of an expression, and the names of its operators and functions. */
#pragma once

#include "model/expr/expr.h"

enum lexeme_kind { LEXEME_END, LEXEME_NAME, LEXEME_LITERAL, LEXEME_SYMBOL };

struct lexeme {
    enum lexeme_kind kind;
    const char *start;
    size_t length;
    struct value literal;
};

/* Reads the word at or after `at`. A name may hold dots. A quoted text goes into `arena`. */
MUST_USE bool lexeme_read(const char *at, struct arena *arena, struct lexeme *out,
                          struct error *err);
bool lexeme_is(const struct lexeme *lexeme, const char *text);

/* Binary operators bind the tighter, the later their level. */
enum precedence {
    LEVEL_NONE,
    LEVEL_COMPARE,
    LEVEL_BIT_OR,
    LEVEL_BIT_XOR,
    LEVEL_BIT_AND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_UNARY,
};

struct expr_spelling {
    const char *text;
    enum precedence level; /* of a binary operator */
    unsigned least, most;  /* a function's arguments; 0 for an operator */
};

enum { EXPR_OPS = EXPR_SIZEOF + 1 };
extern const struct expr_spelling expr_spellings[EXPR_OPS]; /* `text` is NULL for a leaf */
