#include "support/test.h"

#include "fleet/link/handshake_limit.h"
#include "fleet/link/link_talk.h"
#include "protocol/wire.h"

#define AUTO_TALK __attribute__((cleanup(talk_release)))

static bool hears(struct talk *talk, const char *text) {
    AUTO_JSON json_t *message = test_json(text);
    struct error err;
    return talk_hear(talk, message, &err);
}

/* The messages that go out now; a chunk stands as the count of its bytes. */
static void assert_sends(struct talk *talk, const char *expected) {
    AUTO_BUF struct buf outgoing = {0};
    AUTO_JSON json_t *sent = json_array();
    struct wire_frame frame;
    struct error err;
    talk_send(talk, &outgoing);
    while (wire_take(&outgoing, WIRE_MAX_REQUEST_BYTES, &frame, &err) == WIRE_TAKEN) {
        AUTO_BUF struct buf bytes = {0};
        struct digest name;
        json_t *message = NULL;
        assert_ok(frame.type == WIRE_CHUNK ? wire_read_chunk(&frame, &name, &bytes, &err)
                                           : wire_read_message(&frame, &message, &err),
                  err);
        json_array_append_new(sent, message ? message : json_integer((json_int_t)bytes.length));
    }
    assert_json(sent, expected);
}

static void assert_news(struct talk *talk, const char *key, const char *part) {
    AUTO_JSON json_t *news = talk_take_news(talk);
    assert_contains(json_get_text(news, key, "(none)"), part);
}

static void start(struct talk *talk) {
    talk_init(talk);
    assert_true(hears(talk, "{'news': 'facts', 'facts': {}}"));
    assert_news(talk, "news", "facts");
}

static void answers_wait_for_the_facts(void **state) {
    (void)state;
    AUTO_TALK struct talk talk;
    talk_init(&talk);
    talk_ask(&talk, test_json("{'request': 'describe', 'id': 7}"));
    assert_sends(&talk, "[{'request': 'describe', 'id': 7, 'tag': 1}]");
    assert_true(hears(&talk, "{'news': 'toolchains', 'tag': 1, 'id': 8}"));
    assert_null(talk_take_news(&talk));
    assert_true(hears(&talk, "{'news': 'facts', 'facts': {}}"));
    assert_news(&talk, "news", "facts");
    AUTO_JSON json_t *answer = talk_take_news(&talk);
    assert_json(answer, "{'news': 'toolchains', 'id': 7}");
    assert_false(talk_is_waiting(&talk));
}

static struct digest offer(struct talk *talk, const char *dir, const char *name, const char *text) {
    AUTO_FREE char *path = test_file(dir, name, text);
    struct digest digest = sha256_of(text, strlen(text));
    uploads_offer_file(&talk->uploads, digest.hex, path);
    return digest;
}

TEST(a_submit_sends_what_is_missing_and_holds_back_its_stream) {
    AUTO_TALK struct talk talk;
    start(&talk);
    offer(&talk, dir, "old", "the host has this");
    offer(&talk, dir, "source", "abc");
    put_file(dir, "source", "edited since");
    AUTO_FREE char *missing = xprintf("{'news': 'missing', 'tag': 1, 'blobs': ['%s']}",
                                      offer(&talk, dir, "copy", "abc").hex);
    talk_ask(&talk, test_json("{'request': 'submit', 'stream': 's'}"));
    talk_ask(&talk, test_json("{'request': 'follow', 'stream': 's'}"));
    assert_sends(&talk, "[{'request': 'submit', 'stream': 's', 'tag': 1}]");
    assert_true(hears(&talk, missing));
    assert_sends(&talk, "[3, 0, {'request': 'submit', 'stream': 's', 'tag': 1}]");
    assert_true(hears(&talk, "{'news': 'submitted', 'tag': 1}"));
    assert_sends(&talk, "[{'request': 'follow', 'stream': 's', 'tag': 2}]");
}

