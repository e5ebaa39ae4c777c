#include "support/test.h"

#include "fleet/state/state.h"

#define AUTO_STATE __attribute__((cleanup(state_release)))

/* One host has a share of one tuning. Each `later` is a field of a later version. */
static struct job_state load_state(void) {
    AUTO_JSON json_t *record = test_json(
        "{'later': 1, 'settings': {'later': 2, 'options': {'trials': 3}}, 'rejected': [],"
        " 'tasks': [{'problem': {'language': 'c', 'source': 'k.c', 'kernel': 'k', 'files': {},"
        "   'args': {'y': 'out f32[1]'}, 'params': {'A': [1, 2]}}}],"
        " 'members': [{'later': 3, 'host': {'name': 'a', 'groups': [], 'vars': {}},"
        "   'failure': {'kind': 'host', 'message': 'down'}}],"
        " 'tunings': [{'later': 4, 'task': 0, 'shape': {}, 'device': {}, 'toolchain': {}}],"
        " 'orders': [{'later': 5, 'stream': 's', 'member': 0, 'state': 'running', 'parts': ["
        "   {'later': 6, 'tuning': 0, 'kind': 'shared', 'share': [[0, 9]]}]}]}");
    struct job_state state = {0};
    struct error err;
    assert_ok(state_read_request(&state, record, &err), err);
    assert_true(state_read_progress(&state, record));
    return state;
}

static bool apply(struct job_state *state, const char *fields, struct error *err) {
    AUTO_JSON json_t *line = test_json("{'stream': 's', 'tuning': 0}");
    json_object_update_new(line, test_json(fields));
    struct checked_event checked;
    bool ok = state_check_event(state, state->assignments[0], line, 0, &checked, err) &&
              state_apply_event(state, state->assignments[0], &checked, 0, err);
    event_release(&checked.event);
    return ok;
}

static const json_t *first_of(const json_t *object, const char *key) {
    return json_array_get(json_object_get(object, key), 0);
}

TEST(a_record_keeps_unknown_fields) {
    AUTO_STATE struct job_state state = load_state();
    state.hosts[0].failure.kind = ERROR_NONE;
    AUTO_JSON json_t *record = state_to_json(&state, json_object());
    const json_t *objects[] = {record,
                               json_object_get(record, "settings"),
                               first_of(record, "members"),
                               first_of(record, "tunings"),
                               first_of(record, "orders"),
                               first_of(first_of(record, "orders"), "parts")};
    for (size_t i = 0; i < ARRAY_LEN(objects); i++)
        assert_int_equal(json_get_int(objects[i], "later", 0), i + 1);
    assert_null(json_object_get(first_of(record, "members"), "failure"));
}

TEST(a_config_counts_once_with_its_last_status) {
    AUTO_STATE struct job_state state = load_state();
    static const char *const lines[] = {
        "{'event': 'trial', 'config': {'A': 1}, 'status': 'ok', 'time_ms': 2}",
        "{'event': 'trial', 'config': {'A': 2}, 'status': 'ok', 'time_ms': 3}",
        "{'event': 'trial', 'config': {'A': 2}, 'status': 'crash', 'revised': true}",
        "{'event': 'of a later version'}",
        "{'event': 'finish', 'end': 'of a later version'}",
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        assert_ok(apply(&state, lines[i], &err), err);
    const struct part *part = state.assignments[0]->parts[0];
    assert_int_equal(part->counts[TRIAL_OK], 1);
    assert_int_equal(part->counts[TRIAL_CRASH], 1);
    assert_true(state.tunings[0]->best_ms == 2);
    assert_true(part_covers(part) && !part_is_live(part));
    assert_false(tuning_conclude(state.tunings[0])); /* a share decides nothing */
}

TEST(a_refused_event_changes_nothing) {
    static const char *const rows[][2] = {
        {"{'event': 'note', 'stream': 't'}", "another job's event"},
        {"{'event': 'finish', 'tuning': 1}", "a search that it was not given"},
        {"{'event': 'trial', 'tuning': null}", "a search that it was not given"},
        {"{'event': 'start'}", "without a toolchain"},
        {"{'event': 'start', 'toolchain': {'name': 'cc'}}", "another toolchain"},
        {"{'event': 'trial', 'config': {'A': 3}, 'status': 'crash'}", "does not fit"},
        {"{'event': 'result'}", "only a share"},
        {"{'event': 'share', 'share': [[9, 0]]}", "a share that it was not given"},
        {"{'event': 'found', 'id': 2}", "out of turn"},
        {"{'event': 'found', 'id': 1}", "malformed"},
    };
    AUTO_STATE struct job_state state = load_state();
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct error err;
        assert_false(apply(&state, rows[i][0], &err));
        assert_int_equal(err.kind, ERROR_HOST);
        assert_contains(err.message, rows[i][1]);
        assert_int_equal(state.assignments[0]->seq, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_keeps_unknown_fields),
        cmocka_unit_test(a_config_counts_once_with_its_last_status),
        cmocka_unit_test(a_refused_event_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
