#include "base/compress.h"

#include "base/text.h"

#include <zstd.h>

void compress_bytes(const void *bytes, size_t length, struct buf *into) {
    size_t room = ZSTD_compressBound(length);
    size_t size = ZSTD_compress(buf_reserve(into, room), room, bytes, length, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size))
        abort(); /* with this much room, only for want of memory */
    buf_commit(into, size);
}

static void stream_drop(ZSTD_DCtx **stream) {
    ZSTD_freeDCtx(*stream);
}

bool decompress_bytes(const void *bytes, size_t length, size_t limit_bytes, struct buf *into,
                      struct error *err) {
    return decompress_in_pieces(bytes, length, limit_bytes, into, NULL, NULL, err);
}

bool decompress_in_pieces(const void *bytes, size_t length, size_t limit_bytes, struct buf *into,
                          decompress_taker *take, void *context, struct error *err) {
    __attribute__((cleanup(stream_drop))) ZSTD_DCtx *stream = ZSTD_createDCtx();
    if (!stream)
        abort();
    ZSTD_inBuffer input = {bytes, length, 0};
    size_t total = 0, pending = 0;
    do {
        size_t room = ZSTD_DStreamOutSize();
        ZSTD_outBuffer output = {buf_reserve(into, room), room, 0};
        pending = ZSTD_decompressStream(stream, &output, &input);
        if (ZSTD_isError(pending))
            return error_set(err, ERROR_SYSTEM, "damaged zstd data: %s",
                             ZSTD_getErrorName(pending));
        buf_commit(into, output.pos);
        total += output.pos;
        if (total > limit_bytes)
            return error_set(err, ERROR_SYSTEM, "zstd data expands past the limit of %s",
                             text_of_bytes((double)limit_bytes).text);
        if (pending && input.pos == input.size && output.pos < room)
            return error_set(err, ERROR_SYSTEM, "the zstd data is cut short");
        if (take && !take(context, into, err))
            return false;
    } while (pending || input.pos < input.size);
    return true;
}
