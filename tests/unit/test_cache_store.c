/* How records reach the disk and come back. */
#include "base/fs.h"
#include "base/text.h"
#include "cache/store/layout.h"
#include "cache/store/record.h"
#include "cache/writer.h"
#include "support/cache_rig.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct cache_writer *new_writer(const struct rig *rig) {
    struct cache_key key = rig_key(rig);
    struct cache_writer *writer = NULL;
    struct error err = {0};
    assert_ok(cache_writer_new(rig->cache, &key, &writer, &err), err);
    return writer;
}

static void append(struct rig *rig, struct cache_writer *writer, json_t *record) {
    struct error err = {0};
    assert_ok(cache_writer_append(writer, rig->shape, record, &err), err);
    json_decref(record);
}

static char *only_file_in(enum xdg_dir home, const char *name) {
    AUTO_FREE char *dir = path_xdg(home, name);
    AUTO_STRINGS struct strings names = {0};
    struct error err = {0};
    assert_ok(fs_list(dir, &names, &err), err);
    assert_in_range(names.count, 0, 1);
    return names.count ? path_join(dir, names.items[0]) : NULL;
}

static void write_into(const char *path, const char *mode, long offset, const char *text) {
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    fseek(file, offset, SEEK_SET);
    fputs(text, file);
    fclose(file);
}

TEST(files_lie_where_the_format_says) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    assert_false(fs_exists(cache_dir(rig.cache)));
    rig_put(&rig, rig_result(&rig, 2, 1, 1.5, NULL));
    AUTO_FREE char *segment = rig_segment(&rig, 0), *problem = rig_path(&rig, "problem.json");
    struct digest content, hash;
    struct error err = {0};
    assert_ok(fs_digest(segment, &content, &err) && fs_digest(problem, &hash, &err), err);
    AUTO_FREE char *expected =
        xprintf("%s/c/v1/gpu_NVIDIA_H100_80GB_HBM3/nvrtc_13.0/gemm-%s/default/trials/%s.jsonl.zst",
                dir, hash.hex, content.hex);
    assert_string_equal(segment, expected);

    AUTO_FREE char *path = rig_path(&rig, "cache.json");
    AUTO_JSON json_t *summary = NULL;
    assert_ok(json_read_file(path, 1 << 20, &summary, &err), err);
    const json_t *winner = json_array_get(json_object_get(summary, "winners"), 0);
    assert_json(json_object_get(winner, "config"), "{'A': 2, 'B': 1}");
    assert_json(json_object_get(winner, "shape"), "{'N': 64}");
    assert_null(only_file_in(XDG_STATE, "logs"));
}

TEST(any_name_becomes_one_safe_part_of_a_path) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_change(&rig.device, "{'kind': '..', 'name': '/../../x\\n\\u001b'}");
    rig_change(&rig.toolchain, "{'name': '', 'version': '%2F?#'}");
    rig.tag = "../..";
    AUTO_FREE char *folder = folder_of(rig.problem, rig.device, rig.toolchain, rig.tag);
    assert_true(folder_is_valid(folder));
    assert_true(path_stays_inside(folder));
    rig_put(&rig, rig_trial(&rig, 1, 1, 2, NULL));
    assert_int_equal(rig_count(&rig), 1);

    assert_string_not_equal(name_of_tag("a b").text, name_of_tag("a/b").text);
    AUTO_FREE char *long_tag = xprintf("%0999d", 1);
    assert_true(name_is_valid(name_of_tag(long_tag).text));
    assert_false(folder_is_valid("v1/../b/c/d"));
}

TEST(records_are_reused_only_in_their_own_setting) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 2, NULL));
    json_t **parts[] = {&rig.device, &rig.toolchain, &rig.shape};
    const char *const changes[] = {"{'sm_count': 60}", "{'headers': 'abc'}", "{'N': 65}"};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        json_t *original = json_incref(*parts[i]);
        rig_change(parts[i], changes[i]);
        assert_int_equal(rig_count(&rig), 0);
        json_decref(*parts[i]);
        *parts[i] = original;
    }
    rig.tag = "other";
    assert_int_equal(rig_count(&rig), 0);
    rig.tag = "default";
    assert_int_equal(rig_count(&rig), 1);
}

