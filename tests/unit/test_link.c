/* A real link to a real relay on this machine. */
#include "support/test.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "compile/toolchain/toolchain.h"
#include "fleet/link/links.h"

#include <signal.h>

enum { PATIENCE_MS = 300000 };

struct session {
    struct host host;
    struct links *links;
    struct link *link;
    struct buf notes;
};

/* Gives the next news but for notes, which must be `name`. */
static json_t *expect(struct session *session, const char *name) {
    for (double end_ms = clock_ms() + PATIENCE_MS; clock_ms() < end_ms;) {
        void *owner = NULL;
        AUTO_JSON json_t *news = links_take_news(session->links, &owner);
        const char *got = json_get_text(news, "news", "");
        if (!news)
            links_poll(session->links, NULL, 0, end_ms);
        else if (text_equal(got, "note"))
            buf_puts(&session->notes, json_get_text(news, "message", ""));
        else if (text_equal(got, name))
            return TAKE(news);
        else
            fail_msg("'%s' instead of '%s': %s", got, name, json_get_text(news, "message", ""));
    }
    fail_msg("no '%s'", name);
    return NULL;
}

/* The host's CUDA home is an empty folder, so it has no CUDA compiler. */
static void open_session(struct session *session, const char *dir) {
    *session = (struct session){.links = links_new()};
    session->host.name = xstrdup("here");
    session->host.vars = json_pack("{ss ss ss}", "tunectl_transport", "local", "tunectl_workdir",
                                   dir, "tunectl_cuda_home", dir);
    session->link =
        links_add(session->links, &session->host,
                  &(struct link_options){.skip_gpus = true, .skip_toolchains = true}, NULL);
    json_decref(expect(session, "facts"));
}

static void close_session(struct session *session) {
    links_free(session->links);
    host_release(&session->host);
    buf_release(&session->notes);
}

static void assert_answer(struct session *session, json_t *request, const char *name,
                          const char *key, const char *part) {
    link_request(session->link, request);
    AUTO_JSON json_t *news = expect(session, name);
    assert_contains(json_get_text(news, key, "(none)"), part);
    assert_true(link_is_idle(session->link));
}

TEST(a_stream_that_is_not_there_gets_an_answer) {
    struct session session;
    open_session(&session, dir);
    assert_answer(&session, test_json("{'request': 'status', 'stream': 's'}"), "status", "state",
                  "missing");
    assert_answer(&session, test_json("{'request': 'follow', 'stream': '..'}"), "refused", "kind",
                  "missing");
    assert_answer(&session, test_json("{'request': 'release', 'stream': 's'}"), "released",
                  "stream", "s");
    assert_answer(&session, test_json("{'request': 'dance'}"), "refused", "message", "unknown");
    close_session(&session);
}

TEST(a_submit_that_arrives_after_its_release_starts_nothing) {
    struct session session;
    open_session(&session, dir);
    assert_answer(&session, test_json("{'request': 'release', 'stream': 's'}"), "released",
                  "stream", "s");
    assert_answer(&session, test_json("{'request': 'submit', 'stream': 's', 'order': {}}"),
                  "refused", "message", "already over");
    assert_answer(&session, test_json("{'request': 'status', 'stream': 's'}"), "status", "state",
                  "missing");
    close_session(&session);
}

TEST(a_file_edited_after_it_was_hashed_is_refused) {
    struct session session;
    open_session(&session, dir);
    AUTO_FREE char *path = test_file(dir, "k.c", "after");
    struct digest before = sha256_of("before", 6);
    link_offer_file(session.link, before.hex, path);
    assert_answer(&session,
                  json_pack("{ss ss s{s[{s{s{s{ss}}}}]}}", "request", "submit", "stream", "s",
                            "order", "tasks", "problem", "files", "k.c", "sha256", before.hex),
                  "refused", "message", "changed");
    close_session(&session);
}

static json_t *describe_cuda(const char *compiler) {
    json_t *request = test_json(
        "{'request': 'describe', 'id': 0, 'arch': 'sm_90', 'problem': {'language': 'cuda',"
        " 'source': 'k.cu', 'kernel': 'k', 'files': {}, 'external': ['cuda_fp16.h'],"
        " 'params': {'B': ['32']}, 'block': 'B', 'grid': '1', 'args': {'y': 'out f32[32]'}}}");
    json_set_text(json_object_get(request, "problem"), "compiler", compiler);
    return request;
}

TEST(a_host_with_only_the_driver_gets_nvrtc_once) {
    AUTO_JSON json_t *here = NULL;
    struct error err;
    if (!toolchain_to_ship(NULL, &here, &err))
        skip_because("NVRTC is not installed");
    for (int visit = 0; visit < 2; visit++) {
        struct session session;
        open_session(&session, dir);
        assert_answer(&session, describe_cuda("nvcc"), "refused", "message", "no nvcc");
        link_request(session.link, describe_cuda("auto"));
        AUTO_JSON json_t *news = expect(&session, "toolchains");
        const json_t *nvrtc = json_array_get(json_object_get(news, "toolchains"), 0);
        assert_string_equal(json_get_text(nvrtc, "build", ""), json_get_text(here, "build", "?"));
        assert_int_equal(strstr(session.notes.data, "sending NVRTC") != NULL, visit == 0);
        close_session(&session);
    }
}

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_stream_that_is_not_there_gets_an_answer),
        IN_TEMP_DIR(a_submit_that_arrives_after_its_release_starts_nothing),
        IN_TEMP_DIR(a_file_edited_after_it_was_hashed_is_refused),
        IN_TEMP_DIR(a_host_with_only_the_driver_gets_nvrtc_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
