#include "spec/clues.h"

#include "common/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define SIZE_WORDS                                                                                 \
    "n m k size count len length num nelem nelems numel elements rows cols nrows ncols columns "   \
    "width height depth w h nx ny nz dim total"
#define BLOCK_WORDS "block blocksize blockdim blk bs threads nthreads numthreads tpb nt wg"
#define NOT_BLOCK_WORDS "blocks sm thread row m n k min"
#define TUNING_WORDS BLOCK_WORDS " tile chunk vec vector thread unroll per warps stages items"

enum { EXPAND_DEPTH = 4 };

bool clue_has_word(const char *name, const char *words) {
    AUTO_BUF struct buf lowered = {0};
    for (const char *at = name; *at; at++) {
        if (at > name && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))
            buf_putc(&lowered, '_');
        buf_putc(&lowered, (char)tolower((unsigned char)*at));
    }
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, buf_text(&lowered), "_0123456789");
    for (size_t i = 0; i < parts.count; i++)
        if (text_is_any(parts.items[i], words))
            return true;
    return false;
}

static bool uses_axis(const struct sketch *sketch, const char *variable, size_t axis) {
    AUTO_FREE char *code = xprintf("%s.%c", variable, (int)('x' + axis));
    return outline_has(&sketch->outline, code);
}

size_t clue_axes(const struct sketch *sketch, const char *variable) {
    return uses_axis(sketch, variable, 2) ? 3 : uses_axis(sketch, variable, 1) ? 2 : 1;
}

size_t clue_axis_named(const char *name) {
    return clue_has_word(name, "z") ? 2 : clue_has_word(name, "y") ? 1 : 0;
}

bool clue_sizes_block(const struct sketch *sketch, const char *name) {
    return sketch->language == LANGUAGE_CUDA &&
           (outline_bounds_launch(&sketch->outline, name) ||
            (clue_has_word(name, BLOCK_WORDS) && !clue_has_word(name, NOT_BLOCK_WORDS)));
}

bool clue_is_tuned(const char *name) {
    return clue_has_word(name, TUNING_WORDS);
}

bool clue_is_size(const char *name) {
    return clue_has_word(name, SIZE_WORDS);
}

bool clue_sizes_problem(const char *name) {
    return clue_is_size(name) && !clue_is_tuned(name);
}

bool clue_integer(const char *text, int64_t *out) {
    AUTO_FREE char *bare = xstrdup(text + strspn(text, "( "));
    size_t digits = strspn(bare, "0123456789");
    bool plain = !bare[digits + strspn(bare + digits, "uUlL) ")];
    bare[digits] = '\0';
    return plain && text_to_int(bare, out) && *out <= INT32_MAX;
}

int64_t clue_usual_value(const struct sketch *sketch, const char *name) {
    size_t axes = clue_axes(sketch, "threadIdx");
    if (clue_sizes_block(sketch, name))
        return clue_axis_named(name) >= axes ? 1 : axes == 1 ? 256 : axes == 2 ? 16 : 8;
    if (clue_sizes_problem(name))
        return 1024;
    return clue_has_word(name, "tile block bm bn bk") && !clue_has_word(name, "x y z") ? 32 : 4;
}

static char *expand(const struct sketch *sketch, const char *text, int depth) {
    AUTO_BUF struct buf out = {0};
    struct clexer lexer = clexer_of(text);
    for (struct ctoken token; (token = clexer_next_code(&lexer)).kind != CTOKEN_END;) {
        AUTO_FREE char *word = ctokens_text(&token, 1);
        int64_t number;
        if (token.kind == CTOKEN_NAME && !strings_contain(&sketch->names, word)) {
            const char *value = json_get_text(sketch->outline.fixed, word,
                                              json_get_text(sketch->outline.guarded, word, NULL));
            AUTO_FREE char *inner = value && depth ? expand(sketch, value, depth - 1) : NULL;
            if (!inner)
                return NULL;
            buf_printf(&out, strchr(inner, ' ') && *inner != '(' ? "(%s)" : "%s", inner);
        } else if (clue_integer(word, &number)) {
            buf_printf(&out, "%" PRId64, number);
        } else {
            buf_printf(&out, ctoken_is_any(token, "+ - *") ? " %s " : "%s",
                       ctoken_is(token, "/") ? " // " : word);
        }
    }
    return buf_take(&out);
}

char *clue_expand(const struct sketch *sketch, const char *text) {
    return expand(sketch, text, EXPAND_DEPTH);
}
