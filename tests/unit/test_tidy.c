#include "support/test.h"

#include "base/fs.h"
#include "jobdir/blobs.h"
#include "jobdir/folder.h"
#include "relay/tidy.h"

#include <sys/time.h>
#include <time.h>

static struct digest store(struct blob_intake *intake, const char *named, const char *sent) {
    struct digest name = sha256_of(named, strlen(named));
    for (const char *at = sent; *at; at++)
        blob_intake_add(intake, &name, at, 1);
    blob_intake_add(intake, &name, NULL, 0);
    return name;
}

static bool has(const char *dir, const char *name) {
    AUTO_FREE char *path = path_join(dir, name);
    return fs_exists(path);
}

static void make_old(const char *dir, const char *name, int days) {
    AUTO_FREE char *path = path_join(dir, name);
    struct timeval then = {time(NULL) - days * 86400L, 0};
    assert_int_equal(utimes(path, (struct timeval[]){then, then}), 0);
}

static void add_old_file(const char *dir, const char *name, int days) {
    put_file(dir, name, "content");
    make_old(dir, name, days);
}

static bool create_job(const char *dir, const char *stream, const char *path, const char *sha256,
                       struct error *err) {
    AUTO_JSON json_t *order =
        json_pack("{s[{s{s{s{ss}}}}]}", "tasks", "problem", "files", path, "sha256", sha256);
    return folder_create(dir, stream, order, err);
}

TEST(a_blob_is_stored_only_under_its_own_hash) {
    struct blob_intake intake = {.dir = dir};
    AUTO_STRINGS struct strings names = {0}, stored = {0};
    AUTO_JSON json_t *missing = json_array();
    struct error err;
    strings_add(&names, store(&intake, "good", "good").hex);
    strings_add(&names, store(&intake, "", "").hex);
    strings_add(&names, store(&intake, "as read", "edited").hex);
    assert_false(blobs_find_missing(&intake, &names, missing, &err));
    assert_contains(err.message, "changed");
    assert_ok(blobs_find_missing(&intake, &names, missing, &err), err);
    assert_int_equal(json_array_size(missing), 1);
    assert_string_equal(json_string_value(json_array_get(missing, 0)), names.items[2]);
    assert_ok(fs_list(dir, &stored, &err), err);
    assert_int_equal(stored.count, 2);
    blob_intake_release(&intake);
}

TEST(a_task_s_files_stay_inside_its_folder) {
    AUTO_FREE char *blobs = path_join(dir, "blobs");
    struct blob_intake intake = {.dir = blobs};
    struct digest name = store(&intake, "int x;", "int x;");
    struct error err;
    assert_ok(create_job(dir, "good", "a b/k.c", name.hex, &err), err);
    assert_true(has(dir, "jobs/good/tasks/0/a b/k.c"));
    assert_false(create_job(dir, "bad", "a/../../k.c", name.hex, &err));
    assert_contains(err.message, "leaves");
    assert_false(create_job(dir, "bad", "k.c", "../jobs/good/order.json", &err));
    assert_false(has(dir, "jobs/bad"));
    blob_intake_release(&intake);
}

TEST(what_has_long_been_unused_is_dropped) {
    static const char *const old[] = {"bin/old", "blobs/old", "build/x86_64/old", "facts/old"};
    static const char *const recent[] = {"bin/new", "blobs/new", "build/x86_64/new"};
    for (size_t i = 0; i < ARRAY_LEN(old); i++)
        add_old_file(dir, old[i], 15);
    for (size_t i = 0; i < ARRAY_LEN(recent); i++)
        add_old_file(dir, recent[i], 13);
    add_old_file(dir, "blobs/.new-1", 1);
    add_old_file(dir, "blobs/.new-2", 0);
    add_old_file(dir, "jobs/unfetched/order.json", 400);
    assert_false(tidy_is_due(dir));
    make_old(dir, "tidied", 2);
    assert_true(tidy_is_due(dir));
    assert_false(tidy_is_due(dir));

    tidy_old(dir);
    for (size_t i = 0; i < ARRAY_LEN(old); i++)
        assert_false(has(dir, old[i]));
    for (size_t i = 0; i < ARRAY_LEN(recent); i++)
        assert_true(has(dir, recent[i]));
    assert_false(has(dir, "blobs/.new-1"));
    assert_true(has(dir, "blobs/.new-2"));
    assert_true(has(dir, "jobs/unfetched"));
}

TEST(cleaning_spares_jobs_and_what_the_live_ones_need) {
    AUTO_FREE char *blobs = path_join(dir, "blobs");
    struct blob_intake intake = {.dir = blobs};
    struct digest needed = store(&intake, "a", "a"), spare = store(&intake, "bcd", "bcd");
    struct error err;
    assert_ok(create_job(dir, "live", "k.c", needed.hex, &err), err);
    put_file(dir, "jobs/ended/journal.jsonl", "{\"event\": \"end\", \"seq\": 1}\n");
    put_file(dir, "bin/payload", "");

    struct cleaning cleaning = {.lost_after_s = 3600};
    tidy_all(dir, &cleaning);
    assert_int_equal(cleaning.live_jobs, 1);
    assert_int_equal(cleaning.unfetched_jobs, 1);
    assert_int_equal(cleaning.freed_bytes, 3);
    assert_true(has(blobs, needed.hex) && has(dir, "bin/payload") && has(dir, "jobs/ended"));
    assert_false(has(blobs, spare.hex));

    make_old(dir, "jobs/live/order.json", 1);
    tidy_all(dir, &(struct cleaning){.lost_after_s = 3600});
    assert_true(has(dir, "jobs/live"));
    assert_false(has(dir, "bin") || has(dir, "blobs"));
    tidy_all(dir, &(struct cleaning){.unfetched = true, .lost_after_s = 3600});
    assert_false(fs_exists(dir));
    blob_intake_release(&intake);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_blob_is_stored_only_under_its_own_hash),
        IN_TEMP_DIR(a_task_s_files_stay_inside_its_folder),
        IN_TEMP_DIR(what_has_long_been_unused_is_dropped),
        IN_TEMP_DIR(cleaning_spares_jobs_and_what_the_live_ones_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
