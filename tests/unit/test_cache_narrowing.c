/* Results as version 0.1.0 wrote them: with no mark of narrowing, and final however short. */
#include "cache/catalog/catalog.h"
#include "cache/writer.h"
#include "support/cache_rig.h"

#include <string.h>

#define DEFAULT "{'config': {'A': 1, 'B': 1}, 'time_ms': 5}"
#define FAST "{'config': {'A': 2, 'B': 1}, 'time_ms': 1}"
#define SLOW "{'config': {'A': 8, 'B': 1}, 'time_ms': 9}"
#define RACE(finalists) "{'default': " DEFAULT ", 'finalists': [" finalists "]}"

static void put_unmarked(struct rig *rig, const char *fields) {
    static const char mark[] = ",\"narrowed\":false";
    AUTO_JSON json_t *result = rig_result(rig, 1, 1, 5, fields);
    AUTO_FREE char *line = rig_line(rig, result);
    char *at = strstr(line, mark);
    assert_non_null(at);
    memmove(at, at + strlen(mark), strlen(at + strlen(mark)) + 1);
    free(rig_put_lines(rig, line));
}

static void expect_shown(const struct rig *rig, int a, bool provisional) {
    AUTO_RANKED_WINNERS struct ranked_winners all = {0};
    struct error err = {0};
    assert_ok(catalog_rank_winners(rig->cache, &(struct catalog_query){0}, NULL, &all, &err), err);
    assert_int_equal(all.count, 1);
    assert_int_equal(json_get_int(json_object_get(all.items->event, "config"), "A", 0), a);
    assert_int_equal(json_get_bool(all.items->event, "provisional"), provisional);
}

TEST(a_space_without_the_default_was_narrowed) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_unmarked(&rig, RACE(FAST ", " DEFAULT));
    rig_set_spec(&rig, "{'searched': {'A': ['8']}}");
    rig.problem->narrowed = false;
    put_unmarked(&rig, RACE(SLOW));
    expect_shown(&rig, 2, false);
}

TEST(a_spec_whose_default_is_never_searched_gets_its_new_winner) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_set_spec(&rig, "{'params': {'A': ['2', '8'], 'B': ['1']}, 'default': {'A': '1'}}");
    put_unmarked(&rig, RACE(FAST));
    rig_set_spec(&rig, "{'params': {'A': ['8'], 'B': ['1']}, 'default': {'A': '1'}}");
    put_unmarked(&rig, RACE(SLOW));
    expect_shown(&rig, 8, false);
}

TEST(the_spec_settles_what_may_be_an_edit) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_unmarked(&rig, RACE(FAST ", " DEFAULT));
    AUTO_RIG struct rig other = rig_open(dir, "c");
    other.stream = "other";
    other.at = rig.at;
    rig_set_spec(&other, "{'params': {'A': ['1', '8'], 'B': ['1']}}");
    put_unmarked(&other, RACE(DEFAULT));
    expect_shown(&other, 1, false);

    SCOPED(history) *history = rig_history(&rig, NULL);
    struct cache_key key = rig_key(&rig);
    cache_restate_result(history, &key, "again");
    expect_shown(&other, 2, false);
}

TEST(a_budget_that_timed_only_the_default_gave_no_final_winner) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 5, NULL));
    put_unmarked(&rig, "{'effort': {'end': 'budget', 'trials': 1, 'budget_s': 1}}");
    expect_shown(&rig, 1, true);
    SCOPED(history) *history = rig_history(&rig, &(struct goal){.budget_s = 1});
    assert_false(history_is_complete(history));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_space_without_the_default_was_narrowed),
        IN_TEMP_DIR(a_spec_whose_default_is_never_searched_gets_its_new_winner),
        IN_TEMP_DIR(the_spec_settles_what_may_be_an_edit),
        IN_TEMP_DIR(a_budget_that_timed_only_the_default_gave_no_final_winner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
