/* Merging, verifying and collecting garbage. */
#include "base/clock.h"
#include "base/fs.h"
#include "base/rng.h"
#include "cache/remote/remote.h"
#include "cache/store/layout.h"
#include "cache/upkeep/upkeep.h"
#include "support/cache_rig.h"

#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

static struct remote_tally copy(struct rig *rig, enum remote_direction direction,
                                const struct rig *other) {
    struct remote_request request = {cache_dir(other->cache)};
    struct remote_tally tally = {0};
    struct error err = {0};
    assert_ok(remote_sync(rig->cache, direction, &request, &tally, &err), err);
    return tally;
}

static json_t *collect(struct rig *rig, struct gc_request request) {
    json_t *garbage = json_array();
    struct error err = {0};
    assert_ok(cache_gc(rig->cache, &request, garbage, &err), err);
    return garbage;
}

static size_t count_garbage(struct rig *rig, struct gc_request request) {
    AUTO_JSON json_t *garbage = collect(rig, request);
    return json_array_size(garbage);
}

static char *damage_in(struct rig *rig) {
    struct audit audit = {0};
    struct error err = {0};
    assert_ok(cache_verify(rig->cache, NULL, &audit, &err), err);
    AUTO_STRINGS struct strings damage = audit.damage;
    return strings_join(&damage, "\n");
}

static char *known_lines(const struct rig *rig) {
    SCOPED(history) *history = rig_history(rig, NULL);
    AUTO_BUF struct buf text = {0};
    rig_write_known(history, &text);
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, buf_text(&text), "\n");
    strings_sort(&lines);
    return strings_join(&lines, "\n");
}

/* All that a reader can see. */
static char *view_of(const struct rig *rig) {
    SCOPED(history) *history = rig_history(rig, NULL);
    AUTO_JSON json_t *best = history_best_event(history, true), *ids = history_result_ids(history);
    AUTO_FREE char *winner = json_canonical(best), *current = json_canonical(ids);
    AUTO_FREE char *known = known_lines(rig), *path = rig_path(rig, "cache.json");
    AUTO_BUF struct buf summary = {0};
    struct error err = {0};
    assert_ok(fs_read(path, 1 << 20, &summary, &err), err);
    return xprintf("%s %s %d %s %s", winner, current, history_is_complete(history), known,
                   buf_text(&summary));
}

/* Few configs, times and moments, so that ties and contradictions are the rule. */
static json_t *random_record(struct rig *rig, struct rng *rng) {
    static const char *const trials[] = {"{}",
                                         "{}",
                                         "{}",
                                         "{'pruned': true}",
                                         "{'disturbed': true}",
                                         "{'status': 'wrong_result'}",
                                         "{'status': 'host_fault'}"};
    int a = 1 + (int)rng_below(rng, 5);
    double time_ms = 1 + (double)rng_below(rng, 2);
    rig->at = 1000 + (double)rng_below(rng, 3);
    if (rng_below(rng, 5))
        return rig_trial(rig, a, 1, time_ms, trials[rng_below(rng, ARRAY_LEN(trials))]);
    AUTO_FREE char *fields =
        xprintf("{'supersedes': ['source%d:%d'], 'effort': {'end': 'converged', 'trials': %d}}",
                (int)rng_below(rng, 3), (int)rng_below(rng, 9), (int)rng_below(rng, 2));
    return rig_result(rig, a, 1, time_ms, fields);
}

static const char *const source_names[] = {"source0", "source1", "source2"};

/* Two segments. With `forged`, some records have another source's id, and say something else. */
static void fill_randomly(struct rig *rig, int count, bool forged, struct rng *rng) {
    const char *own = rig->stream;
    for (int segment = 0; segment < 2; segment++) {
        AUTO_BUF struct buf lines = {0};
        for (int i = 0; i < count / 2; i++) {
            rig->stream = !forged || rng_below(rng, 4) ? own : source_names[rng_below(rng, 3)];
            AUTO_JSON json_t *record = random_record(rig, rng);
            AUTO_FREE char *line = rig_line(rig, record);
            buf_puts(&lines, line);
        }
        free(rig_put_lines(rig, lines.data));
    }
}

