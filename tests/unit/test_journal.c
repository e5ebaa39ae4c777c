#include "support/test.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/rng.h"
#include "jobdir/folder.h"
#include "jobdir/job_control.h"
#include "jobdir/journal.h"
#include "jobdir/liveness.h"
#include "relay/follower.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000 };

#define AWAIT(call)                                                                                \
    ({                                                                                             \
        json_t *awaited_ = NULL;                                                                   \
        for (double end_ms = clock_ms() + PATIENCE_MS; !awaited_ && clock_ms() < end_ms;           \
             clock_sleep_ms(2))                                                                    \
            awaited_ = (call);                                                                     \
        awaited_;                                                                                  \
    })

static char *make_job(const char *workdir) {
    AUTO_JSON json_t *order = json_object();
    struct error err;
    assert_ok(folder_create(workdir, "s1", order, &err), err);
    return path_join(workdir, "jobs/s1");
}

static struct journal *open_journal(const char *job) {
    struct journal *journal = NULL;
    struct error err;
    assert_ok(journal_open(job, "s1", &journal, &err), err);
    return journal;
}

/* As if the supervisor ran on another machine that shares the folder. */
static void move_supervisor_away(const char *job) {
    put_file(job, FOLDER_HEARTBEAT, "{\"hostname\": \"elsewhere\", \"pid\": 1}");
}

static void assert_next_event(struct follower *follower, int64_t seq, const char *name) {
    AUTO_JSON json_t *news = follower_next(follower);
    const json_t *event = json_object_get(news, "event");
    assert_int_equal(json_get_int(event, "seq", 0), seq);
    assert_string_equal(json_get_text(event, "event", ""), name);
    assert_string_equal(json_get_text(event, "stream", ""), "s1");
}

static void assert_lost(const char *job, double lost_after_s, const char *cause) {
    struct follower *follower = follower_new(job, 0, lost_after_s, -1);
    AUTO_JSON json_t *news = AWAIT(follower_next(follower));
    assert_string_equal(json_get_text(news, "news", ""), "lost");
    assert_contains(json_get_text(news, "message", ""), cause);
    assert_true(follower_is_done(follower));
    follower_free(follower);
}

TEST(events_are_followed_from_any_point_to_the_end) {
    AUTO_FREE char *job = make_job(dir);
    struct journal *journal = open_journal(job), *second = NULL;
    struct error err;
    assert_false(journal_open(job, "s1", &second, &err));
    move_supervisor_away(job);
    journal_append(journal, test_json("{'event': 'start'}"));
    journal_append(journal, test_json("{'event': 'trial'}"));
    struct follower *follower = follower_new(job, 1, 60, -1);
    assert_next_event(follower, 2, "trial");
    assert_null(follower_next(follower));
    assert_int_equal(liveness_read(job, 60, NULL).state, JOB_RUNNING);
    journal_append(journal, test_json("{'event': 'end'}"));
    assert_true(journal_close(journal));
    assert_next_event(follower, 3, "end");
    assert_true(follower_is_done(follower));
    follower_free(follower);
    assert_int_equal(liveness_read(job, -1, NULL).state, JOB_ENDED);
    assert_int_equal(liveness_read(job, -1, NULL).seq, 3);
}

/* Some events are longer than what is read at once. Gives the journal's bytes. */
static struct buf write_random_journal(const char *job, int events, struct rng *rng) {
    struct journal *journal = open_journal(job);
    for (int seq = 1; seq <= events; seq++) {
        AUTO_BUF struct buf message = {0};
        for (uint64_t i = rng_below(rng, rng_below(rng, 8) ? 8 : 9000); i > 0; i--)
            buf_puts(&message,
                     (const char *[]){"a", "\n", "\"}", "\\", "\u00e9"}[rng_below(rng, 5)]);
        journal_append(journal, json_pack("{ss ss}", "event", seq < events ? "trial" : "end",
                                          "message", buf_text(&message)));
    }
    assert_true(journal_close(journal));
    move_supervisor_away(job);
    AUTO_FREE char *path = path_join(job, FOLDER_JOURNAL);
    struct buf bytes = {0};
    struct error err;
    assert_ok(fs_read(path, 1 << 20, &bytes, &err), err);
    return bytes;
}

