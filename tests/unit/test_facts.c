#include "support/test.h"

#include "host/facts.h"
#include "relay/shipped.h"

#include <sched.h>

TEST(the_tightest_quota_of_any_enclosing_cgroup_counts) {
    assert_int_equal(facts_cpu_quota(dir), INT64_MAX);
    put_file(dir, "proc/self/cgroup", "0::/pods/mine\n");
    put_file(dir, "sys/fs/cgroup/pods/mine/cpu.max", "max 100000\n");
    assert_int_equal(facts_cpu_quota(dir), INT64_MAX);
    put_file(dir, "sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
    assert_int_equal(facts_cpu_quota(dir), 3);

    put_file(dir, "proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n");
    put_file(dir, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put_file(dir, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(facts_cpu_quota(dir), INT64_MAX);
    put_file(dir, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
    assert_int_equal(facts_cpu_quota(dir), 4);
}

static void cores_follow_the_affinity_and_the_limit(void **state) {
    (void)state;
    const struct limits *one = &(struct limits){.cpus = 1}, *many = &(struct limits){.cpus = 9999};
    assert_int_equal(facts_count_cores(one), 1);
    assert_int_equal(facts_count_cores(many), facts_count_cores(NULL));
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(sched_getcpu(), &only);
    assert_int_equal(sched_setaffinity(0, sizeof only, &only), 0);
    assert_int_equal(facts_count_cores(many), 1);
}

static void gpus_are_selected_by_index_or_uuid(void **state) {
    (void)state;
    AUTO_JSON json_t *gpus =
        test_json("[{'index': 0, 'id': 'GPU-aa'}, {'index': 1, 'id': 'GPU-bb'},"
                  " {'index': 2, 'id': 'GPU-cc'}]");
    struct error err;
    assert_ok(facts_select_gpus(gpus, "all", &err), err);
    assert_ok(facts_select_gpus(gpus, "2,GPU-a", &err), err);
    assert_json(gpus, "[{'index': 0, 'id': 'GPU-aa'}, {'index': 2, 'id': 'GPU-cc'}]");
    assert_false(facts_select_gpus(gpus, "7", &err));
    assert_contains(err.message, "tunectl_gpus is '7'");
}

TEST(logind_s_settings_tell_whose_processes_die_at_logout) {
    assert_false(facts_logout_kills(dir, "ann"));
    put_file(dir, "etc/systemd/logind.conf", "[Login]\n#KillUserProcesses=yes\n");
    assert_true(facts_logout_kills(dir, "ann"));
    assert_false(facts_logout_kills(dir, "root"));
    put_file(dir, "etc/systemd/logind.conf.d/1.conf", "KillExcludeUsers = bob ann\n");
    assert_false(facts_logout_kills(dir, "ann"));
    assert_true(facts_logout_kills(dir, "cy"));
    put_file(dir, "etc/systemd/logind.conf.d/2.conf", "KillUserProcesses=no\n");
    assert_false(facts_logout_kills(dir, "cy"));
    put_file(dir, "etc/systemd/logind.conf.d/3.conf", "KillOnlyUsers=cy\n");
    assert_true(facts_logout_kills(dir, "cy"));
}

static void nvrtc_is_not_sent_to_a_driver_too_old_for_it(void **state) {
    (void)state;
    AUTO_JSON json_t *toolkit = test_json("{'version': '13.0'}");
    struct error err;
    assert_ok(shipped_check_driver(toolkit, 580, &err), err);
    assert_false(shipped_check_driver(toolkit, 550, &err));
    assert_contains(err.message, "too old for NVRTC 13.0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_TEMP_DIR(the_tightest_quota_of_any_enclosing_cgroup_counts),
        cmocka_unit_test(cores_follow_the_affinity_and_the_limit),
        cmocka_unit_test(gpus_are_selected_by_index_or_uuid),
        cmocka_unit_test(nvrtc_is_not_sent_to_a_driver_too_old_for_it),
        IN_TEMP_DIR(logind_s_settings_tell_whose_processes_die_at_logout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
