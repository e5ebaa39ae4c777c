/* Records that must not be believed: from the future, of other host files, or of a host's fault. */
#include "base/clock.h"
#include "cache/catalog/catalog.h"
#include "cache/upkeep/upkeep.h"
#include "protocol/build_failure.h"
#include "support/cache_rig.h"

enum { YEAR_S = 365 * 86400 };

/* Past the writer, which would correct its time. */
static void put_at(struct rig *rig, json_t *record, double at_s) {
    json_set_real(record, "at", at_s);
    AUTO_FREE char *line = rig_line(rig, record);
    AUTO_JSON json_t *stored = json_loads(line, 0, NULL);
    json_set_real(stored, "at", at_s);
    AUTO_BUF struct buf text = {0};
    json_append_line(&text, stored);
    free(rig_put_lines(rig, text.data));
    json_decref(record);
}

static void expect_winner(const struct rig *rig, const char *config) {
    AUTO_JSON json_t *best = rig_best(rig);
    assert_json(json_object_get(best, "config"), config);
}

static void expect_history(const struct rig *rig, struct goal goal, const char *host_files,
                           size_t reusable, bool complete) {
    AUTO_JSON json_t *files = host_files ? test_json(host_files) : NULL;
    struct cache_key key = rig_key(rig);
    key.host_files = files;
    SCOPED(history) *history = NULL;
    struct error err;
    assert_true(history_load(rig->cache, &key, rig->shape, &goal, &history, &err));
    assert_int_equal(history_reusable_count(history), reusable);
    assert_int_equal(history_is_complete(history), complete);
}

static size_t collect_garbage(struct rig *rig, double older_than_s) {
    AUTO_JSON json_t *report = json_array();
    struct error err;
    assert_true(cache_gc(rig->cache,
                         &(struct gc_request){.remove = true, .older_than_s = older_than_s}, report,
                         &err));
    return json_array_size(report);
}

TEST(a_record_from_the_future_answers_but_is_never_young) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_at(&rig, rig_trial(&rig, 3, 1, 1, NULL), clock_unix_s() + YEAR_S);
    put_at(&rig, rig_result(&rig, 3, 1, 1, NULL), clock_unix_s() + YEAR_S);
    expect_history(&rig, (struct goal){0}, NULL, 1, true);
    expect_history(&rig, (struct goal){.max_age_s = 10 * YEAR_S}, NULL, 0, false);
}

TEST(a_record_from_the_future_yields_to_one_that_knew_nothing_of_it) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_at(&rig, rig_trial(&rig, 3, 1, 1, NULL), clock_unix_s() + YEAR_S);
    rig.stream = "sound";
    rig_put(&rig, rig_trial(&rig, 3, 1, 9, NULL));
    rig_put(&rig, rig_trial(&rig, 4, 1, 5, NULL));
    expect_winner(&rig, "{'A': 4, 'B': 1}");

    rig_put(&rig, rig_result(&rig, 4, 1, 5, NULL));
    rig.stream = "ahead";
    put_at(&rig, rig_result(&rig, 3, 1, 1, NULL), clock_unix_s() + YEAR_S);
    expect_winner(&rig, "{'A': 4, 'B': 1}");

    rig_change(&rig.toolchain, "{'build': 'another'}");
    put_at(&rig, rig_result(&rig, 5, 1, 1, NULL), clock_unix_s() + YEAR_S);
    AUTO_RANKED_WINNERS struct ranked_winners all = {0};
    struct error err;
    assert_true(
        catalog_rank_winners(rig.cache, &(struct catalog_query){rig.problem}, NULL, &all, &err));
    assert_json(json_object_get(all.items[0].event, "config"), "{'A': 4, 'B': 1}");
}

TEST(gc_dates_a_record_from_the_future_by_its_file) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_at(&rig, rig_trial(&rig, 3, 1, 1, NULL), clock_unix_s() + YEAR_S);
    assert_int_equal(collect_garbage(&rig, 3600), 0);
    clock_sleep_ms(30);
    assert_int_equal(collect_garbage(&rig, 0.01), 1);
    assert_int_equal(rig_count(&rig), 0);
}

TEST(records_count_while_the_host_has_the_files_that_their_builds_read) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 5, NULL));
    rig_put(&rig, rig_trial(&rig, 3, 1, 1, "{'read': {'/a.h': 'old'}}"));
    rig_put(&rig, rig_result(&rig, 3, 1, 1, "{'read': {'/a.h': 'old'}}"));
    AUTO_JSON json_t *files = cache_host_files(rig.cache, rig.problem, NULL);
    assert_json(files, "{'/a.h': 'old'}");
    expect_history(&rig, (struct goal){0}, "{'/a.h': 'old'}", 2, true);
    expect_history(&rig, (struct goal){0}, "{'/a.h': 'new'}", 1, false);

    rig_put(&rig,
            rig_result(&rig, 1, 1, 5, "{'read': {'/a.h': 'new'}, 'effort': {'end': 'converged'}}"));
    expect_winner(&rig, "{'A': 1, 'B': 1}");
    expect_history(&rig, (struct goal){0}, "{'/a.h': 'old'}", 2, true);
}

