# shellcheck disable=SC2030,SC2031 # bats gives each test a shell
# How a program uses its host's GPUs, with an adapter that needs no framework.
load helpers/common
load helpers/executors

setup() {
    isolate
    set_scene
}

teardown() { rm -f "$BATS_TEST_TMPDIR/work/compiler-is-slow"; }

has_lines() { [ -e "$1" ] && (($(wc -l <"$1") >= $2)); }

# Its compiles last until `compiler-is-slow` is removed, which finish_run does.
start_run() {
    touch compiler-is-slow
    tunectl run --json --hosts box fates.py >out 2>err 3>&- &
    eventually has_lines compiles 1
}

finish_run() {
    rm compiler-is-slow
    wait $!
    output=$(<out)
    assert_equal "$(events best '[.config.BLOCK, .provisional]')" '[128,false]'
}

@test "each GPU runs a copy of the program, and a cached run needs only one" {
    export STAND_IN_GPUS=2
    touch needs-two-gpus # two configs then wait for each other
    run -0 --separate-stderr tunectl run --json --hosts box fates.py --timeout 30s
    assert_equal "$(statuses) $(count_events trial) $(sort -u starts | wc -l)" '64 ok 128 ok 256 ok 3 2'
    rm starts
    run -0 --separate-stderr tunectl run --json --hosts box fates.py
    assert_equal "$(events best .cached) $(wc -l <starts)" 'true 1'
}

@test "a second copy that fails costs only its GPU" {
    export STAND_IN_GPUS=2
    touch only-one-copy
    start_run
    eventually grep -q 'one GPU fewer' err
    finish_run
    assert_equal "$(statuses) $(<choices)" '64 ok 128 ok 256 ok 128'
}

@test "another job has the GPU while a program only compiles, and the program is not restarted" {
    start_run
    mkdir other
    SCENE=$PWD/other run -0 --separate-stderr timeout 60 "$TUNECTL_BIN" run --json --hosts box --tag other fates.py
    assert_equal "$(events best .config.BLOCK)" 128
    finish_run
    assert_equal "$(wc -l <starts)" 1
}

@test "a program that makes way for foreign work is not restarted" {
    touch foreign
    run -0 --separate-stderr tunectl run --json --hosts box fates.py
    assert_equal "$(events waiting .for | sort -u) $(wc -l <starts)" 'foreign_work 1'
}
