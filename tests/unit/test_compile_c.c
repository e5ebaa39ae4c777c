/* The compile pool, with the host's C compiler. */
#include "base/fs.h"
#include "base/text.h"
#include "compile/pool/pool_parts.h"
#include "support/pool_tests.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define DEFAULTS ((struct pool_options){0})

static void open_c(struct pool_rig *rig, const char *dir, const char *spec, const char *code,
                   struct pool_options options) {
    AUTO_FREE char *text = xprintf("%s\n/* tunectl:\nkernel: k\n%s\n*/\n", code, spec);
    put_file(dir, "k.c", text);
    open_rig(rig, dir, "k.c", "sm_0", options);
}

#define SIMPLE_SPEC "params: {A: [1, 2, 3, 4]}\nargs: {y: 'out i32[1]'}"
#define SIMPLE_CODE "void k(int *y) { *y = A; }"

TEST(a_function_is_called_with_its_own_types) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_c(&rig, dir,
           "params: {args: [2], size: {values: [3], as: constexpr}, ON: [true], exp: [5]}\n"
           "args: {n: i32 = 2, y: 'out f64[4]', p: 'struct(i8 = 1, f64 = 2)', f: f32 = 1}",
           "#include <math.h>\n"
           "struct pair { char c; double d; };\n"
           "#define REAL double\n"
           "void elsewhere(void);\n"
           "static inline void k(const int n, REAL y[n][n],\n"
           "#if ON\n struct pair p,\n#else\n long p,\n#endif\n"
           " register float f) { y[1][1] = sqrt(p.d) + p.c + f + args * size * exp; }\n"
           "int main(void) { elsewhere(); }",
           DEFAULTS);
    const struct built *built = build_one(&rig, 0, PLAN_KERNEL, 0);
    assert_key(step_of(built, 0), "params", "[4, 8, 16, 4]");
    struct {
        char c;
        double d;
    } pair = {1, 16};
    double y[4] = {0};
    call_step(built, (void *[]){&(int){2}, &(double *){y}, &pair, &(float){0.5F}});
    assert_true(y[3] == 35.5);
}

TEST(errors_name_the_users_file_and_line) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    put_file(dir, "lib/part.h", "\n#if A == 2\nint broken = ;\n#endif\n");
    open_c(&rig, dir, SIMPLE_SPEC "\nprelude: |\n  #define ONE 1\n  #define TWO 2",
           "#include \"lib/part.h\"\nint missing(void);\n"
           "void k(int *y) { *y = A == 3 ? missing() : ONE; }\n"
           "_Static_assert(A != 4, \"not four\");",
           DEFAULTS);
    pool_rig_sweep(&rig, 0);
    static const char *const starts[] = {NULL, "lib/part.h:3:", "undefined reference", "k.c:4:"};
    assert_int_equal(rig.results[0].status, TRIAL_OK);
    for (size_t i = 1; i < ARRAY_LEN(starts); i++) {
        assert_int_equal(rig.results[i].status, TRIAL_COMPILE_ERROR);
        assert_memory_equal(rig.results[i].message, starts[i], strlen(starts[i]));
        assert_null(strstr(rig.results[i].message, dir));
    }
}

TEST(args_are_held_against_each_build) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_c(&rig, dir, "params: {T: [int, long]}\nargs: {y: 'out i32[1]', n: i32 = 1}",
           "void k(int *y, T n) { *y = n; }", DEFAULTS);
    pool_rig_sweep(&rig, 0);
    assert_int_equal(rig.results[0].status, TRIAL_OK);
    assert_true(rig.results[1].args_mismatch);
    assert_contains(rig.results[1].message, "'n'");
}