TEST(merging_in_any_order_with_gc_between_gives_the_same_cache) {
    enum { SEEDS = 12, FEW = 8, ENOUGH_FOR_AN_INDEX = 160 };
    /* Every order of three, with one source twice. */
    static const int orders[][4] = {{0, 1, 2, 0}, {2, 1, 0, 1}, {1, 0, 1, 2},
                                    {2, 0, 2, 1}, {0, 0, 2, 1}, {1, 2, 0, 2}};
    int winners = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        AUTO_FREE char *place = xprintf("%s/%d", dir, (int)seed), *first = NULL;
        struct rng rng = {seed};
        bool forged = seed % 3 == 0;
        struct rig sources[ARRAY_LEN(source_names)];
        for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
            sources[i] = rig_open(place, source_names[i]);
            fill_randomly(&sources[i], seed % 2 ? ENOUGH_FOR_AN_INDEX : FEW, forged, &rng);
        }
        for (size_t order = 0; order < ARRAY_LEN(orders); order++) {
            AUTO_FREE char *name = xprintf("merged%zu", order);
            AUTO_FREE char *hub_name = xprintf("hub%zu", order);
            AUTO_RIG struct rig merged = rig_open(place, name), hub = rig_open(place, hub_name);
            for (size_t i = 0; i < ARRAY_LEN(orders[0]); i++) {
                struct rig *source = &sources[orders[order][i]];
                bool through_hub = order && rng_below(&rng, 2);
                if (through_hub)
                    copy(source, REMOTE_PUSH, &hub);
                copy(&merged, REMOTE_PULL, through_hub ? &hub : source);
                if (order && rng_below(&rng, 2))
                    count_garbage(&merged, (struct gc_request){.remove = true});
            }
            AUTO_FREE char *view = view_of(&merged);
            if (first && strcmp(first, view) != 0)
                fail_msg("seed %d, order %zu:\n%s\n%s", (int)seed, order, first, view);
            first = first ? first : TAKE(view);
        }
        for (size_t i = 0; i < ARRAY_LEN(sources); i++)
            rig_release(&sources[i]);
        winners += strstr(first, "\"event\":\"best\"") != NULL;
    }
    assert_true(winners > SEEDS / 2);
}

TEST(copying_skips_what_is_there_and_mends_what_has_rotted) {
    AUTO_RIG struct rig ours = rig_open(dir, "ours"), theirs = rig_open(dir, "theirs");
    rig_put(&ours, rig_trial(&ours, 1, 1, 1, NULL));
    assert_int_equal(copy(&ours, REMOTE_PUSH, &theirs).copied, 2);
    struct remote_tally again = copy(&ours, REMOTE_PUSH, &theirs);
    assert_true(again.copied == 0 && again.present == 2);

    AUTO_FREE char *our_copy = rig_segment(&ours, 0), *their_copy = rig_segment(&theirs, 0);
    assert_int_equal(truncate(our_copy, 9), 0);
    assert_int_equal(copy(&ours, REMOTE_PUSH, &theirs).refused, 1);
    assert_int_equal(copy(&ours, REMOTE_PULL, &theirs).copied, 1);
    assert_int_equal(truncate(their_copy, 9), 0);
    assert_int_equal(copy(&ours, REMOTE_PUSH, &theirs).copied, 1);
    assert_int_equal(rig_count(&theirs), 1);
}

