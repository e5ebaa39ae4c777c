#include "base/fs.h"
#include "queue/ticket.h"
#include "support/test.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_queue(const char *dir) {
    int folder = -1;
    struct error err;
    assert_ok(queue_folder_open(dir, false, &folder, &err), err);
    return folder;
}

static struct ticket *join(int folder, const char *device, int64_t priority, double since_ms) {
    struct ticket *ticket = NULL;
    struct error err;
    assert_ok(ticket_new(folder, device, priority, since_ms, &ticket, &err), err);
    return ticket;
}

TEST(priority_then_arrival_decide_and_devices_are_apart) {
    AUTO_CLOSE int folder = open_queue(dir);
    SCOPED(ticket) *first = join(folder, "GPU-1", 0, 1);
    SCOPED(ticket) *second = join(folder, "GPU-1", 0, 2);
    SCOPED(ticket) *elsewhere = join(folder, "GPU-12", 9, 0);
    assert_true(ticket_seize(first));
    assert_true(ticket_seize(elsewhere));
    assert_false(ticket_seize(second));
    assert_int_equal(ticket_look(first, 3).ahead, 0);
    assert_int_equal(ticket_look(second, 3).place, 1);
    assert_int_equal(ticket_look(second, 3).holder, geteuid());

    SCOPED(ticket) *urgent = join(folder, "GPU-1", 1, 4);
    assert_int_equal(ticket_look(first, 5).ahead, 1);
    ticket_let_go(first);
    assert_true(ticket_seize(urgent));
    assert_int_equal(ticket_look(first, 6).place, 1);
    assert_int_equal(ticket_look(second, 6).place, 2);
}

TEST(a_job_that_is_passed_over_for_long_gets_a_turn) {
    AUTO_CLOSE int folder = open_queue(dir);
    SCOPED(ticket) *high = join(folder, "cpu", 5, 1);
    SCOPED(ticket) *equal = join(folder, "cpu", 5, 2);
    SCOPED(ticket) *low = join(folder, "cpu", -5, 3);
    assert_true(ticket_seize(high));
    double now_ms = 4;
    ticket_look(equal, now_ms);
    for (int round = 0; round < 2; round++) {
        ticket_look(low, now_ms);
        ticket_look(low, now_ms += OVERDUE_AFTER_MS - 1);
        ticket_look(equal, now_ms);
        assert_int_equal(ticket_look(high, now_ms).ahead, 0);
        ticket_look(low, now_ms += 1);
        ticket_look(equal, now_ms);
        assert_int_equal(ticket_look(high, now_ms).ahead, 1);
        ticket_let_go(high);
        assert_true(ticket_seize(low));
        assert_int_equal(ticket_look(low, now_ms += OVERDUE_TURN_MS - 1).ahead, 0);
        ticket_look(low, now_ms += 1);
        assert_int_equal(ticket_look(low, now_ms).ahead, 2);
        ticket_look(equal, now_ms);
        ticket_let_go(low);
        assert_true(ticket_seize(high));
    }
}

TEST(a_ticket_counts_only_while_it_is_locked_and_renewed) {
    AUTO_CLOSE int folder = open_queue(dir);
    SCOPED(ticket) *ticket = join(folder, "cpu", 0, 1);
    AUTO_FREE char *path = test_file(dir, "cpu,9,1,0,7,0,later-field", "");
    AUTO_CLOSE int other = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(other, LOCK_EX), 0);
    assert_int_equal(ticket_look(ticket, 2).ahead, 1);
    assert_int_equal(futimens(other, (struct timespec[]){{1, 0}, {1, 0}}), 0);
    assert_int_equal(ticket_look(ticket, 3).ahead, 0);
    assert_true(fs_exists(path));
    fd_close(&other);
    assert_int_equal(ticket_look(ticket, 4).ahead, 0);
    assert_false(fs_exists(path));
}

TEST(links_are_not_followed) {
    AUTO_FREE char *link = path_join(dir, "link");
    AUTO_FREE char *target = path_join(dir, "target");
    AUTO_CLOSE int folder = open_queue(dir);
    struct ticket *ticket = NULL;
    struct error err;
    int unused = -1;
    assert_int_equal(symlink(dir, link), 0);
    assert_false(queue_folder_open(link, false, &unused, &err));
    assert_int_equal(symlinkat(target, folder, "cpu.lock"), 0);
    assert_false(ticket_new(folder, "cpu", 0, 1, &ticket, &err));
    assert_false(fs_exists(target));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(priority_then_arrival_decide_and_devices_are_apart),
        IN_TEMP_DIR(a_job_that_is_passed_over_for_long_gets_a_turn),
        IN_TEMP_DIR(a_ticket_counts_only_while_it_is_locked_and_renewed),
        IN_TEMP_DIR(links_are_not_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
