/* The frames that the controller and a relay exchange: a type byte, four bytes of length with the
 * highest first, and that many bytes. See docs/protocol.md. */
#pragma once

#include "base/json.h"

enum wire_type {
    WIRE_BEAT = 'H',    /* empty: the sender is alive */
    WIRE_MESSAGE = 'J', /* a JSON object */
    WIRE_CHUNK = 'B',   /* a blob's SHA-256, then its next bytes as one zstd frame; none ends it */
};

enum {
    WIRE_MAX_REQUEST_BYTES = 64 << 20,
    WIRE_MAX_NEWS_BYTES = 4 << 20,
    WIRE_CHUNK_BYTES = 256 << 10, /* the most that one chunk expands to */
    WIRE_BEATS_PER_TIMEOUT = 4,
};

struct wire_frame {
    enum wire_type type;
    const char *body; /* valid until the buffer it was taken from next grows */
    size_t length;
};

enum wire_result { WIRE_TAKEN, WIRE_INCOMPLETE, WIRE_BROKEN };

void wire_put_beat(struct buf *into);
/* False, with nothing added, if the message is larger than `limit_bytes`. */
bool wire_put_message(struct buf *into, const json_t *message, size_t limit_bytes);
void wire_put_chunk(struct buf *into, const char *sha256, const void *bytes, size_t length);

/* Consumes one frame. A bad type or length is found from the header alone. */
enum wire_result wire_take(struct buf *from, size_t limit_bytes, struct wire_frame *out,
                           struct error *err);
MUST_USE bool wire_read_message(const struct wire_frame *frame, json_t **out, struct error *err);
/* Appends the chunk's bytes to `into`. */
MUST_USE bool wire_read_chunk(const struct wire_frame *frame, struct digest *blob, struct buf *into,
                              struct error *err);