TEST(a_segment_of_another_problem_is_not_believed) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    AUTO_JSON json_t *trial = rig_trial(&rig, 1, 1, 2, NULL);
    AUTO_FREE char *line = rig_line(&rig, trial);
    rig_set_spec(&rig, "{'flags': ['-O1']}");
    AUTO_FREE char *path = rig_put_lines(&rig, line);
    assert_int_equal(rig_count(&rig), 0);
    AUTO_FREE char *warnings = rig_warnings(&rig);
    assert_contains(warnings, path);
}

TEST(a_record_counts_once_and_in_any_order_of_keys) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    AUTO_JSON json_t *trial = rig_trial(&rig, 1, 1, 2, NULL);
    AUTO_FREE char *line = rig_line(&rig, trial);
    AUTO_JSON json_t *stored = json_loads(line, 0, NULL);
    AUTO_FREE char *sorted = json_canonical(stored);
    free(rig_put_lines(&rig, sorted));
    assert_int_equal(rig_count(&rig), 1);

    rig_put(&rig, json_incref(trial));
    assert_null(rig_segment(&rig, 1));
    free(rig_put_lines(&rig, line));
    SCOPED(history) *history = rig_history(&rig, NULL);
    AUTO_BUF struct buf known = {0};
    rig_write_known(history, &known);
    AUTO_JSON json_t *only = json_loads(buf_text(&known), 0, NULL);
    assert_true(json_equal(only, trial));
}

TEST(records_that_do_not_fit_are_refused) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    SCOPED(cache_writer) *writer = new_writer(&rig);
    AUTO_FREE char *huge = xprintf("{'note': '%0*d'}", MAX_RECORD_BYTES, 0);
    json_t *bad[] = {
        rig_trial(&rig, 99, 1, 2, NULL),
        rig_trial(&rig, 1, 1, -1, NULL),
        rig_trial(&rig, 1, 1, 2, "{'config': {'A': 1}}"),
        rig_trial(&rig, 1, 1, 2, "{'seq': 0}"),
        rig_trial(&rig, 1, 1, 2, "{'event': 'note'}"),
        rig_trial(&rig, 1, 1, 2, huge),
        rig_result(&rig, 99, 1, 2, NULL),
        rig_result(&rig, 1, 1, 2, "{'finalists': []}"),
    };
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        struct error err = {0};
        assert_false(cache_writer_append(writer, rig.shape, bad[i], &err));
        assert_int_equal(err.kind, ERROR_HOST);
        json_decref(bad[i]);
    }
    /* A host cannot choose the setting, and a long message costs only its tail. */
    AUTO_FREE char *fields = xprintf("{'shape': {'N': 1}, 'message': '%0*d'}", MAX_RECORD_BYTES, 0);
    append(&rig, writer, rig_trial(&rig, 1, 1, 2, fields));
    cache_writer_free(TAKE(writer));
    assert_int_equal(rig_count(&rig), 1);
}

static void append_and_die(struct rig *rig, int count) {
    pid_t child = fork();
    if (!child) {
        struct cache_writer *writer = new_writer(rig);
        for (int a = 1; a <= count; a++)
            append(rig, writer, rig_trial(rig, a, 1, a, NULL));
        raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
}

TEST(a_killed_writers_log_is_published_without_its_torn_lines) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    append_and_die(&rig, 3);
    AUTO_FREE char *log = only_file_in(XDG_STATE, "logs");
    write_into(log, "a", 0, "\x01garbage\n{\"format\":1,\"problem\":\"ab");

    AUTO_RIG struct rig other = rig_open(dir, "other");
    assert_true(fs_exists(log));
    rig_reopen(&rig);
    assert_int_equal(rig_count(&rig), 3);
    assert_false(fs_exists(log));
    assert_null(cache_take_warning(rig.cache));
}