TEST(a_compile_error_that_was_the_hosts_fault_is_tried_again_once) {
    static const char *const messages[] = {
        "the compiler ended with SIGABRT", /* a Python program's worker */
        "the compiler ended with SIGSEGV",
        "the compiler crashed with SIGBUS",
        "ld: cannot find -lwork: No such file or directory",
        "k.c:1:10: fatal error: work.h: No such file or directory",
        "k.cu(1): catastrophic error: cannot open source file \"work.h\"",
        "OSError: [Errno 28] No space left on device",
    };
    for (size_t i = 0; i < ARRAY_LEN(messages); i++) {
        AUTO_FREE char *name = xprintf("c%zu", i);
        AUTO_RIG struct rig rig = rig_open(dir, name);
        json_t *failed = rig_trial(&rig, 2, 1, 0, "{'status': 'compile_error'}");
        json_set_text(failed, "message", messages[i]);
        rig_put(&rig, failed);
        rig_put(&rig, rig_trial(&rig, 3, 1, 1, NULL));
        rig_put(&rig, rig_result(&rig, 3, 1, 1, NULL));
        collect_garbage(&rig, 0);
        expect_history(&rig, (struct goal){0}, NULL, 1, false);
        expect_winner(&rig, "{'A': 3, 'B': 1}");

        /* A search that has since converged without that config is over. */
        rig_put(&rig, rig_result(&rig, 3, 1, 1, "{'confirmed': true}"));
        expect_history(&rig, (struct goal){0}, NULL, 1, true);

        failed = rig_trial(&rig, 2, 1, 0, "{'status': 'compile_error', 'confirmed': true}");
        json_set_text(failed, "message", messages[i]);
        rig_put(&rig, failed);
        expect_history(&rig, (struct goal){0}, NULL, 2, true);
    }
}

TEST(an_error_in_the_code_stays_cached) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 2, 1, 0,
                            "{'status': 'compile_error', 'message':"
                            " 'k.c:1:2: error: #error out of memory'}"));
    rig_put(&rig, rig_trial(&rig, 3, 1, 1, NULL));
    rig_put(&rig, rig_result(&rig, 3, 1, 1, NULL));
    expect_history(&rig, (struct goal){0}, NULL, 2, true);
}

static void each_compilers_words_tell_whose_fault_it_is(void **state) {
    static const struct {
        const char *message;
        enum build_failure failure;
    } cases[] = {
        {"k.c:1:10: fatal error: 'a.h' file not found", BUILD_FAILURE_NO_HEADER},
        {"<command-line>: fatal error: a.h: No such file or directory", BUILD_FAILURE_NO_HEADER},
        {"k.cu(1): catastrophic error: could not open source file \"a.h\"",
         BUILD_FAILURE_NO_HEADER},
        {"ld: cannot find -lwork", BUILD_FAILURE_NO_LIBRARY},
        {"ld.lld: error: unable to find library -lwork", BUILD_FAILURE_NO_LIBRARY},
        {"clang: error: no such file or directory: 'libwork.a'", BUILD_FAILURE_NO_LIBRARY},
        {"first\nld: memory exhausted", BUILD_FAILURE_OF_HOST},
        {"cc: fatal error: cannot execute 'as': execvp: No such file or directory",
         BUILD_FAILURE_OF_HOST},
        {"undefined reference to `work'", BUILD_FAILURE_OF_CODE},
        {"k.c:2:1: error: expected ';'\n  2 | puts(\"No such file or directory\")",
         BUILD_FAILURE_OF_CODE},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(build_failure_of(cases[i].message), cases[i].failure);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_record_from_the_future_answers_but_is_never_young),
        IN_TEMP_DIR(a_record_from_the_future_yields_to_one_that_knew_nothing_of_it),
        IN_TEMP_DIR(gc_dates_a_record_from_the_future_by_its_file),
        IN_TEMP_DIR(records_count_while_the_host_has_the_files_that_their_builds_read),
        IN_TEMP_DIR(a_compile_error_that_was_the_hosts_fault_is_tried_again_once),
        IN_TEMP_DIR(an_error_in_the_code_stays_cached),
        cmocka_unit_test(each_compilers_words_tell_whose_fault_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