/* Appends what the follower has to tell, as lines, and gives how many events that was. */
static int64_t take_events(struct follower *follower, struct buf *heard) {
    int64_t count = 0;
    for (json_t *news; (news = follower_next(follower)); json_decref(news), count++) {
        assert_string_equal(json_get_text(news, "news", ""), "event");
        json_append_line(heard, json_object_get(news, "event"));
    }
    return count;
}

/* With only `cut` bytes written, one follower waits for the rest, and another takes its place. */
static void assert_resumes(const char *job, const struct buf *whole, size_t cut) {
    AUTO_FREE char *path = path_join(job, FOLDER_JOURNAL);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(ftruncate(fd, (off_t)cut), 0);
    AUTO_BUF struct buf heard = {0}, resumed = {0};
    struct follower *first = follower_new(job, 0, 1e6, -1);
    int64_t seq = take_events(first, &heard);
    const char *last_end = memrchr(whole->data, '\n', cut);
    assert_int_equal(heard.length, last_end ? last_end + 1 - whole->data : 0);
    assert_int_equal(liveness_read(job, 1e6, NULL).seq, seq);

    buf_puts(&resumed, buf_text(&heard));
    assert_int_equal(pwrite(fd, whole->data + cut, whole->length - cut, (off_t)cut),
                     whole->length - cut);
    struct follower *second = follower_new(job, seq, 1e6, -1);
    take_events(first, &heard);
    take_events(second, &resumed);
    assert_string_equal(buf_text(&heard), whole->data);
    assert_string_equal(buf_text(&resumed), whole->data);
    assert_true(follower_is_done(first) && follower_is_done(second));
    follower_free(first);
    follower_free(second);
}

TEST(a_journal_is_resumed_from_any_byte) {
    enum { SEEDS = 6, MOST_CUTS = 250 }; /* a shorter journal is cut at every byte */
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct rng rng = {seed};
        AUTO_FREE char *job = make_job(dir);
        AUTO_BUF struct buf whole = write_random_journal(job, (int)seed, &rng);
        size_t stride = 1 + whole.length / MOST_CUTS;
        for (size_t cut = 0; cut < whole.length; cut += 1 + rng_below(&rng, 2 * stride - 1))
            assert_resumes(job, &whole, cut);
        for (const char *end = whole.data; (end = strchr(end, '\n')); end++)
            for (size_t cut = end - whole.data - 1;
                 cut <= MIN(end - whole.data + 2UL, whole.length); cut++)
                assert_resumes(job, &whole, cut);
        assert_true(fs_remove_tree(job));
    }
}

TEST(events_wait_in_memory_while_the_journal_cannot_grow) {
    AUTO_FREE char *job = make_job(dir);
    struct journal *journal = open_journal(job);
    move_supervisor_away(job);
    struct follower *follower = follower_new(job, 0, 60, -1);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, usual.rlim_max});
    journal_append(journal, test_json("{'event': 'start'}"));
    journal_append(journal, test_json("{'event': 'trial'}"));
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_true(journal_is_stalled(journal));
    AUTO_JSON json_t *warning = follower_next(follower);
    assert_contains(json_get_text(warning, "message", ""), "is full");

    journal_tick(journal);
    assert_false(journal_is_stalled(journal));
    assert_next_event(follower, 1, "start");
    assert_next_event(follower, 2, "trial");
    follower_free(follower);
    assert_true(journal_close(journal));
}

TEST(a_huge_message_is_cut_rather_than_lost) {
    AUTO_FREE char *job = make_job(dir), *message = xprintf("%*s", 3 << 20, "");
    struct journal *journal = open_journal(job);
    journal_append(journal, json_pack("{ss ss}", "event", "trial", "message", message));
    assert_true(journal_close(journal));
    struct follower *follower = follower_new(job, 0, 60, -1);
    assert_next_event(follower, 1, "trial");
    follower_free(follower);
}