TEST(what_is_damaged_foreign_or_misnamed_is_not_copied) {
    AUTO_RIG struct rig ours = rig_open(dir, "ours"), theirs = rig_open(dir, "theirs");
    rig_put(&theirs, rig_trial(&theirs, 1, 1, 1, NULL));
    AUTO_FREE char *damaged = rig_segment(&theirs, 0), *trials = path_parent(damaged);
    assert_int_equal(truncate(damaged, 9), 0);
    rig_put(&theirs, rig_trial(&theirs, 2, 1, 1, NULL));
    AUTO_FREE char *foreign = rig_put_lines(&theirs, "{\"event\": \"trial\"}\n");
    AUTO_FREE char *fifo = xprintf("%s/%064d.jsonl.zst", trials, 0);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    AUTO_FREE char *huge = xprintf("%s/%064d.jsonl.zst", trials, 1);
    put_file("", huge, "");
    assert_int_equal(truncate(huge, 1L << 30), 0);
    put_file(trials, "x y", "");

    struct remote_tally tally = copy(&ours, REMOTE_PULL, &theirs);
    assert_true(tally.copied == 2 && tally.refused == 5);
    AUTO_FREE char *warnings = rig_warnings(&ours), *damage = damage_in(&ours);
    assert_contains(warnings, damaged);
    assert_contains(warnings, foreign);
    assert_contains(warnings, "limit of 64 MiB");
    assert_string_equal(damage, "");
    assert_int_equal(rig_count(&ours), 1);
}

TEST(a_run_copies_only_its_own_problems_and_tag) {
    AUTO_RIG struct rig ours = rig_open(dir, "ours"), theirs = rig_open(dir, "theirs");
    rig_put(&theirs, rig_trial(&theirs, 1, 1, 1, NULL));
    theirs.tag = "other";
    rig_put(&theirs, rig_trial(&theirs, 1, 1, 1, NULL));
    theirs.tag = NULL;
    rig_set_spec(&theirs, "{'flags': ['-O1']}");
    rig_put(&theirs, rig_trial(&theirs, 1, 1, 1, NULL));
    AUTO_STRINGS struct strings problems = {0};
    strings_add(&problems, name_of_problem(ours.problem).text);
    struct remote_request request = {cache_dir(theirs.cache), &problems, "default"};
    assert_int_equal(remote_sync_briefly(ours.cache, REMOTE_PULL, &request), 2);
    assert_int_equal(rig_count(&ours), 1);
}

TEST(verify_names_each_kind_of_damage) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 1, NULL));
    AUTO_FREE char *clean = damage_in(&rig), *cut = rig_segment(&rig, 0);
    assert_string_equal(clean, "");
    AUTO_FREE char *long_line = xprintf("%0999999d\n", 0);
    AUTO_FREE char *too_long = rig_put_lines(&rig, long_line),
                   *junk = rig_put_lines(&rig, "junk\n");
    AUTO_FREE char *folder = rig_path(&rig, ""), *problem = test_file(folder, "problem.json", "{}");
    AUTO_FREE char *misnamed = test_file(folder, "trials/old.jsonl.zst", "");
    assert_int_equal(truncate(cut, 0), 0);
    AUTO_FREE char *damage = damage_in(&rig);
    const char *const named[] = {cut, too_long, junk, problem, misnamed, "limit of 256 KiB"};
    for (size_t i = 0; i < ARRAY_LEN(named); i++)
        assert_contains(damage, named[i]);
}