TEST(a_log_cut_at_any_byte_gives_its_whole_records) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    append_and_die(&rig, 2);
    AUTO_FREE char *log = only_file_in(XDG_STATE, "logs");
    AUTO_BUF struct buf whole = {0};
    struct error err = {0};
    assert_ok(fs_read(log, 1 << 20, &whole, &err), err);
    size_t lines = 0; /* the first is the header */
    for (size_t cut = 0; cut <= whole.length; lines += whole.data[cut++] == '\n') {
        assert_ok(fs_replace(log, whole.data, cut, 0600, &err), err);
        rig_reopen(&rig);
        assert_int_equal(rig_count(&rig), MAX(lines, 1U) - 1);
        assert_false(fs_exists(log));
        assert_null(cache_take_warning(rig.cache));
    }
    assert_int_equal(rig_count(&rig), 2);
}

TEST(a_live_writers_log_is_left_alone) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    SCOPED(cache_writer) *writer = new_writer(&rig);
    append(&rig, writer, rig_trial(&rig, 1, 1, 2, NULL));
    AUTO_RIG struct rig reader = rig_open(dir, "c");
    assert_int_equal(rig_count(&reader), 0);
    cache_writer_free(TAKE(writer));
    assert_int_equal(rig_count(&reader), 1);
}

TEST(records_that_two_writers_hold_are_stored_once) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    AUTO_RIG struct rig other = rig_open(dir, "c");
    SCOPED(cache_writer) *ahead = new_writer(&rig);
    SCOPED(cache_writer) *behind = new_writer(&other);
    for (int a = 1; a <= 3; a++)
        append(&rig, ahead, rig_trial(&rig, a, 1, a, NULL));
    append(&other, behind, rig_trial(&other, 1, 1, 1, NULL));
    cache_writer_free(TAKE(ahead));
    cache_writer_free(TAKE(behind));
    assert_int_equal(rig_count(&other), 3);
    assert_null(rig_segment(&rig, 1));
}

TEST(a_dead_writers_log_repeats_nothing_that_another_has_stored) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    append_and_die(&rig, 2);
    SCOPED(cache_writer) *writer = new_writer(&rig);
    for (int a = 1; a <= 3; a++)
        append(&rig, writer, rig_trial(&rig, a, 1, a, NULL));
    cache_writer_free(TAKE(writer));
    cache_recover_logs(rig.cache);
    assert_null(only_file_in(XDG_STATE, "logs"));
    assert_null(rig_segment(&rig, 1));
}

static void limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    setrlimit(RLIMIT_FSIZE, &limit);
}

TEST(a_disk_that_fills_up_loses_nothing_and_says_so) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    SCOPED(cache_writer) *writer = new_writer(&rig);
    struct error err = {0};
    limit_file_size(2000); /* cuts the log within a line */
    for (int a = 1; a <= 8; a++)
        append(&rig, writer, rig_trial(&rig, a, 1, a, NULL));
    limit_file_size(10);
    bool synced = cache_writer_sync(writer, &err);
    limit_file_size(RLIM_INFINITY);
    assert_false(synced);
    assert_contains(err.message, "cannot write");

    assert_ok(cache_writer_sync(writer, &err), err);
    assert_int_equal(rig_count(&rig), 8);
    assert_null(cache_take_warning(rig.cache));
}

TEST(a_log_waits_while_the_cache_cannot_be_written) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    append_and_die(&rig, 2);
    AUTO_FREE char *obstacle = test_file(dir, "c/v1", "");
    rig_reopen(&rig);
    AUTO_FREE char *warnings = rig_warnings(&rig);
    assert_contains(warnings, "not in the cache yet");
    unlink(obstacle);
    rig_reopen(&rig);
    assert_int_equal(rig_count(&rig), 2);
}

TEST(without_a_state_folder_syncing_publishes) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_file(dir, "XDG_STATE_HOME", "");
    SCOPED(cache_writer) *writer = new_writer(&rig);
    append(&rig, writer, rig_trial(&rig, 1, 1, 2, NULL));
    struct error err = {0};
    assert_ok(cache_writer_sync(writer, &err), err);
    assert_int_equal(rig_count(&rig), 1);
}

TEST(a_damaged_segment_is_named_once_and_skipped) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_put(&rig, rig_trial(&rig, 1, 1, 2, NULL));
    AUTO_FREE char *path = rig_segment(&rig, 0);
    rig_put(&rig, rig_trial(&rig, 2, 1, 3, NULL));
    assert_int_equal(truncate(path, 30), 0);
    assert_int_equal(rig_count(&rig), 1);
    assert_int_equal(rig_count(&rig), 1);
    AUTO_FREE char *warning = cache_take_warning(rig.cache);
    assert_contains(warning, path);
    assert_null(cache_take_warning(rig.cache));
}

