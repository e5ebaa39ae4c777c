#include "spec/draft/name_hints.h"

#include "base/text.h"
#include "model/expr/expr.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define SIZE_WORDS                                                                                 \
    "n m k size count len length num nelem nelems numel elements rows cols nrows ncols columns "   \
    "width height depth w h nx ny nz dim total"
#define BLOCK_WORDS "block blocksize blockdim blk bs threads nthreads numthreads tpb nt wg"
#define NOT_BLOCK_WORDS "blocks sm thread row m n k min"
#define TUNING_WORDS BLOCK_WORDS " tile chunk vec vector thread unroll per warps stages items"

enum { MAX_EXPANDED_TOKENS = 1000 }; /* macros may name each other, or double at each step */

bool hint_has_word(const char *name, const char *words) {
    AUTO_BUF struct buf lowered = {0};
    for (const char *at = name; *at; at++) {
        if (at > name && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))
            buf_putc(&lowered, '_');
        buf_putc(&lowered, (char)tolower((unsigned char)*at));
    }
    AUTO_STRINGS struct strings parts = strings_of_parts(buf_text(&lowered), "_0123456789");
    for (size_t i = 0; i < parts.count; i++)
        if (text_is_any(parts.items[i], words))
            return true;
    return false;
}

bool hint_uses_axis(const struct sketch *sketch, const char *variable, size_t axis) {
    AUTO_FREE char *code = xprintf("%s.%c", variable, (int)('x' + axis));
    return outline_has(&sketch->outline, code);
}

size_t hint_axis_named(const char *name) {
    return hint_has_word(name, "z") ? 2 : hint_has_word(name, "y") ? 1 : 0;
}

bool hint_sizes_block(const struct sketch *sketch, const char *name) {
    return sketch->language == LANGUAGE_CUDA &&
           (outline_bounds_launch(&sketch->outline, name) ||
            (hint_has_word(name, BLOCK_WORDS) && !hint_has_word(name, NOT_BLOCK_WORDS)));
}

bool hint_is_tuned(const char *name) {
    return hint_has_word(name, TUNING_WORDS);
}

bool hint_is_size(const char *name) {
    return hint_has_word(name, SIZE_WORDS);
}

bool hint_sizes_problem(const char *name) {
    return hint_is_size(name) && !hint_is_tuned(name);
}

int64_t hint_usual_value(const struct sketch *sketch, const char *name) {
    size_t axes = hint_axes(sketch, "threadIdx");
    if (hint_sizes_block(sketch, name))
        return hint_axis_named(name) >= axes ? 1 : axes == 1 ? 256 : axes == 2 ? 16 : 8;
    if (hint_sizes_problem(name))
        return 1024;
    return hint_has_word(name, "tile block bm bn bk") && !hint_has_word(name, "x y z") ? 32 : 4;
}

/* As C reads 0x80, 010, 0b11, 1'024 and 16u. */
static bool read_literal(const char *text, int64_t *out) {
    AUTO_BUF struct buf digits = {0};
    bool binary = text_starts_any_case(text, "0b");
    for (text += binary ? 2 : 0; *text; text++)
        buf_append(&digits, text, *text != '\'');
    char *end;
    *out = strtoll(buf_text(&digits), &end, binary ? 2 : 0);
    return digits.length && !end[strspn(end, "uUlL")];
}

/* Whether it is one word, or all within one pair of brackets. */
static bool is_operand(const char *text) {
    for (int depth = 0; *text; text++) {
        depth += (*text == '(') - (*text == ')');
        if (!depth && !text_is_word_char(*text) && (*text != ')' || text[1]))
            return false;
    }
    return true;
}

static char *expand(const struct sketch *sketch, const char *text, size_t *tokens) {
    AUTO_BUF struct buf out = {0};
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        AUTO_FREE char *word = ctokens_text(&token, 1);
        int64_t number;
        if (++*tokens > MAX_EXPANDED_TOKENS || ctoken_is(token, "?"))
            return NULL;
        if (ctoken_is(token, ":") || (token.kind == CTOKEN_NAME && text_starts(lexer.at, "::")))
            continue; /* constants are known without their namespaces */
        if (token.kind == CTOKEN_NAME && !strings_contain(&sketch->names, word)) {
            const char *value = outline_value(&sketch->outline, word);
            AUTO_FREE char *inner = value ? expand(sketch, value, tokens) : NULL;
            if (!inner)
                return NULL;
            buf_printf(&out, is_operand(inner) ? "%s" : "(%s)", inner);
        } else if (token.kind == CTOKEN_NUMBER && read_literal(word, &number)) {
            buf_printf(&out, "%" PRId64, number);
        } else {
            buf_printf(&out, ctoken_is_any(token, "+ - *") ? " %s " : "%s",
                       ctoken_is(token, "/") ? " // " : word);
        }
    }
    return out.length ? buf_take(&out) : NULL;
}

char *hint_expand(const struct sketch *sketch, const char *text) {
    return expand(sketch, text, &(size_t){0});
}

bool hint_integer(const struct sketch *sketch, const char *text, int64_t *out) {
    AUTO_FREE char *expanded = hint_expand(sketch, text);
    AUTO_ARENA struct arena arena = {0};
    struct value value;
    struct error not_constant;
    if (!expanded || !expr_eval_text(expanded, &arena, &value, &not_constant) ||
        value.kind != VALUE_INT || value.integer < 0 || value.integer > INT32_MAX)
        return false;
    *out = value.integer;
    return true;
}

bool hint_plain_integer(const struct sketch *sketch, const char *text, int64_t *out) {
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next(&lexer)).kind != CTOKEN_END;)
        if (token.kind == CTOKEN_NAME)
            return false;
    return hint_integer(sketch, text, out);
}
