/* What the names and habits of a source suggest to a draft. */
#pragma once

#include "spec/sketch.h"

enum { MAX_THREADS = 1024, AXES = 3 };

/* Whether a part of the name, as in block_size or numElements, is one of `words`. */
bool clue_has_word(const char *name, const char *words);
bool clue_is_tuned(const char *name);
bool clue_is_size(const char *name);
bool clue_sizes_block(const struct sketch *sketch, const char *name);
bool clue_sizes_problem(const char *name); /* N or WIDTH, but not TILE_SIZE or BLOCK_M */
size_t clue_axis_named(const char *name);  /* 1 for BLOCK_Y */
/* How many axes of "threadIdx" or "blockIdx" the kernel uses. */
size_t clue_axes(const struct sketch *sketch, const char *variable);
/* A first value for a parameter that the source gives none. */
int64_t clue_usual_value(const struct sketch *sketch, const char *name);

bool clue_integer(const char *text, int64_t *out);
/* An expression of the source, with what the spec does not know written out. NULL if it cannot be;
 * the caller frees it. */
char *clue_expand(const struct sketch *sketch, const char *text);