TEST(a_newer_format_is_refused_by_name) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    put_file(dir, "c/v2/x", "");
    struct cache *cache = NULL;
    struct error err = {0};
    assert_false(cache_open(cache_dir(rig.cache), &cache, &err));
    assert_contains(err.message, "'v2'");

    AUTO_JSON json_t *trial = rig_trial(&rig, 1, 1, 2, NULL);
    AUTO_FREE char *line = rig_line(&rig, trial);
    line[strlen("{\"format\":")] = '3';
    free(rig_put_lines(&rig, line));
    rig_reopen(&rig);
    assert_int_equal(rig_count(&rig), 0);
    AUTO_FREE char *warnings = rig_warnings(&rig);
    assert_contains(warnings, "'v2'");
    assert_contains(warnings, "'v3'");
}

static double best_ms_afresh(struct rig *rig) {
    rig_reopen(rig);
    AUTO_JSON json_t *best = rig_best(rig);
    return json_get_real(best, "time_ms", 0);
}

TEST(the_index_follows_the_segments_and_is_never_trusted_over_them) {
    AUTO_RIG struct rig rig = rig_open(dir, "c");
    rig_set_spec(&rig, "{'params': {'A': 'range(1, 400)', 'B': ['1', '2']}}");
    SCOPED(cache_writer) *writer = new_writer(&rig);
    for (int a = 1; a < 300; a++)
        append(&rig, writer, rig_trial(&rig, a, 1, 10 + a, NULL));
    cache_writer_free(TAKE(writer));
    AUTO_FREE char *index = only_file_in(XDG_CACHE, "index"), *large = rig_segment(&rig, 0);
    assert_non_null(index);
    assert_true(best_ms_afresh(&rig) == 11);

    AUTO_JSON json_t *revision = rig_trial(&rig, 1, 1, 500, NULL);
    AUTO_FREE char *line = rig_line(&rig, revision), *small = rig_put_lines(&rig, line);
    assert_true(best_ms_afresh(&rig) == 12);
    assert_int_equal(rig_count(&rig), 299);
    unlink(small);
    assert_true(best_ms_afresh(&rig) == 11);

    AUTO_FREE char *noise = xprintf("%04000d", 0);
    write_into(index, "r+", 100, noise);
    assert_true(best_ms_afresh(&rig) == 11);
    assert_int_equal(rig_count(&rig), 299);
    write_into(large, "a", 0, "x");
    assert_true(best_ms_afresh(&rig) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(files_lie_where_the_format_says),
        IN_TEMP_DIR(any_name_becomes_one_safe_part_of_a_path),
        IN_TEMP_DIR(records_are_reused_only_in_their_own_setting),
        IN_TEMP_DIR(a_segment_of_another_problem_is_not_believed),
        IN_TEMP_DIR(a_record_counts_once_and_in_any_order_of_keys),
        IN_TEMP_DIR(records_that_do_not_fit_are_refused),
        IN_TEMP_DIR(a_killed_writers_log_is_published_without_its_torn_lines),
        IN_TEMP_DIR(a_log_cut_at_any_byte_gives_its_whole_records),
        IN_TEMP_DIR(a_live_writers_log_is_left_alone),
        IN_TEMP_DIR(records_that_two_writers_hold_are_stored_once),
        IN_TEMP_DIR(a_dead_writers_log_repeats_nothing_that_another_has_stored),
        IN_TEMP_DIR(a_disk_that_fills_up_loses_nothing_and_says_so),
        IN_TEMP_DIR(a_log_waits_while_the_cache_cannot_be_written),
        IN_TEMP_DIR(without_a_state_folder_syncing_publishes),
        IN_TEMP_DIR(a_damaged_segment_is_named_once_and_skipped),
        IN_TEMP_DIR(a_newer_format_is_refused_by_name),
        IN_TEMP_DIR(the_index_follows_the_segments_and_is_never_trusted_over_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
