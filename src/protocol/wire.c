#include "protocol/wire.h"

#include "base/compress.h"
#include "base/text.h"

#include <string.h>

enum { HEADER_BYTES = 5, NAME_BYTES = sizeof(struct digest) - 1 };

/* Gives where the frame starts, for finish_frame(). */
static size_t start_frame(struct buf *into, enum wire_type type) {
    const char header[HEADER_BYTES] = {(char)type};
    buf_append(into, header, sizeof header);
    return into->length - sizeof header;
}

static void finish_frame(struct buf *into, size_t start) {
    size_t length = into->length - start - HEADER_BYTES;
    for (size_t i = HEADER_BYTES - 1; i > 0; i--, length >>= 8)
        into->data[start + i] = (char)length;
}

void wire_put_beat(struct buf *into) {
    start_frame(into, WIRE_BEAT);
}

bool wire_put_message(struct buf *into, const json_t *message, size_t limit_bytes) {
    size_t start = start_frame(into, WIRE_MESSAGE);
    json_append_line(into, message);
    if (into->length - start - HEADER_BYTES > limit_bytes) {
        buf_truncate(into, start);
        return false;
    }
    finish_frame(into, start);
    return true;
}

void wire_put_chunk(struct buf *into, const char *sha256, const void *bytes, size_t length) {
    size_t start = start_frame(into, WIRE_CHUNK);
    buf_append(into, sha256, NAME_BYTES);
    if (length)
        compress_bytes(bytes, length, into);
    finish_frame(into, start);
}

enum wire_result wire_take(struct buf *from, size_t limit_bytes, struct wire_frame *out,
                           struct error *err) {
    if (from->length < HEADER_BYTES)
        return WIRE_INCOMPLETE;
    const unsigned char *header = (const unsigned char *)from->data;
    size_t length = 0;
    for (size_t i = 1; i < HEADER_BYTES; i++)
        length = length << 8 | header[i];
    if (header[0] != WIRE_MESSAGE && header[0] != WIRE_CHUNK &&
        (header[0] != WIRE_BEAT || length)) {
        error_set(err, ERROR_HOST, "bytes that are no message: '%.40s'", from->data);
        return WIRE_BROKEN;
    }
    if (length > limit_bytes) {
        error_set(err, ERROR_HOST, "a message of %s, past the limit of %s",
                  text_of_bytes((double)length).text, text_of_bytes((double)limit_bytes).text);
        return WIRE_BROKEN;
    }
    if (from->length < HEADER_BYTES + length)
        return WIRE_INCOMPLETE;
    *out = (struct wire_frame){header[0], from->data + HEADER_BYTES, length};
    buf_consume(from, HEADER_BYTES + length);
    return WIRE_TAKEN;
}

bool wire_read_message(const struct wire_frame *frame, json_t **out, struct error *err) {
    AUTO_JSON json_t *message =
        frame->type == WIRE_MESSAGE ? json_loadb(frame->body, frame->length, 0, NULL) : NULL;
    if (!json_is_object(message))
        return error_set(err, ERROR_HOST, "a message that is no JSON object");
    *out = TAKE(message);
    return true;
}

bool wire_read_chunk(const struct wire_frame *frame, struct digest *blob, struct buf *into,
                     struct error *err) {
    struct digest name = {0};
    memcpy(name.hex, frame->body, MIN(frame->length, NAME_BYTES));
    if (!digest_is_valid(name.hex))
        return error_set(err, ERROR_HOST, "a chunk that names no blob");
    *blob = name;
    return frame->length == NAME_BYTES ||
           decompress_bytes(frame->body + NAME_BYTES, frame->length - NAME_BYTES, WIRE_CHUNK_BYTES,
                            into, err);
}