TEST(one_compile_serves_equal_requests_in_flight_and_in_later_jobs) {
    const char *spec = "params: {A: [1, 2], B: {values: [1, 2, 3], as: launch}, UNUSED: [0, 1]}\n"
                       "args: {y: 'out i32[B]'}";
    for (int job = 0; job < 2; job++) {
        AUTO_POOL_RIG struct pool_rig rig = {0};
        open_c(&rig, dir, spec, SIMPLE_CODE, DEFAULTS);
        for (size_t i = 0; i < rig.count; i++)
            pool_rig_submit(&rig, i, PLAN_KERNEL, 0);
        pool_rig_finish(&rig);
        size_t compiled = 0;
        for (size_t i = 0; i < rig.count; i++) {
            compiled += !rig.results[i].cached;
            assert_true(rig.results[i].compile_ms > 0);
            assert_int_equal(text_equal(built_code(&rig.results[i]), built_code(&rig.results[0])),
                             rig.configs[i].index[0] == 0);
        }
        assert_int_equal(compiled, job ? 0 : 4);
    }
}

TEST(a_change_in_a_header_of_the_host_is_a_new_toolchain) {
    AUTO_FREE char *host = path_join(dir, "host");
    AUTO_FREE char *project = path_join(dir, "project");
    AUTO_FREE char *spec = xprintf("params: {A: [1]}\nargs: {y: 'out i32[1]'}\nflags: -I%s", host);
    AUTO_JSON json_t *before = NULL;
    put_file(host, "outer.h", "#include \"inner.h\"\n");
    for (int value = 1; value <= 2; value++) {
        put_file(host, "inner.h", value == 1 ? "#define VALUE 1\n" : "#define VALUE 2\n");
        AUTO_POOL_RIG struct pool_rig rig = {0};
        open_c(&rig, project, spec, "#include <outer.h>\nvoid k(int *y) { *y = VALUE; }", DEFAULTS);
        int y = 0;
        call_step(build_one(&rig, 0, PLAN_KERNEL, 0), (void *[]){&(int *){&y}});
        assert_int_equal(y, value);
        assert_false(json_equal(before, rig.builder->toolchain));
        json_decref(before);
        before = json_share(rig.builder->toolchain);
    }
}

TEST(pausing_and_cancelling_spare_only_urgent_requests) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_c(&rig, dir, SIMPLE_SPEC, SIMPLE_CODE, DEFAULTS);
    pool_pause(rig.pool, true);
    for (size_t i = 0; i < rig.count; i++)
        pool_rig_submit(&rig, i, PLAN_KERNEL, i == 2 ? BUILD_URGENT : 0);
    pool_rig_step(&rig);
    assert_int_equal(pool_running(rig.pool), 0);
    rig.builder->ops->cancel(rig.builder);
    pool_pause(rig.pool, false);
    rig.waiting = 1;
    pool_rig_finish(&rig);
    for (size_t i = 0; i < rig.count; i++)
        assert_int_equal(rig.results[i].binary != NULL, i == 2);
    assert_non_null(build_one(&rig, 0, PLAN_KERNEL, 0)->binary);
}

/* The first config's compiler waits for ever on a pipe. */
static void open_hanging(struct pool_rig *rig, const char *dir, double limit_s) {
    AUTO_FREE char *fifo = path_join(dir, "never");
    assert_int_equal(mkfifo(fifo, 0600), 0);
    AUTO_FREE char *code =
        xprintf("#if A == 1\n#define NEVER \"%s\"\n#include NEVER\n#endif\n" SIMPLE_CODE, fifo);
    open_c(rig, dir, SIMPLE_SPEC, code, (struct pool_options){.workers = 1, .limit_s = limit_s});
}

/* Returns once the pool has given that worker up. */
static void signal_worker(struct pool_rig *rig, int number) {
    pid_t pid = rig->pool->workers[0].child.pid;
    assert_true(pid > 0);
    assert_int_equal(kill(pid, number), 0);
    while (rig->pool->workers[0].child.pid == pid)
        pool_rig_step(rig);
}

TEST(a_build_whose_worker_is_stopped_gets_a_second_try) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    AUTO_FREE char *fifo = path_join(dir, "never");
    open_hanging(&rig, dir, 0);
    pool_rig_submit(&rig, 0, PLAN_KERNEL, 0);
    pool_rig_step(&rig);
    pid_t first = rig.pool->workers[0].child.pid;
    assert_int_equal(kill(first, SIGSTOP), 0);
    assert_int_equal(unlink(fifo), 0);
    free(test_file(dir, "never", ""));
    pool_rig_finish(&rig);
    assert_int_equal(rig.results[0].status, TRIAL_OK);
    assert_int_equal(kill(first, 0), -1);
}

