/* zstd, on whole buffers. Both append to `into`. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

void compress_bytes(const void *bytes, size_t length, struct buf *into);
/* Fails on damage, on a cut frame, and as soon as the output passes `limit_bytes`. */
MUST_USE bool decompress_bytes(const void *bytes, size_t length, size_t limit_bytes,
                               struct buf *into, struct error *err);
