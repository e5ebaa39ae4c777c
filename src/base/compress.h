/* zstd, on whole buffers. Each appends to `into`. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

void compress_bytes(const void *bytes, size_t length, struct buf *into);

/* Fails on damage, on a cut frame, and as soon as the output passes `limit_bytes`. */
MUST_USE bool decompress_bytes(const void *bytes, size_t length, size_t limit_bytes,
                               struct buf *into, struct error *err);
/* The same, but calls `take` whenever `into` has grown, to consume what it can. If that gives
 * false, so does this, with `err` as `take` left it. */
typedef bool decompress_taker(void *context, struct buf *into, struct error *err);
MUST_USE bool decompress_in_pieces(const void *bytes, size_t length, size_t limit_bytes,
                                   struct buf *into, decompress_taker *take, void *context,
                                   struct error *err);
