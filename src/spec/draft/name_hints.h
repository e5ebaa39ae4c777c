/* What the names and habits of a source suggest to a draft. */
#pragma once

#include "spec/draft/sketch.h"

enum { MAX_THREADS = 1024, AXES = 3 };

/* Whether a part of the name, as in block_size or numElements, is one of `words`. */
bool hint_has_word(const char *name, const char *words);
bool hint_is_tuned(const char *name);
bool hint_is_size(const char *name);
bool hint_sizes_block(const struct sketch *sketch, const char *name);
bool hint_sizes_problem(const char *name); /* N or WIDTH, but not TILE_SIZE or BLOCK_M */
size_t hint_axis_named(const char *name);  /* 1 for BLOCK_Y */
/* `variable` is "threadIdx" or "blockIdx". */
bool hint_uses_axis(const struct sketch *sketch, const char *variable, size_t axis);

static inline size_t hint_axes(const struct sketch *sketch, const char *variable) {
    return hint_uses_axis(sketch, variable, 2) ? 3 : hint_uses_axis(sketch, variable, 1) ? 2 : 1;
}

/* A first value for a parameter that the source gives none. */
int64_t hint_usual_value(const struct sketch *sketch, const char *name);

/* An expression of the source, with what the spec does not know written out. NULL if it cannot be;
 * the caller frees it. */
char *hint_expand(const struct sketch *sketch, const char *text);
/* Its value, if that is from 0 to INT32_MAX and depends on no parameter. */
bool hint_integer(const struct sketch *sketch, const char *text, int64_t *out);
/* The same, but only of numbers, as (1 << 7): what follows from another name is not tuned. */
bool hint_plain_integer(const struct sketch *sketch, const char *text, int64_t *out);
