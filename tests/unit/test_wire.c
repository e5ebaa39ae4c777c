#include "support/test.h"

#include "protocol/wire.h"

static void a_message_arrives_whole_however_it_is_cut(void **state) {
    (void)state;
    AUTO_JSON json_t *sent = test_json("{'news': 'facts', 'n': 1}"), *got = NULL;
    AUTO_BUF struct buf stream = {0}, incoming = {0};
    struct wire_frame frame;
    struct error err;
    assert_true(wire_put_message(&stream, sent, 100));
    for (size_t i = 0; i < stream.length; i++) {
        assert_int_equal(wire_take(&incoming, 100, &frame, &err), WIRE_INCOMPLETE);
        buf_putc(&incoming, stream.data[i]);
    }
    wire_put_beat(&incoming);
    assert_int_equal(wire_take(&incoming, 100, &frame, &err), WIRE_TAKEN);
    assert_ok(wire_read_message(&frame, &got, &err), err);
    assert_true(json_equal(sent, got));
    assert_int_equal(wire_take(&incoming, 100, &frame, &err), WIRE_TAKEN);
    assert_int_equal(frame.type, WIRE_BEAT);
    assert_int_equal(incoming.length, 0);
}

static void a_message_past_the_limit_is_not_sent(void **state) {
    (void)state;
    AUTO_JSON json_t *message = test_json("{'text': '0123456789'}");
    AUTO_BUF struct buf stream = {0};
    assert_false(wire_put_message(&stream, message, 10));
    assert_int_equal(stream.length, 0);
}

static void a_bad_header_is_refused_before_its_body(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"hello", "no message"}, {"H\0\0\0\1", "no message"}, {"J\xff\xff\xff\xff", "limit"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUF struct buf incoming = {0};
        struct wire_frame frame;
        struct error err;
        buf_append(&incoming, cases[i][0], 5);
        assert_int_equal(wire_take(&incoming, 1000, &frame, &err), WIRE_BROKEN);
        assert_contains(err.message, cases[i][1]);
    }
}

static void a_chunk_is_compressed_and_cannot_expand_without_limit(void **state) {
    (void)state;
    static const char zeros[WIRE_CHUNK_BYTES + 1];
    struct digest name = sha256_of("", 0), read;
    AUTO_BUF struct buf stream = {0}, bytes = {0};
    struct wire_frame frame;
    struct error err;
    wire_put_chunk(&stream, name.hex, zeros, WIRE_CHUNK_BYTES);
    wire_put_chunk(&stream, name.hex, zeros, sizeof zeros);
    assert_int_equal(wire_take(&stream, 1000, &frame, &err), WIRE_TAKEN);
    assert_ok(wire_read_chunk(&frame, &read, &bytes, &err), err);
    assert_string_equal(read.hex, name.hex);
    assert_int_equal(bytes.length, WIRE_CHUNK_BYTES);
    assert_int_equal(wire_take(&stream, 1000, &frame, &err), WIRE_TAKEN);
    assert_false(wire_read_chunk(&frame, &read, &bytes, &err));
    assert_contains(err.message, "limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_arrives_whole_however_it_is_cut),
        cmocka_unit_test(a_message_past_the_limit_is_not_sent),
        cmocka_unit_test(a_bad_header_is_refused_before_its_body),
        cmocka_unit_test(a_chunk_is_compressed_and_cannot_expand_without_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