TEST(gc_only_reports_until_told_and_keeps_all_that_can_be_used) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 8, 2, 1, NULL));
    AUTO_FREE char *damaged = rig_segment(&rig, 0), *folder = rig_path(&rig, "");
    assert_int_equal(truncate(damaged, 9), 0);
    AUTO_JSON json_t *trial = rig_trial(&rig, 1, 1, 2, NULL);
    rig_put(&rig, json_incref(trial));
    rig_change(&trial, "{'from_the_future': [1.10, {}]}");
    AUTO_FREE char *richer = rig_line(&rig, trial);
    free(rig_put_lines(&rig, richer));
    rig_put(&rig, rig_trial(&rig, 2, 1, 0, "{'status': 'host_fault'}"));
    rig_put(&rig, rig_trial(&rig, 3, 1, 0, "{'status': 'new_status'}"));
    rig_put(&rig, rig_trial(&rig, 4, 1, 1, "{'verdict': 'other'}"));
    rig_put(&rig, rig_result(&rig, 1, 1, 2, NULL));
    strstr(richer, "trial")[0] = 'T'; /* an event that this version does not know */
    AUTO_FREE char *novel = rig_put_lines(&rig, richer);
    AUTO_FREE char *old = test_file(folder, ".tmp-1", "x"),
                   *young = test_file(folder, ".tmp-2", "x");
    assert_int_equal(utime(old, &(struct utimbuf){1, 1}), 0);
    AUTO_FREE char *before = view_of(&rig);

    assert_int_equal(count_garbage(&rig, (struct gc_request){0}), 3);
    assert_true(fs_exists(damaged) && fs_exists(old));
    AUTO_JSON json_t *garbage = collect(&rig, (struct gc_request){.remove = true});
    assert_contains(json_get_text(json_array_get(garbage, 2), "reason", ""),
                    "1 repeated and 1 never reused of 6 records");
    assert_true(!fs_exists(damaged) && !fs_exists(old) && fs_exists(young) && fs_exists(novel));
    assert_null(rig_segment(&rig, 2));
    AUTO_FREE char *after = view_of(&rig);
    assert_string_equal(before, after);
    assert_contains(after, "from_the_future");
    assert_int_equal(count_garbage(&rig, (struct gc_request){0}), 0);
}

TEST(gc_removes_old_problems_only_when_asked) {
    AUTO_RIG struct rig old = rig_open(dir, "c"), young = rig_open(dir, "c");
    rig_put(&old, rig_trial(&old, 1, 1, 1, NULL));
    rig_change(&young.device, "{'name': 'other'}");
    rig_put(&young, rig_trial(&young, 1, 1, 1, NULL));
    young.at = clock_unix_s() - 10;
    rig_put(&young, rig_trial(&young, 2, 1, 1, NULL));
    assert_int_equal(count_garbage(&old, (struct gc_request){.remove = true}), 0);
    assert_int_equal(count_garbage(&old, (struct gc_request){.older_than_s = 9000}), 1);
    assert_int_equal(rig_count(&old), 1);
    count_garbage(&old, (struct gc_request){.remove = true, .older_than_s = 9000});
    AUTO_FREE char *device = path_join(dir, "c/v1/gpu_NVIDIA_H100_80GB_HBM3");
    assert_false(fs_exists(device));
    assert_int_equal(rig_count(&young), 2);
}

TEST(gc_does_not_expire_what_it_cannot_date) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 1, NULL));
    rig.at = clock_unix_s() - 10;
    AUTO_JSON json_t *record = rig_trial(&rig, 2, 1, 1, NULL);
    AUTO_FREE char *line = rig_line(&rig, record);
    strstr(line, "trial")[0] = 'T'; /* an event that this version does not know */
    AUTO_FREE char *novel = rig_put_lines(&rig, line);
    count_garbage(&rig, (struct gc_request){.remove = true, .older_than_s = 9000});
    assert_true(fs_exists(novel));
    assert_int_equal(rig_count(&rig), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(merging_in_any_order_with_gc_between_gives_the_same_cache),
        IN_TEMP_DIR(copying_skips_what_is_there_and_mends_what_has_rotted),
        IN_TEMP_DIR(what_is_damaged_foreign_or_misnamed_is_not_copied),
        IN_TEMP_DIR(a_run_copies_only_its_own_problems_and_tag),
        IN_TEMP_DIR(verify_names_each_kind_of_damage),
        IN_TEMP_DIR(gc_only_reports_until_told_and_keeps_all_that_can_be_used),
        IN_TEMP_DIR(gc_removes_old_problems_only_when_asked),
        IN_TEMP_DIR(gc_does_not_expire_what_it_cannot_date),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
