/* A stream of frames, which must read the same whether it arrives at once or byte by byte. */
#include "fuzz.h"

#include "protocol/wire.h"

/* Writes what was understood as frames again. */
static void echo_frame(const struct wire_frame *frame, struct buf *echo) {
    AUTO_JSON json_t *message = NULL;
    AUTO_BUF struct buf bytes = {0};
    struct digest blob;
    struct error err = {0};
    if (frame->type == WIRE_BEAT) {
        wire_put_beat(echo);
    } else if (frame->type == WIRE_MESSAGE && wire_read_message(frame, &message, &err)) {
        assert_true(wire_put_message(echo, message, WIRE_MAX_NEWS_BYTES));
        json_get_error(message, &err);
        check_refusal(&err);
    } else if (frame->type == WIRE_CHUNK && wire_read_chunk(frame, &blob, &bytes, &err)) {
        assert_true(bytes.length <= WIRE_CHUNK_BYTES);
        wire_put_chunk(echo, blob.hex, bytes.data, bytes.length);
    } else {
        check_refusal(&err);
    }
}

static void echo_stream(const char *bytes, size_t length, size_t step, struct buf *echo) {
    AUTO_BUF struct buf received = {0};
    enum wire_result result = WIRE_INCOMPLETE;
    for (size_t at = 0; at < length && result != WIRE_BROKEN; at += step) {
        buf_append(&received, bytes + at, step);
        struct wire_frame frame;
        struct error err;
        while ((result = wire_take(&received, WIRE_MAX_NEWS_BYTES, &frame, &err)) == WIRE_TAKEN)
            echo_frame(&frame, echo);
    }
}

static void assert_same(const struct buf *a, const struct buf *b) {
    assert_int_equal(a->length, b->length);
    assert_memory_equal(buf_text(a), buf_text(b), a->length);
}

void fuzz_wire(struct input input) {
    AUTO_BUF struct buf at_once = {0};
    AUTO_BUF struct buf by_bytes = {0};
    AUTO_BUF struct buf again = {0};
    echo_stream(input.bytes, input.length, input.length, &at_once);
    echo_stream(input.bytes, input.length, 1, &by_bytes);
    assert_same(&at_once, &by_bytes);
    echo_stream(at_once.data, at_once.length, at_once.length, &again);
    assert_same(&at_once, &again);
}
