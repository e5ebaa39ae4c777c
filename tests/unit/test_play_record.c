#include "support/test.h"

#include "playbook/play_record.h"

enum { MAX_TASKS = 3 };

TEST(the_status_of_a_play_follows_from_its_tasks) {
    static const struct {
        enum exit_status expected;
        size_t count;
        struct {
            enum play_action action;
            int status;
        } tasks[MAX_TASKS];
    } cases[] = {
        {EXIT_DONE, 0},
        {EXIT_DONE, 2, {{PLAY_TUNE, EXIT_DONE}, {PLAY_NOTIFY, NO_STATUS}}},
        {EXIT_PARTIAL, 2, {{PLAY_TUNE, EXIT_DONE}, {PLAY_PUSH, EXIT_NO_RESULT}}},
        {EXIT_SLOWER, 2, {{PLAY_TUNE, EXIT_USAGE}, {PLAY_TUNE, EXIT_SLOWER}}},
        /* A copy counts as a result only where nothing was to be tuned, and a post never. */
        {EXIT_USAGE, 2, {{PLAY_TUNE, EXIT_USAGE}, {PLAY_PUSH, EXIT_DONE}}},
        {EXIT_PARTIAL,
         3,
         {{PLAY_TUNE, NO_STATUS}, {PLAY_EXPORT, EXIT_NOT_CACHED}, {PLAY_PULL, EXIT_DONE}}},
        {EXIT_NOT_CACHED,
         3,
         {{PLAY_EXPORT, EXIT_NOT_CACHED}, {PLAY_PUSH, EXIT_NO_RESULT}, {PLAY_NOTIFY, EXIT_DONE}}},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct play_state play = {0};
        for (size_t k = 0; k < cases[i].count; k++)
            json_decref(play_state_add_task(&play, k, cases[i].tasks[k].action, xstrdup("k.c"),
                                            cases[i].tasks[k].status));
        assert_int_equal(play_state_status(&play), cases[i].expected);
        free(play.tasks);
        arena_release(&play.texts);
    }
}

TEST(a_stored_record_is_read_and_written_back_alike) {
    setenv("XDG_STATE_HOME", dir, true);
    AUTO_JSON json_t *stored = json_loads(
        "{\"format\": 1, \"playbook\": \"/p/n.yml\", \"dir\": \"/p\", \"flags\": [\"trials=3\"], "
        "\"inputs\": \"i\", \"digest\": \"d\", \"started\": 5.5, \"next\": 2, \"job\": \"b\", "
        "\"job_end\": 3, \"detached\": true, \"jobs\": [\"a\", \"b\"], \"evaluated\": 4, "
        "\"reused\": 1, \"failed_hosts\": 0, \"gate_failed\": true, \"winners\": [], "
        "\"errors\": [{\"event\": \"spec_error\", \"file\": \"x.c\"}], \"tasks\": ["
        "{\"event\": \"task\", \"task\": 1, \"action\": \"tune\", \"subject\": \"k.c\", "
        "\"outcome\": \"partial\", \"status\": 3}, {\"event\": \"task\", \"task\": 2, "
        "\"action\": \"push\", \"subject\": \"out\", \"outcome\": \"skipped\"}]}",
        0, NULL);
    SCOPED(play_record) *writer = play_record_new(&(struct play_command){"/p/n.yml", "/p"});
    assert_true(play_record_claim(writer));
    assert_false(play_record_is_open(writer));
    assert_int_equal(json_dump_file(stored, writer->path, 0), 0);

    assert_null(play_record_of_job("c"));
    SCOPED(play_record) *record = play_record_of_job("a");
    assert_non_null(record);
    assert_false(play_record_claim(record));
    assert_string_equal(record->state.job, "b");
    assert_int_equal(record->state.tasks[0].outcome, TASK_PARTIAL);
    assert_int_equal(record->state.tasks[1].action, PLAY_PUSH);

    struct error err;
    assert_true(play_record_save(record, &err));
    AUTO_JSON json_t *written = json_load_file(record->path, 0, NULL);
    assert_true(json_equal(written, stored));

    record->state.status = EXIT_DONE;
    assert_true(play_record_save(record, &err));
    assert_null(play_record_of_job("a"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_status_of_a_play_follows_from_its_tasks),
        IN_TEMP_DIR(a_stored_record_is_read_and_written_back_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
