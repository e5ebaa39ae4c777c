# shellcheck disable=SC2154 # bats sets $stderr
load helpers

setup() {
    setup_python
    needs torch
    cp "$ROOT/tests/fixtures/python/accumulate.py" .
}

accumulate() { run -0 --separate-stderr tunectl run --json -v accumulate.py "$@"; }

@test "a kernel that works in place starts each launch afresh, and its program sees one launch" {
    accumulate
    assert_equal "$(statuses)" '32 ok 64 ok 128 wrong_result 256 wrong_result'
    assert_contains "$(events trial 'select(.config.BLOCK == 256).message')" "'x' is 0 at 0, not 2"
    assert_equal "$(events best '[.config.BLOCK, .verified]')" '[64,"default"]'
    assert_contains "$stderr" 'block 64 total 261 x 2'
}

@test "reset_to_zero is honoured, also by exec, and restore_value hides no wrong result" {
    accumulate -- asks
    assert_equal "$(statuses)" '32 ok 64 ok 128 wrong_result 256 wrong_result'
    run -0 --separate-stderr tunectl exec --on-miss fail -- python accumulate.py asks
    assert_equal "$output" 'block 64 total 256 x 2'
}

@test "--verify widens the tolerance, ignores an argument, or turns the check off" {
    accumulate --verify rtol=0.02
    assert_equal "$(events best .config.BLOCK)" 128
    accumulate --verify ignore=x
    assert_equal "$(statuses)" '32 ok 64 ok 128 wrong_result 256 ok'
    accumulate --verify off
    assert_equal "$(events best '[.config.BLOCK, .verified]')" '[256,"off"]'
}
