#include "support/test.h"

#include "base/fs.h"
#include "base/process/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static struct error err;

static void assert_prints(struct spawn *spawn, const char *expected) {
    AUTO_BUF struct buf text = {0};
    while (buf_read(&text, spawn->output) > 0)
        continue;
    fd_close(&spawn->output);
    if (spawn->pid)
        assert_int_equal(spawn_wait(spawn->pid), 0);
    assert_string_equal(buf_text(&text), expected);
}

static void assert_script(struct spawn spawn, const char *script, const char *expected) {
    spawn.argv = (const char *[]){"/bin/sh", "-c", script, NULL};
    spawn.output = SPAWN_PIPE;
    assert_ok(spawn_program(&spawn, &err), err);
    assert_prints(&spawn, expected);
}

TEST(streams_folder_and_environment_are_as_asked) {
    AUTO_CLOSE int input = spawn_memory_file("input", "word\n", 5);
    assert_script((struct spawn){.input = input, .errors = SPAWN_AS_OUTPUT}, "cat >&2", "word\n");
    assert_script((struct spawn){.input = SPAWN_NOTHING, .dir = "/"}, "cat; pwd -P", "/\n");
    setenv("A", "a", true);
    setenv("B", "b", true);
    const char *env[] = {"A", "C=c", NULL};
    assert_script((struct spawn){.env = env}, "echo $A$B$C", "bc\n");
    assert_script((struct spawn){.env = env, .clears_env = true}, "echo $A$B$C", "c\n");
    assert_script((struct spawn){.cpu_limit_s = 6.5}, "ulimit -t", "7\n");
}

TEST(only_passed_files_survive_closing) {
    AUTO_CLOSE int inheritable = dup2(STDERR_FILENO, 40);
    AUTO_CLOSE int private = dup3(STDERR_FILENO, 41, O_CLOEXEC);
    const char *script = "for n in 40 41; do [ ! -e /proc/$$/fd/$n ] || echo $n; done";
    assert_script((struct spawn){0}, script, "40\n");
    assert_script((struct spawn){.passed_fds = {41}, .closes_files = true}, script, "41\n");
}

TEST(each_group_is_what_it_says) {
    const char *script = "read -r pid _ _ _ group session _ </proc/$$/stat;"
                         "echo $((group == pid)) $((session == pid))";
    assert_script((struct spawn){.group = SPAWN_SAME_GROUP}, script, "0 0\n");
    assert_script((struct spawn){.group = SPAWN_OWN_GROUP}, script, "1 0\n");
    assert_script((struct spawn){.group = SPAWN_OWN_SESSION}, script, "1 1\n");
    AUTO_FREE char *apart = xprintf("read -r _ _ _ parent _ session _ </proc/$$/stat;"
                                    "echo $((parent == %d)) $((session == %d))",
                                    getpid(), getsid(0));
    assert_script((struct spawn){.group = SPAWN_DETACHED}, apart, "0 0\n");
}

TEST(a_failed_start_gives_its_cause_and_leaves_nothing) {
    AUTO_STRINGS struct strings before = {0}, after = {0};
    AUTO_FREE char *missing = path_join(dir, "missing");
    struct spawn cases[] = {{.argv = (const char *[]){missing, NULL}},
                            {.argv = (const char *[]){missing, NULL}, .group = SPAWN_DETACHED},
                            {.argv = (const char *[]){"true", NULL}, .dir = missing}};
    assert_ok(fs_list("/proc/self/fd", &before, &err), err);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        cases[i].input = cases[i].output = SPAWN_PIPE;
        assert_false(spawn_program(&cases[i], &err));
        assert_int_equal(errno, ENOENT);
        assert_contains(err.message, "No such file");
        assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    }
    assert_ok(fs_list("/proc/self/fd", &after, &err), err);
    assert_int_equal(after.count, before.count);
}

static void say_which_are_open(void *fds) {
    for (const int *fd = fds; *fd; fd++)
        dprintf(STDOUT_FILENO, "%d", fcntl(*fd, F_GETFD) >= 0);
}

TEST(a_function_keeps_only_passed_files) {
    AUTO_CLOSE int passed = dup(STDERR_FILENO), other = dup(STDERR_FILENO);
    struct spawn spawn = {.output = SPAWN_PIPE, .passed_fds = {passed}};
    assert_ok(spawn_function(&spawn, say_which_are_open, (int[]){passed, other, 0}, &err), err);
    assert_prints(&spawn, "10");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(streams_folder_and_environment_are_as_asked),
        IN_TEMP_DIR(only_passed_files_survive_closing),
        IN_TEMP_DIR(each_group_is_what_it_says),
        IN_TEMP_DIR(a_failed_start_gives_its_cause_and_leaves_nothing),
        IN_TEMP_DIR(a_function_keeps_only_passed_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