static void a_host_gets_nothing_that_was_not_offered(void **state) {
    (void)state;
    AUTO_TALK struct talk talk;
    start(&talk);
    talk_ask(&talk, test_json("{'request': 'submit', 'stream': 's'}"));
    assert_sends(&talk, "[{'request': 'submit', 'stream': 's', 'tag': 1}]");
    assert_true(hears(&talk, "{'news': 'missing', 'tag': 1, 'blobs': ['../notes.txt']}"));
    assert_sends(&talk, "[]");
    assert_news(&talk, "message", "not on offer");
}

static void following_resumes_after_the_last_event(void **state) {
    (void)state;
    AUTO_TALK struct talk talk;
    start(&talk);
    talk_ask(&talk, test_json("{'request': 'follow', 'stream': 's', 'after': 4}"));
    assert_sends(&talk, "[{'request': 'follow', 'stream': 's', 'after': 4, 'tag': 1}]");
    assert_true(hears(&talk, "{'news': 'following', 'tag': 1}"));
    assert_true(hears(&talk, "{'news': 'event', 'tag': 1, 'event': {'stream': 's', 'seq': 5}}"));
    assert_false(hears(&talk, "{'news': 'event', 'tag': 1, 'event': {'stream': 's', 'seq': 7}}"));
    assert_false(hears(&talk, "{'news': 'event', 'tag': 1, 'event': {'stream': 't', 'seq': 6}}"));
    talk_restart(&talk);
    assert_sends(&talk, "[{'request': 'follow', 'stream': 's', 'after': 5, 'tag': 1}]");
}

static void what_was_not_asked_for_is_refused(void **state) {
    (void)state;
    AUTO_TALK struct talk talk;
    start(&talk);
    talk_ask(&talk, test_json("{'request': 'status', 'stream': 's'}"));
    assert_sends(&talk, "[{'request': 'status', 'stream': 's', 'tag': 1}]");
    assert_false(hears(&talk, "{'news': 'facts', 'facts': {}}"));
    assert_false(hears(&talk, "{'news': 'released', 'tag': 1}"));
    assert_false(hears(&talk, "{'news': 'status', 'tag': 2}"));
    assert_false(hears(&talk, "{'news': 'failed'}"));
    int notes = 0;
    while (notes < 1000 && hears(&talk, "{'news': 'note', 'message': 'again'}"))
        notes++;
    assert_int_equal(notes, 100);
}

static size_t enter_all(struct handshake_limit *limit, const char holders[32]) {
    size_t entered = 0;
    while (entered < 32 && handshake_limit_enter(limit, &holders[entered]))
        entered++;
    return entered;
}

static void handshakes_take_turns_and_thin_out_when_dropped(void **state) {
    (void)state;
    static const char holders[32];
    struct handshake_limit *limit = NULL, *same = NULL, *other = NULL;
    assert_true(handshake_limit_move(&limit, holders, "a:22"));
    assert_false(handshake_limit_move(&limit, holders, "a:22"));
    handshake_limit_move(&same, holders, "a:22");
    handshake_limit_move(&other, holders, "b:22");
    assert_int_equal(enter_all(limit, holders), 8);
    assert_false(handshake_limit_enter(same, &holders[8]));
    assert_true(handshake_limit_enter(other, &holders[8]));
    assert_false(handshake_limit_exit(other, &holders[8], true));
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(handshake_limit_exit(limit, &holders[i], i < 3), i < 3);
    assert_int_equal(enter_all(limit, holders), 5);
    handshake_limit_move(&limit, holders, NULL);
    handshake_limit_move(&same, holders, NULL);
    handshake_limit_move(&other, holders, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_wait_for_the_facts),
        IN_TEMP_DIR(a_submit_sends_what_is_missing_and_holds_back_its_stream),
        cmocka_unit_test(a_host_gets_nothing_that_was_not_offered),
        cmocka_unit_test(following_resumes_after_the_last_event),
        cmocka_unit_test(what_was_not_asked_for_is_refused),
        cmocka_unit_test(handshakes_take_turns_and_thin_out_when_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