TEST(messages_arrive_once_and_in_order) {
    AUTO_FREE char *job = make_job(dir);
    struct journal *journal = open_journal(job);
    struct error err;
    for (int i = 0; i < 20; i++) {
        AUTO_JSON json_t *message = json_pack("{ss si}", "message", "share", "tuning", i);
        assert_ok(job_control_post(job, message, &err), err);
    }
    for (int i = 0; i < 20; i++) {
        AUTO_JSON json_t *message = AWAIT(journal_next_message(journal));
        assert_int_equal(json_get_int(message, "tuning", -1), i);
    }
    assert_null(journal_next_message(journal));
    AUTO_JSON json_t *cancel = test_json("{'message': 'cancel'}");
    assert_ok(job_control_post(job, cancel, &err), err);
    AUTO_JSON json_t *heard = AWAIT(journal_next_message(journal));
    assert_true(json_equal(heard, cancel));
    assert_true(journal_close(journal));
}

TEST(the_loss_of_its_folder_cancels_a_job) {
    AUTO_FREE char *job = make_job(dir);
    struct journal *journal = open_journal(job);
    assert_true(fs_remove_tree(job));
    journal_tick(journal);
    AUTO_JSON json_t *heard = AWAIT(journal_next_message(journal));
    assert_json(heard, "{'message': 'cancel'}");
    assert_true(journal_close(journal));
}

TEST(a_supervisor_elsewhere_is_lost_when_its_heartbeat_stops) {
    AUTO_FREE char *job = make_job(dir);
    move_supervisor_away(job);
    put_file(job, FOLDER_LOG, "first\nout of memory\n");
    put_file(job, FOLDER_JOURNAL, "{\"event\": \"half a li");
    assert_lost(job, 0.05, "heartbeat stopped: first; out of memory");
}

TEST(a_pid_that_now_belongs_to_another_program_is_lost_at_once) {
    AUTO_FREE char *job = make_job(dir);
    assert_true(journal_close(open_journal(job)));
    assert_lost(job, 1e6, "died");
}

TEST(a_damaged_journal_is_lost) {
    AUTO_FREE char *job = make_job(dir);
    put_file(job, FOLDER_JOURNAL, "junk\n");
    assert_lost(job, 1e6, "damaged");
}

TEST(job_folders_are_private_and_named_safely) {
    AUTO_FREE char *job = make_job(dir);
    AUTO_JSON json_t *order = json_object();
    struct stat info;
    struct error err;
    assert_int_equal(stat(job, &info), 0);
    assert_int_equal(info.st_mode & 0777, 0700);
    assert_false(folder_create(dir, "../s2", order, &err));
    assert_false(folder_create(dir, "", order, &err));
    assert_false(job_control_launch(job, "/nonexistent/payload", false, -1, &err));
    assert_contains(err.message, "did not start: cannot run '/nonexistent/payload': No such file");
    assert_false(fs_exists(job));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(events_are_followed_from_any_point_to_the_end),
        IN_TEMP_DIR(a_journal_is_resumed_from_any_byte),
        IN_TEMP_DIR(events_wait_in_memory_while_the_journal_cannot_grow),
        IN_TEMP_DIR(a_huge_message_is_cut_rather_than_lost),
        IN_TEMP_DIR(messages_arrive_once_and_in_order),
        IN_TEMP_DIR(the_loss_of_its_folder_cancels_a_job),
        IN_TEMP_DIR(a_supervisor_elsewhere_is_lost_when_its_heartbeat_stops),
        IN_TEMP_DIR(a_pid_that_now_belongs_to_another_program_is_lost_at_once),
        IN_TEMP_DIR(a_damaged_journal_is_lost),
        IN_TEMP_DIR(job_folders_are_private_and_named_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