TEST(a_worker_that_dies_is_replaced_and_the_cause_decides_the_status) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_hanging(&rig, dir, 0);
    static const int signals[] = {SIGKILL, SIGABRT};
    static const enum trial_status statuses[] = {TRIAL_HOST_FAULT, TRIAL_COMPILE_ERROR};
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        while (pool_running(rig.pool)) /* a result comes just before its worker is free */
            pool_rig_step(&rig);
        pool_rig_submit(&rig, 0, PLAN_KERNEL, 0);
        pool_rig_submit(&rig, 1 + i, PLAN_KERNEL, 0);
        pool_rig_step(&rig);
        signal_worker(&rig, signals[i]);
        if (statuses[i] == TRIAL_HOST_FAULT)
            signal_worker(&rig, signals[i]); /* at its second try */
        pool_rig_finish(&rig);
        assert_int_equal(rig.results[0].status, statuses[i]);
        assert_contains(rig.results[0].message, i ? "SIGABRT" : "SIGKILL");
        assert_non_null(rig.results[1 + i].binary);
    }
}

TEST(workers_run_at_a_low_priority) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_hanging(&rig, dir, 0);
    rig.pool->options.full_priority = false;
    pool_rig_submit(&rig, 0, PLAN_KERNEL, 0);
    do
        pool_rig_step(&rig);
    while (rig.waiting && sched_getscheduler(rig.pool->workers[0].child.pid) != SCHED_BATCH);
    assert_int_equal(getpriority(PRIO_PROCESS, rig.pool->workers[0].child.pid),
                     MIN(getpriority(PRIO_PROCESS, 0) + 5, 19));
    assert_int_equal(rig.waiting, 1);
}

TEST(a_compile_that_never_ends_is_the_configs_error) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_hanging(&rig, dir, 0.1);
    const struct built *built = build_one(&rig, 0, PLAN_KERNEL, 0);
    assert_int_equal(built->status, TRIAL_COMPILE_ERROR);
    assert_contains(built->message, "did not finish within");
}

TEST(a_file_that_cannot_be_written_is_the_hosts_fault_and_is_not_remembered) {
    AUTO_POOL_RIG struct pool_rig rig = {0};
    open_c(&rig, dir, SIMPLE_SPEC, SIMPLE_CODE, (struct pool_options){.workers = 1});
    assert_non_null(build_one(&rig, 0, PLAN_KERNEL, 0)->binary);
    pid_t worker = rig.pool->workers[0].child.pid;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(prlimit(worker, RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max}, NULL),
                     0);
    assert_int_equal(build_one(&rig, 1, PLAN_KERNEL, 0)->status, TRIAL_HOST_FAULT);
    assert_int_equal(prlimit(worker, RLIMIT_FSIZE, &usual, NULL), 0);
    assert_non_null(build_one(&rig, 1, PLAN_KERNEL, 0)->binary);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(a_function_is_called_with_its_own_types),
        IN_TEMP_DIR(errors_name_the_users_file_and_line),
        IN_TEMP_DIR(args_are_held_against_each_build),
        IN_TEMP_DIR(one_compile_serves_equal_requests_in_flight_and_in_later_jobs),
        IN_TEMP_DIR(a_change_in_a_header_of_the_host_is_a_new_toolchain),
        IN_TEMP_DIR(pausing_and_cancelling_spare_only_urgent_requests),
        IN_TEMP_DIR(a_build_whose_worker_is_stopped_gets_a_second_try),
        IN_TEMP_DIR(a_worker_that_dies_is_replaced_and_the_cause_decides_the_status),
        IN_TEMP_DIR(workers_run_at_a_low_priority),
        IN_TEMP_DIR(a_compile_that_never_ends_is_the_configs_error),
        IN_TEMP_DIR(a_file_that_cannot_be_written_is_the_hosts_fault_and_is_not_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
